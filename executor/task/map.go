package task

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/zeebo/xxh3"

	"sluice/executor/assignment"
	"sluice/internal/counter"
	"sluice/internal/data/aggregate"
	"sluice/internal/data/input"
	"sluice/internal/data/record"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/stores"
	"sluice/spill"
)

// runMap runs a map. If the stage shuffles, it registers the map output with the Runner and returns its
// digest.
func (r *runningAttempt) runMap(ctx context.Context) (digest string, err error) {
	err = r.withSlot(ctx, func(s *slot) error {
		if r.stage.Samples != "" {
			return r.runSampler(ctx)
		}
		if r.stage.Exports != "" || len(r.Split().Pieces) == 0 && (r.stage.Sink.Table != nil || r.stage.Publish != "") {
			_, err := r.writePart(func(into sink) (int64, error) { return r.copyParts(ctx, into) })
			return err
		}
		if r.stage.Shuffle == nil {
			_, err := r.writePart(func(into sink) (int64, error) { return r.runMapper(ctx, into, nil) })
			return err
		}
		size := r.sortMemory()
		if wanted := r.stage.Shuffle.SortBuffer; wanted > 0 {
			size = min(size, wanted)
		}
		tabled := r.stage.Shuffle.MapBuiltin() != ""
		if tabled {
			size /= 3 // The other two thirds are for the built-in's hash table.
		}
		buffer, err := s.bufferOf(size)
		if err != nil {
			return err
		}
		digest, err = r.mapAndSort(ctx, buffer, s.tableIf(tabled))
		return err
	})
	return digest, err
}

// copyParts is the work of an export stage's map. It copies bytes and not records, so that binary output stays intact.
func (r *runningAttempt) copyParts(ctx context.Context, into sink) (int64, error) {
	return writeRecords(into(plan.Framing{}), func(w io.Writer) error {
		var done int64
		size := r.Split().Size()
		for _, piece := range r.Split().Pieces {
			store, err := stores.For(piece.File.Location)
			if err == nil {
				err = storage.Read(ctx, w, store, piece.File)
			}
			if err != nil {
				return err
			}
			done += piece.File.Size
			r.Progress.advance(done, size)
		}
		return nil
	})
}

func (r *runningAttempt) runMapper(ctx context.Context, into sink, digest io.Writer) (int64, error) {
	f, err := r.mapperFlow(ctx)
	if err != nil {
		return 0, err
	}
	f.into, f.digest = r.withoutHeader(into), digest
	records, err := r.runMain(ctx, f)
	if !r.Split().FromStage {
		r.stats.add(counter.InputLines, f.read.Lines)
		r.stats.add(counter.InputBytes, f.read.Bytes)
	}
	if r.skipLimit() > 0 {
		r.stats.add(counter.ReadIn(r.Split().Source), f.read.Lines)
		r.malformed = f.read.Malformed
	}
	if f.read.UnseenColumns != nil {
		r.stats.add(counter.JSONMaps(r.Split().Source), 1)
	}
	for _, column := range f.read.UnseenColumns {
		r.stats.add(counter.MapsWithoutColumn(r.Split().Source, column), 1)
	}
	r.stats.add(counter.MapOutputLines, records)
	return records, err
}

// withoutHeader wraps a sink to drop the header row if the mapper prints it. Every map is given the file's header, so
// it would otherwise appear among the data once per map. If the row would have reached an external reducer, which may
// rely on it, the task fails instead.
func (r *runningAttempt) withoutHeader(into sink) sink {
	if len(r.Split().Header) == 0 || r.withholdsHeader() {
		return into
	}
	var refusal error
	if shuffle := r.stage.Shuffle; shuffle != nil && shuffle.MapBuiltin() == "" {
		failure := fault.New(fault.Final, "the mapper printed the header %.60q, which would be sorted among the data", r.Split().Header)
		failure.Next = `set header = "skip", or do not print it`
		refusal = failure
	}
	return func(from plan.Framing) record.Writer {
		return input.DropHeader(into(from), r.Split().Header, refusal)
	}
}

// withholdsHeader reports whether the header row is kept from the mapper, because this mapper would treat it as data.
func (r *runningAttempt) withholdsHeader() bool {
	return len(r.Split().Header) > 0 && input.TreatsHeaderAsData(r.Source().Mapper)
}

