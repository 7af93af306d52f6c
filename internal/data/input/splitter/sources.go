package splitter

import (
	"cmp"
	"context"
	"slices"
	"time"

	"sluice/internal/data/codec"
	"sluice/internal/data/format"
	"sluice/internal/data/input"
	"sluice/internal/data/input/listing"
	"sluice/internal/data/input/unpack"
	"sluice/internal/plan"
)

// listInputs returns the files of each input or, for a feedback input after the first round, the last round's result.
func (l *stagePlanner) listInputs(ctx context.Context, inputs []plan.Input, feedback bool, rules listing.Rules) ([]listing.Listed, error) {
	if feedback && l.Feedback != nil {
		return []listing.Listed{listing.Parts(l.Feedback)}, nil
	}
	return l.List(ctx, inputs, rules, l.Results)
}

// isLoopInvariant reports whether a source or side input keeps its files from the last round. Those are not listed again, so
// a file that appears during the loop cannot make two rounds disagree.
func (l *stagePlanner) isLoopInvariant(inputs []plan.Input, feedback bool) bool {
	return l.LastRound != nil && !l.loop.VariesByRound(inputs, feedback)
}

// listSources lists each source that is not loop-invariant. External files and earlier stages' parts go into separate sets,
// because no split may mix them.
func (l *stagePlanner) listSources(ctx context.Context) (sets []fileSet, err error) {
	for i, source := range l.stage.Sources {
		if l.isLoopInvariant(source.Inputs, source.Feedback) {
			continue
		}
		inputs, err := l.listInputs(ctx, source.Inputs, source.Feedback, listing.SourceRules(&source))
		if err := cmp.Or(checkFormat(source.Format), err); err != nil {
			return nil, err
		}
		for len(inputs) > 0 {
			set := fileSet{Source: source, source: i, fromStage: inputs[0].FromStage}
			set.Format = source.FormatOf(plan.Split{FromStage: set.fromStage})
			for ; len(inputs) > 0 && inputs[0].FromStage == set.fromStage; inputs = inputs[1:] {
				set.addInput(inputs[0].Files)
			}
			sets = append(sets, set)
		}
	}
	return sets, nil
}

// addLoopInvariant merges the last round's splits of loop-invariant sources into the layout, in source order.
func (l *stagePlanner) addLoopInvariant(layout *plan.Layout) {
	if l.LastRound == nil {
		return
	}
	fresh := layout.Splits
	layout.Splits = nil
	for was, split := range l.LastRound.Splits {
		source := &l.stage.Sources[split.Source]
		if !l.isLoopInvariant(source.Inputs, source.Feedback) {
			continue
		}
		for ; len(fresh) > 0 && fresh[0].Source < split.Source; fresh = fresh[1:] {
			layout.Splits = append(layout.Splits, fresh[0])
		}
		if source.LoopInvariant {
			if layout.Kept == nil {
				layout.Kept = map[int]int{}
			}
			layout.Kept[len(layout.Splits)] = was
		}
		layout.Splits = append(layout.Splits, split)
	}
	layout.Splits = append(layout.Splits, fresh...)
	if layout.Kept != nil { // Keep the last round's number of reducers, since the reused map output is already partitioned for it.
		layout.Reducers = l.LastRound.Reducers
	} else if len(layout.Splits) > len(fresh) {
		layout.Reducers = max(layout.Reducers, l.LastRound.Reducers)
	}
}

// preview is planning's first pass over the files. It fingerprints each one, detects its codec from the bytes read for
// that, and finds half-written last records. It does not read remote files or those with a compression suffix, unless
// they are still being written: their codec is detected when they are first opened.
func (d fileSet) preview(ctx context.Context, listed time.Time) ([]plan.LeftOutLine, error) {
	if d.Format.Kind == plan.PathsFormat {
		return nil, nil
	}
	ends := make([]*plan.LeftOutLine, len(d.files))
	canSkip := d.canSkipPreview()
	err := d.eachFile(ctx, func(ctx context.Context, s *input.Inspector, i int) error {
		if canSkip(i) {
			return nil
		}
		var err error
		d.files[i], ends[i], err = s.Preview(ctx, d.files[i], listed)
		return err
	})
	var leftOut []plan.LeftOutLine
	for _, end := range ends {
		if end != nil {
			leftOut = append(leftOut, *end)
		}
	}
	return leftOut, err
}

// canSkipPreview returns a function that reports, by index, whether planning can leave a compressed file unopened. Checking
// thousands of rotated logs for a writer would add 5% to their job, so only the newest are checked. If an older one turns
// out to end within a record, its task checks for a writer then.
func (d fileSet) canSkipPreview() func(int) bool {
	const newest = 64
	isCandidate := func(i int) bool {
		codecName := unpack.CodecOf(d.files[i], d.Format)
		return codecName != "" && !codec.Splittable(codecName) && d.Splitting.Lines == 0 && !d.Format.Live &&
			format.NewGrouper(d.files[i].Location, d.Format) == nil
	}
	var times []int64
	for i, modified := range d.modified {
		if isCandidate(i) {
			times = append(times, modified)
		}
	}
	if len(times) <= newest {
		return func(int) bool { return false }
	}
	slices.Sort(times)
	return func(i int) bool { return d.modified[i] < times[len(times)-newest] && isCandidate(i) }
}
