package spill

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
)

const defaultSpillAt = 0.8

// Config says how records are partitioned, spilled and written back out.
type Config struct {
	// Partitions is from 1 to 65,536.
	Partitions int
	// Partition must give records with equal keys the same number, below Partitions. With a
	// combiner it is called from two goroutines.
	Partition func(key, value []byte) int
	// HideKeys streams a record as its value alone, not as its key and value.
	HideKeys bool
	// SpillAt is the share of the buffer that starts a spill. Zero means 0.8.
	SpillAt float64
	// FanIn is the most files that a merge opens. Zero means 512.
	FanIn int
	// Progress, if set, is told how many of its bytes an Inbox's last merge has read.
	Progress func(done, total int64)
	// Combine, if set, replaces some records with others, any number of times. It has stream write
	// the records, sorted within each partition, and gives add those that take their place,
	// whatever their keys. It may call stream again. Calls never overlap, but may run beside Add.
	Combine func(stream func(io.Writer) (records int64, err error), add func(Batch) error) error
}

// A Sorter sorts one map's records. It is not safe for concurrent use, and after an error only
// Close may be called.
type Sorter struct {
	ctx       context.Context
	dir       string
	config    Config
	memory    memory
	cache     repeatCache
	collector *collector

	// runs holds the segments of each spill, oldest first.
	runs [][]Segment
	// With a combiner, each spill goes through it into combined, and not to a file.
	combined *Sorter
	spills   int
}

// NewSorter makes a Sorter that works in buffer and spills into the folder dir.
func NewSorter(ctx context.Context, dir string, buffer *Buffer, config Config) *Sorter {
	config.SpillAt = min(cmp.Or(config.SpillAt, defaultSpillAt), 1)
	if config.Combine == nil {
		return newSorter(ctx, dir, buffer.memory, config)
	}
	most, quarter := buffer.cutQuarter()
	s := newSorter(ctx, dir, most, config)
	s.combined = s.withoutCombiner(quarter)
	return s
}

func newSorter(ctx context.Context, dir string, m memory, config Config) *Sorter {
	s := &Sorter{ctx: ctx, dir: dir, config: config, memory: m}
	s.collector = newCollector(m, config, s.spillGeneration)
	s.cache = repeatCache{pass: s.collect, resting: min(sampleRecords, len(m.arena)/256)} // A small map never pays for it.
	return s
}

func (s *Sorter) withoutCombiner(m memory) *Sorter {
	config := s.config
	config.Combine = nil
	return newSorter(s.ctx, s.dir, m, config)
}

// Add copies the batch's records, each of less than 1 GiB. It blocks while the buffer is full.
func (s *Sorter) Add(batch Batch) error { return s.cache.add(batch.Data, batch.Records) }

// collect takes repeats only with records that every arena has room for.
func (s *Sorter) collect(data []byte, records []Record, repeats []uint32) error {
	for ; ; records = records[1:] {
		taken, err := s.collector.add(data, records, repeats)
		if records = records[taken:]; err != nil || len(records) == 0 {
			return err
		}
		if err := s.spillAlone(data, records[0]); err != nil {
			return err
		}
	}
}

// spillAlone gives a record that is larger than the arena a run of its own.
func (s *Sorter) spillAlone(data []byte, r Record) error {
	if err := s.collector.flush(); err != nil {
		return err
	}
	if s.combined != nil {
		return s.combined.Add(Batch{Data: data, Records: []Record{r}})
	}
	key, value := data[r.Key:r.Value], data[r.Value:r.End]
	return s.addRun(func(w *runWriter) error {
		own := s.config.Partition(key, value)
		for partition := range s.config.Partitions {
			if partition == own {
				copy(w.add(len(key), len(value), bareBody, noOrigin), data[r.Key:])
			}
			w.endSegment()
		}
		return nil
	})
}

func (s *Sorter) spillGeneration(gen *generation) error {
	write := func(w *runWriter) error { return gen.write(w, s.memory) }
	if s.combined == nil {
		return s.addRun(write)
	}
	s.spills++
	return s.combine(write, s.combined)
}

func (s *Sorter) addRun(write func(*runWriter) error) error {
	run, err := writeRun(s.ctx, s.dir, write)
	if err == nil {
		s.spills++
		s.runs = append(s.runs, run)
	}
	return err
}

func (s *Sorter) combine(write func(*runWriter) error, into *Sorter) error {
	return s.config.Combine(func(dst io.Writer) (int64, error) {
		e := newExpander(s.ctx, dst, s.config.HideKeys)
		w := newRunWriter(s.ctx, e)
		if err := write(w); err != nil {
			return e.records, err
		}
		err := cmp.Or(w.finish(), e.finish())
		return e.records, err
	}, into.Add)
}

// Finish writes all the records to a data file at path, with its index beside it, and returns
// how often the buffer was emptied. The path must be on the same file system as the spills.
func (s *Sorter) Finish(path string) (spills int, err error) {
	if s.combined == nil {
		err = s.writeOutput(path)
		return max(s.spills, 1), err
	}
	if err := s.cache.flush(); err != nil {
		return 0, err
	}
	if err := s.collector.flush(); err != nil {
		return 0, err
	}
	if s.spills <= 1 {
		return 1, s.combined.writeOutput(path)
	}
	final := s.withoutCombiner(s.memory)
	if err = s.combine(s.combined.writeAll, final); err == nil {
		err = final.writeOutput(path)
	}
	return s.spills, errors.Join(err, final.Close())
}

func (s *Sorter) writeOutput(path string) error {
	segments, err := writeRun(s.ctx, s.dir, s.writeAll)
	if err != nil {
		return err
	}
	if err := os.Rename(segments[0].Path, path); err != nil {
		return err
	}
	return writeIndex(path, segments)
}

// writeAll writes a segment for each partition: straight from memory if nothing was spilled.
func (s *Sorter) writeAll(w *runWriter) error {
	if err := s.cache.flush(); err != nil {
		return err
	}
	if err := s.collector.wait(); err != nil {
		return err
	}
	if len(s.runs) == 0 {
		return s.collector.current().write(w, s.memory)
	}
	if err := s.collector.flush(); err != nil {
		return err
	}
	merger := newMerger(s.ctx, s.dir, s.config.FanIn, s.memory.arena)
	segments := make([]Segment, len(s.runs))
	for partition := range s.config.Partitions {
		for i, run := range s.runs {
			segments[i] = run[partition]
			segments[i].Origin = i
		}
		if err := merger.merge(segments, func(t *loserTree) error { return copyGroups(w, t, false) }); err != nil {
			return withoutBlame(err)
		}
		w.endSegment()
	}
	return nil
}

// withoutBlame strips the origin from an error in reading a spill, since that is no map's number.
func withoutBlame(err error) error {
	if blamed, ok := errors.AsType[*SegmentError](err); ok {
		return blamed.Err
	}
	return err
}

// Close waits for a spill in progress and deletes the spills. The buffer is then free.
func (s *Sorter) Close() error {
	_ = s.collector.wait() // Only a Sorter that is being abandoned can still be spilling.
	var err error
	for _, run := range s.runs {
		err = errors.Join(err, os.Remove(run[0].Path))
	}
	s.runs = nil
	if s.combined != nil {
		err = errors.Join(err, s.combined.Close())
	}
	return err
}
