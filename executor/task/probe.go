package task

import (
	"cmp"
	"context"
	"io"
	"path/filepath"

	"sluice/executor/depend"
	"sluice/executor/task/bisect"
	"sluice/executor/workdir"
	"sluice/internal/data/aggregate"
	"sluice/internal/data/record"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// probeTableBytes is small, since a probe only needs to know whether a built-in accepts the lines.
const probeTableBytes = 1 << 20

// copyInput writes the input of a mapper's or reducer's flow to an inputCopy.
func (r *runningAttempt) copyInput(ctx context.Context, f flow) (*inputCopy, error) {
	return newInputCopy(string(r.dir), func(s *inputCopy) error {
		if r.Kind == protocol.Reduce {
			return s.addKeys(ctx, r.stage.Shuffle.Key, f.feed)
		}
		split, err := r.localize(ctx)
		if err != nil {
			return err
		}
		return s.addRecords(ctx, r.Format(), split)
	})
}

func (f attemptDir) probe() attemptDir { return attemptDir(filepath.Join(string(f), "probe")) }

// probe runs a flow on some units of its input, in a fresh working folder, and discards the output, counters
// and log.
func (r *runningAttempt) probe(ctx context.Context, f flow, s *inputCopy, spans []bisect.Span) error {
	p := &runningAttempt{Attempt: r.Attempt, runner: r.runner, stage: r.stage, staged: r.staged, dir: r.dir.probe(), inputKinds: r.inputKinds, job: r.job, observed: &depend.Recorder{}, isProbe: true}
	p.Log, p.Progress, p.shareEnv = io.Discard, &Progress{}, r.shareEnv
	defer func() { _ = workdir.RemoveAll(string(p.dir)) }() // If this fails, so does the next probe.
	out := record.Convert(io.Discard, plan.Framing{}, plan.Framing{})
	if shuffle := r.mappedShuffle(); shuffle != nil && shuffle.MapBuiltin() != "" {
		var err error
		if out, err = aggregate.Combine(out, shuffle.MapBuiltin(), shuffle, aggregate.NewTable(probeTableBytes)); err != nil {
			return err
		}
	}
	f.feed = func(w io.Writer) error { return s.feed(w, spans, nil) }
	f.into, f.digest, f.dropCounters = func(plan.Framing) record.Writer { return out }, nil, true
	return p.inWorkDir(ctx, func() error {
		if r.mapsByFile() {
			_, err := p.runEachPiece(ctx, f, s, spans)
			return err
		}
		_, err := p.runFlow(ctx, f)
		return err
	})
}

// mappedShuffle returns the shuffle that a map's output goes to, or nil.
func (r *runningAttempt) mappedShuffle() *plan.Shuffle {
	switch {
	case r.Kind != protocol.Map:
		return nil
	case r.stage.Samples != "": // A sampling map must skip the same lines as the real map.
		return r.Plan.Stages[r.Plan.StageNamed(r.stage.Samples)].Shuffle
	}
	return r.stage.Shuffle
}

// search bisects the input. The counts function says which errors mean that the command failed on the probed input.
// Any other error ends the search.
func (r *runningAttempt) search(ctx context.Context, f flow, s *inputCopy, counts func(error) bool, options bisect.Options) (bisect.Finding, error) {
	r.Progress.setStatus("looking for the input that the " + f.role + " fails on")
	if f.command == nil && s.header == 0 {
		if found, err := r.findRejectedLines(ctx, s, options.MaxBad); err != nil || found.Bad != nil {
			return found, err
		}
	}
	return bisect.Search(s.units, func(spans ...bisect.Span) (bool, error) {
		if ctx.Err() != nil {
			return false, context.Cause(ctx)
		}
		err := r.probe(ctx, f, s, spans)
		if err != nil && counts(err) {
			return true, nil
		}
		return false, err
	}, options)
}

// findRejectedLines finds up to limit units that the map's built-in rejects. With no command in between, each line can
// be judged alone, in one pass. It finds nothing if no unit is good, and leaves that verdict to the bisection.
func (r *runningAttempt) findRejectedLines(ctx context.Context, s *inputCopy, limit int) (found bisect.Finding, err error) {
	shuffle := r.mappedShuffle()
	if shuffle == nil || shuffle.MapBuiltin() == "" {
		return found, nil
	}
	accepts, err := aggregate.Accepts(shuffle.MapBuiltin(), shuffle)
	if err != nil {
		return found, err
	}
	hasGood := false
	err = s.eachUnit(func(unit int64, lines []byte) bool {
		if accepts(lines) {
			hasGood = true
		} else {
			found.Bad = append(found.Bad, unit)
		}
		return len(found.Bad) < limit && ctx.Err() == nil
	})
	if !hasGood {
		found.Bad = nil
	}
	return found, cmp.Or(err, context.Cause(ctx))
}
