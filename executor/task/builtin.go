package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"sluice/internal/counter"
	"sluice/internal/data/aggregate"
	"sluice/internal/data/input"
	"sluice/internal/data/record"
	"sluice/internal/fault"
	"sluice/internal/plan"
)

// runAggregated is runMapper with the output combined by a built-in in a hash table.
func (r *runningAttempt) runAggregated(ctx context.Context, into sink, digest io.Writer, table *aggregate.Table) error {
	takesCoded, combine := r.Source().Mapper == nil && r.skipLimit() == 0 && r.usesParquet(), aggregate.Combine
	if takesCoded {
		combine = aggregate.CombineCoded
	}
	partial := into(plan.Framing{})
	folder, err := combine(partial, r.stage.Shuffle.MapBuiltin(), r.stage.Shuffle, table)
	if err != nil {
		return err
	}
	lines, err := r.runMapper(ctx, func(plan.Framing) record.Writer { return folder }, digest)
	r.stats.add(counter.CombineInputLines, lines)
	r.stats.add(counter.CombineOutputLines, partial.Records())
	if _, isBad := errors.AsType[*aggregate.BadLineError](err); isBad && takesCoded {
		err = cmp.Or(r.findBadLine(ctx, table), err)
	}
	if bad, ok := errors.AsType[*aggregate.BadLineError](err); ok {
		return badLineFailure(bad, r.describeOutputLine(ctx, bad.Number))
	}
	return err
}

// findBadLine aggregates the split again, as lines in their order, for an error that has the right line number.
func (r *runningAttempt) findBadLine(ctx context.Context, table *aggregate.Table) error {
	folder, err := aggregate.Combine(record.Convert(io.Discard, plan.Framing{}, plan.Framing{}), r.stage.Shuffle.MapBuiltin(), r.stage.Shuffle, table)
	if err != nil {
		return err
	}
	_, err = writeRecords(folder, func(w io.Writer) error {
		_, err := input.Feed(ctx, w, r.Format(), r.Split(), nil)
		return err
	})
	return err
}

// throughBuiltins writes a reduce's sorted lines to w through up to two built-ins. The first merges the
// partial results of the maps' built-in, so that the lines do not depend on the splits. The second is the
// reducer, if that is a different built-in.
func (r *runningAttempt) throughBuiltins(w io.Writer, merge func(io.Writer) error) error {
	shuffle := r.stage.Shuffle
	begun, last := shuffle.MapBuiltin(), plan.Builtin("")
	if shuffle.Reducer != nil && shuffle.Reducer.Builtin != begun {
		last = shuffle.Reducer.Builtin
	}
	if begun == "" && last == "" {
		return merge(w)
	}
	chain := record.Convert(w, plan.Framing{}, plan.Framing{})
	for _, builtin := range []plan.Builtin{last, begun} {
		if builtin == "" {
			continue
		}
		folder, err := aggregate.Reduce(chain, builtin, shuffle, builtin == begun)
		if err != nil {
			return err
		}
		chain = folder
	}
	_, err := writeRecords(chain, merge)
	if bad, ok := errors.AsType[*aggregate.BadLineError](err); ok {
		return badLineFailure(bad, "the combiner's output")
	}
	return err
}

func badLineFailure(bad *aggregate.BadLineError, place string) error {
	failure := fault.New(fault.Final, "%w", bad)
	failure.Input = place + ":\n" + bad.Line
	return failure
}

// describeOutputLine describes where a line of the mapper's output is. With no mapper, it names the input file
// and line.
func (r *runningAttempt) describeOutputLine(ctx context.Context, number int64) string {
	source := r.Source()
	if source.Mapper != nil {
		return fmt.Sprintf("%s, line %d of the mapper's output", r.describeSplit(), number)
	}
	at, found := position{}, errors.New("found")
	_, err := input.EachRecord(ctx, r.Format(), r.Split(), func(next input.Record) error {
		at = position{Piece: int64(next.Piece), Line: next.Line}
		number -= input.LineCount(plan.Format{}, next.Text)
		if number <= 0 {
			return found
		}
		return nil
	})
	if !errors.Is(err, found) {
		return r.describeSplit()
	}
	return r.lineLocator().name(ctx, at)
}
