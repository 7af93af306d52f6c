package spill

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
)

// A Batch is a set of records in one block of memory. The receiver of a Batch must copy whatever it keeps.
type Batch struct {
	Data    []byte
	Records []Record
}

// A Record is the key Data[Key:Value] and the value Data[Value:End] of its Batch. Keys sort as
// plain bytes. A value holds its own terminator, if it needs one.
type Record struct {
	Key, Value, End uint32
}

// Config says how records are partitioned, spilled and written back out.
type Config struct {
	// Partitions is from 1 to 65,536.
	Partitions int
	// Partition must give records with equal keys the same number, below Partitions.
	Partition func(key, value []byte) int
	// HideKeys leaves keys out when records are written to a combiner or reducer. It is for keys that only encode a
	// sort order, where the value holds the whole record.
	HideKeys bool
	// SpillAt is how full the buffer gets before it is spilled, as a fraction. Zero means 1.
	SpillAt float64
	// FanIn is the most files that a merge opens. Zero means 512.
	FanIn int
	// Progress, if set, is called with the bytes that Inbox.Merge has read in its final pass.
	Progress func(done, total int64)
	// Combine, if set, runs the combiner, any number of times. It calls stream, perhaps more than once, to read the
	// records, sorted within each partition. It calls add with their replacements, whose keys may differ. Add and
	// Finish call it, and wait for it.
	Combine func(stream func(io.Writer) (records int64, err error), add func(Batch) error) error
}

// A Sorter sorts one map's records. It is not safe for concurrent use, and after an error only
// Close may be called.
type Sorter struct {
	ctx    context.Context
	dir    string
	config Config
	memory memory
	cache  duplicateCache
	buffer *sortBuffer

	// runs holds the segments of each spill, oldest first.
	runs [][]Segment
	// combined, if there is a combiner, sorts its output. Each spill then goes to the combiner instead of a file.
	combined *Sorter
	spills   int
}

// NewSorter makes a Sorter that works in buffer and spills into the folder dir.
func NewSorter(ctx context.Context, dir string, buffer *Buffer, config Config) *Sorter {
	config.SpillAt = min(cmp.Or(config.SpillAt, 1), 1)
	if config.Combine == nil {
		return newSorter(ctx, dir, buffer.memory, config)
	}
	most, quarter := buffer.splitOffQuarter()
	s := newSorter(ctx, dir, most, config)
	s.combined = newSorter(ctx, dir, quarter, config)
	return s
}

// newSorter makes a Sorter that does not combine.
func newSorter(ctx context.Context, dir string, m memory, config Config) *Sorter {
	s := &Sorter{ctx: ctx, dir: dir, config: config, memory: m}
	s.buffer = newSortBuffer(m, config)
	// The first records bypass the duplicate cache, so that a small map never allocates it.
	s.cache = duplicateCache{all: m.cached, emit: s.collect, bypass: min(sampleRecords, len(m.arena())/256)}
	return s
}

// Add copies the batch's records, each of less than 1 GiB. It spills whenever the buffer is full.
func (s *Sorter) Add(batch Batch) error { return s.cache.add(batch.Data, batch.Records) }

// collect adds records to the sort buffer. Only a record of up to shortRecord bytes may have repeats.
func (s *Sorter) collect(data []byte, records []Record, repeats []uint32) (err error) {
	for err == nil {
		taken := s.buffer.add(data, records, repeats)
		if taken == len(records) {
			break
		}
		if s.buffer.keys > 0 {
			err = s.spill()
		} else {
			err, taken = s.spillAlone(data, records[taken]), taken+1
		}
		records = records[taken:]
		if repeats != nil {
			repeats = repeats[taken:]
		}
	}
	return err
}

// spillAlone gives a record that does not fit in the empty buffer a run of its own.
func (s *Sorter) spillAlone(data []byte, r Record) error {
	if s.combined != nil {
		return s.combined.Add(Batch{Data: data, Records: []Record{r}})
	}
	key, value := data[r.Key:r.Value], data[r.Value:r.End]
	return s.addRun(func(w *runWriter) error {
		own := s.config.Partition(key, value)
		for partition := range s.config.Partitions {
			if partition == own {
				w.addWhole(data[r.Key:r.End], len(key), bareBody, noOrigin)
			}
			w.endSegment()
		}
		return nil
	})
}

// spill empties the sort buffer into a run, or into the combiner.
func (s *Sorter) spill() error {
	if s.buffer.keys == 0 {
		return nil
	}
	defer s.buffer.reset()
	if s.combined == nil {
		return s.addRun(s.buffer.write)
	}
	s.spills++
	return s.combine(s.buffer.write, s.combined)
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
		d := newGroupDecoder(s.ctx, dst, s.config.HideKeys)
		w := newRunWriter(s.ctx, d)
		if err := write(w); err != nil {
			return d.records, err
		}
		err := cmp.Or(w.finish(), d.finish())
		return d.records, err
	}, into.Add)
}

// Finish writes all records to a data file at path, with an index beside it, and returns the number of spills. The path
// must be on the same file system as the spill folder.
func (s *Sorter) Finish(path string) (spills int, err error) {
	if s.combined == nil {
		err = s.writeOutput(path)
		return max(s.spills, 1), err
	}
	if err := s.cache.flush(); err != nil {
		return 0, err
	}
	if err := s.spill(); err != nil {
		return 0, err
	}
	if s.spills <= 1 {
		return 1, s.combined.writeOutput(path)
	}
	final := newSorter(s.ctx, s.dir, s.memory, s.config)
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
	if len(s.runs) == 0 {
		return s.buffer.write(w)
	}
	if err := s.spill(); err != nil {
		return err
	}
	merger := merger{s.ctx, s.dir, s.config.FanIn, s.memory.arena()}
	segments := make([]Segment, len(s.runs))
	for partition := range s.config.Partitions {
		for i, run := range s.runs {
			segments[i] = run[partition]
			segments[i].Origin = i
		}
		err := merger.merge(segments, func(t *loserTree) error { return copyGroups(w, t, false) })
		if segmentErr, ok := errors.AsType[*SegmentError](err); ok {
			return segmentErr.Err // These segments are this map's own spills. Unwrap the SegmentError, which would be taken for the loss of a finished map's output.
		} else if err != nil {
			return err
		}
		w.endSegment()
	}
	return nil
}

// Close deletes the spills. The buffer is then free.
func (s *Sorter) Close() error {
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