// mapperFlow returns a flow, without a sink, that feeds the split to its mapper.
func (r *runningAttempt) mapperFlow(ctx context.Context) (flow, error) {
	read := new(input.Stats)
	format, split, size := r.Format(), r.Split(), r.Split().Size()
	var overlay string
	if r.Source().Mapper != nil {
		var err error
		if split, err = r.localize(ctx); err != nil {
			return flow{}, err
		}
		overlay = r.overlayOf(split)
	}
	return flow{
		role: "mapper", command: r.Source().Mapper, from: format.Framing(), input: r.describeSplit, read: read, overlay: overlay,
		feed: func(w io.Writer) (err error) {
			if r.withholdsHeader() {
				w = input.SkipBytes(w, len(r.Split().Header)+len("\n"))
			}
			*read, err = input.Feed(ctx, r.skipped.filter(w, 0), format, split, func(done int64) { r.Progress.advance(done, size) })
			return err
		},
	}, nil
}

func (r *runningAttempt) describeSplit() string {
	return input.DescribeInJob(r.Plan, r.Stage, r.Round, r.Split())
}

// mapAndSort runs the mapper into the sorter, and returns a digest with which two attempts' outputs can be compared.
// The digest is of what the commands printed, not of the sorted file, whose bytes also depend on the size of the sort
// buffer.
func (r *runningAttempt) mapAndSort(ctx context.Context, buffer *spill.Buffer, table *aggregate.Table) (digest string, err error) {
	shuffle, err := record.NewShuffle(r.stage, r.Reducers)
	if err != nil {
		return "", err
	}
	shuffle.SetBounds(r.Layout)
	mapped, combined := xxh3.New(), xxh3.New()
	config := r.sortConfig(shuffle)
	if assignment.External(r.stage.Shuffle.Combiner) != nil {
		config.Combine = r.combiner(ctx, shuffle, combined)
	}
	sorter := spill.NewSorter(ctx, string(r.dir), buffer, config)
	defer func() { err = errors.Join(err, sorter.Close()) }()

	if into := batchesTo(shuffle, sorter.Add); table == nil {
		_, err = r.runMapper(ctx, into, mapped)
	} else {
		err = r.runAggregated(ctx, into, mapped, table)
	}
	if err != nil {
		return "", err
	}
	r.runner.registerOutput(r.ID, r.dir.mapOutput())
	spills, err := sorter.Finish(r.dir.mapOutput())
	r.stats.add(counter.SpillFiles, int64(spills))
	return fmt.Sprintf("%016x%016x", mapped.Sum64(), combined.Sum64()), err
}

func (r *runningAttempt) sortConfig(shuffle *record.Shuffle) spill.Config {
	fanIn := r.runner.fanIn
	if wanted := r.stage.Shuffle.FanIn; wanted > 0 {
		fanIn = min(fanIn, wanted)
	}
	return spill.Config{
		Partitions: r.Reducers, Partition: shuffle.Partition, HideKeys: shuffle.EncodesKeys(),
		SpillAt: r.stage.Shuffle.SpillAt, FanIn: fanIn,
	}
}

type combineFunc = func(stream func(io.Writer) (int64, error), add func(spill.Batch) error) error

func (r *runningAttempt) combiner(ctx context.Context, shuffle *record.Shuffle, digest io.Writer) combineFunc {
	return func(stream func(io.Writer) (int64, error), add func(spill.Batch) error) error {
		var read int64
		written, err := r.runFlow(ctx, flow{
			role: "combiner", command: r.stage.Shuffle.Combiner, from: shuffle.Stored(), into: batchesTo(shuffle, add), digest: digest,
			input: func() string { return "the sorted map output of " + r.describeSplit() },
			feed: func(w io.Writer) (err error) {
				read, err = stream(w)
				return err
			},
		})
		r.stats.add(counter.CombineInputLines, read)
		r.stats.add(counter.CombineOutputLines, written)
		return err
	}
}

func batchesTo(shuffle *record.Shuffle, add func(spill.Batch) error) sink {
	return func(from plan.Framing) record.Writer { return shuffle.Batcher(from, add) }
}
