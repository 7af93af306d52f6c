package task

import (
	"context"
	"errors"
	"fmt"
	"io"

	"sluice/internal/counter"
	"sluice/internal/fault"
	"sluice/internal/input"
	"sluice/internal/plan"
	"sluice/internal/record"
	"sluice/internal/store"
)

// mapBuiltin is the built-in that a map applies to its mapper's output, if any.
func mapBuiltin(shuffle *plan.Shuffle) plan.Builtin {
	switch {
	case shuffle.Combiner != nil:
		return shuffle.Combiner.Builtin
	case shuffle.Reducer != nil:
		return shuffle.Reducer.Builtin
	default:
		return ""
	}
}

// process is the command, unless that is a built-in.
func process(command *plan.Command) *plan.Command {
	if command == nil || command.Builtin != "" {
		return nil
	}
	return command
}

// runAggregated is runMapper through a built-in's table of about memory bytes.
func (r *run) runAggregated(ctx context.Context, into sink, digest io.Writer, memory int64) error {
	partial := into(plan.Framing{})
	folder, err := record.Aggregate(partial, mapBuiltin(r.stage.Shuffle), r.stage.Shuffle, memory)
	if err != nil {
		return err
	}
	lines, err := r.runMapper(ctx, func(plan.Framing) record.Writer { return folder }, digest)
	r.tally.add(counter.CombineInputLines, lines)
	r.tally.add(counter.CombineOutputLines, partial.Records())
	if bad, ok := errors.AsType[*record.BadLineError](err); ok {
		return badLineFailure(bad, r.placeOfOutputLine(ctx, bad.Number))
	}
	return err
}

// throughBuiltins passes a reduce's sorted lines on to w. It finishes what the maps' built-in began,
// so that what follows does not depend on the splits, and then applies any other built-in reducer.
func (r *run) throughBuiltins(w io.Writer, merge func(io.Writer) error) error {
	shuffle := r.stage.Shuffle
	begun, last := mapBuiltin(shuffle), plan.Builtin("")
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
		folder, err := record.Reduce(chain, builtin, shuffle, builtin == begun)
		if err != nil {
			return err
		}
		chain = folder
	}
	_, err := writeRecords(chain, merge)
	if bad, ok := errors.AsType[*record.BadLineError](err); ok {
		return badLineFailure(bad, "the combiner's output")
	}
	return err
}

func badLineFailure(bad *record.BadLineError, place string) error {
	failure := fault.New(fault.Final, "%w", bad)
	failure.Input = place + ":\n" + bad.Line
	return failure
}

// placeOfOutputLine names a line of the mapper's output. With no mapper, that is a line of a file.
func (r *run) placeOfOutputLine(ctx context.Context, number int64) string {
	source := &r.stage.Sources[r.Split.Source]
	if source.Mapper != nil {
		return fmt.Sprintf("%s, line %d of the mapper's output", r.describeSplit(), number)
	}
	format, bare := source.Format, source.Format
	bare.Header, bare.TitleLines = plan.NoHeader, 0
	for _, piece := range r.Split.Pieces {
		lines, err := countLines(ctx, format, piece)
		if err != nil {
			break
		}
		if number -= lines; number > 0 {
			if format.Header == plan.RepeatHeader {
				format.Header = plan.SkipHeader // Only a split's first header is fed.
			}
			continue
		}
		// Counting back from the piece's end allows for whatever was dropped at the file's start.
		if piece.Start = 0; piece.Exact != nil {
			piece.Exact = &plan.Extent{End: piece.Exact.End}
		}
		if lines, err = countLines(ctx, bare, piece); err != nil {
			break
		}
		return fmt.Sprintf("%s, line %d", store.Shorten(r.Job.Folder, piece.File.Location), lines+number)
	}
	return r.describeSplit()
}

func countLines(ctx context.Context, format plan.Format, piece plan.Piece) (int64, error) {
	return writeRecords(record.Convert(io.Discard, plan.Framing{}, plan.Framing{}), func(w io.Writer) error {
		_, err := input.Feed(ctx, w, format, plan.Split{Pieces: []plan.Piece{piece}}, nil)
		return err
	})
}
