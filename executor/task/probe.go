package task

import (
	"context"
	"io"
	"path/filepath"

	"sluice/executor/depend"
	"sluice/executor/task/bisect"
	"sluice/executor/workdir"
	"sluice/internal/data/aggregate"
	"sluice/internal/data/input"
	"sluice/internal/data/record"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// probeTableBytes is enough for a built-in that only has to judge its lines.
const probeTableBytes = 1 << 20

// copyInput puts on disk what a mapper's or reducer's flow feeds, in units of a record or a key.
func (r *runningAttempt) copyInput(ctx context.Context, f flow) (*inputCopy, error) {
	return newInputCopy(string(r.dir), func(s *inputCopy) error {
		if r.Kind == protocol.Reduce {
			return s.addKeys(ctx, r.stage.Shuffle.Key, f.feed)
		}
		format := r.Format()
		split, err := input.Localize(ctx, format, r.Split(), r.dir.inputs())
		if err != nil {
			return err
		}
		return s.addRecords(ctx, format, split)
	})
}

func (f attemptDir) probe() attemptDir { return attemptDir(filepath.Join(string(f), "probe")) }

// probe runs a flow on some of a tape's units, in a fresh working folder. Its output, counters and
// log are dropped.
func (r *runningAttempt) probe(ctx context.Context, f flow, s *inputCopy, spans []bisect.Span) error {
	p := &runningAttempt{Attempt: r.Attempt, runner: r.runner, stage: r.stage, staged: r.staged, dir: r.dir.probe(), inputKinds: r.inputKinds, job: r.job, observed: &depend.Recorder{}, isProbe: true}
	p.Log, p.Progress = io.Discard, &Progress{}
	defer func() { _ = workdir.RemoveAll(string(p.dir)) }() // If it stays, the next probe fails.
	out := record.Convert(io.Discard, plan.Framing{}, plan.Framing{})
	if shuffle := r.mappedShuffle(); shuffle != nil && mapBuiltin(shuffle) != "" {
		var err error
		if out, err = aggregate.Combine(out, mapBuiltin(shuffle), shuffle, aggregate.NewTable(probeTableBytes)); err != nil {
			return err
		}
	}
	f.feed = func(w io.Writer) error { return s.feed(w, spans) }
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

// mappedShuffle is the shuffle that the attempt's output is for, if any.
func (r *runningAttempt) mappedShuffle() *plan.Shuffle {
	switch {
	case r.Kind != protocol.Map:
		return nil
	case r.stage.Samples != "": // It must drop the same lines as the map that it stands for.
		return r.Plan.Stages[r.Plan.StageNamed(r.stage.Samples)].Shuffle
	}
	return r.stage.Shuffle
}

// search bisects a tape. An error of a probe's that counts is its failure, and any other ends the search.
func (r *runningAttempt) search(ctx context.Context, f flow, s *inputCopy, counts func(error) bool, options bisect.Options) (bisect.Finding, error) {
	r.Progress.setStatus("looking for the input that the " + f.role + " fails on")
	return bisect.Search(s.units, func(spans ...bisect.Span) (bool, error) {
		err := r.probe(ctx, f, s, spans)
		if err != nil && counts(err) {
			return true, nil
		}
		return false, err
	}, options)
}
