package coordinator

import (
	"context"
	"errors"
	"time"

	"github.com/rs/zerolog"

	"sluice/coordinator/cron"
	"sluice/coordinator/scheduler"
	"sluice/internal/data/output"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// carryOut acts on a step whose records are in the journal. It does not wait for a job's storage.
func (c *Coordinator) carryOut(ctx context.Context, s step) {
	for _, record := range s.Records {
		c.logRecord(record)
		c.ledger.enter(record)
	}
	for _, action := range s.Actions {
		switch action := action.(type) {
		case scheduler.Nudge:
			c.send(ctx, protocol.NudgeSubject(action.Executor), nil)
		case scheduler.Announce:
			c.archive(ctx, action)
			c.announce(ctx, action.Status)
		case scheduler.Begin:
			c.workers.Go(func() { c.beginRun(ctx, action) })
		case scheduler.Resume:
			c.workers.Go(func() { c.begin(ctx, action.Job, action.Output, output.Claim.Resume) })
		case scheduler.StoreResult:
			c.workers.Go(func() { c.storeResult(ctx, action) })
		case scheduler.Discard:
			c.workers.Go(func() { c.discard(ctx, action) })
		case cron.Fire:
			c.workers.Go(func() { c.fire(ctx, action) })
		case scheduler.Notify:
			c.workers.Go(func() { c.notify(ctx, action) })
		case scheduler.Commit:
			c.workers.Go(func() { c.commit(ctx, action) })
		case scheduler.Abort:
			c.workers.Go(func() { c.settle(ctx, action.Job, c.outputs.take(action.Job).Abort()) })
		}
	}
	if s.then != nil {
		s.then()
	}
}

func (c *Coordinator) beginRun(ctx context.Context, action scheduler.Begin) {
	c.begin(ctx, action.Job, action.Output, func(claim output.Claim, ctx context.Context) (*output.Staging, error) {
		staging, err := claim.Begin(ctx)
		if err != nil {
			return nil, err
		}
		news := protocol.CacheNotice{StageID: protocol.WholeJob(action.Job), Event: protocol.RunBegan, Entry: plan.StageKey{Progress: action.Checkpoint}}
		if action.Resumes {
			news.Event = protocol.RunResumed
		}
		c.tellExecutors(ctx, news)
		return staging, nil
	})
}

func (c *Coordinator) commit(ctx context.Context, action scheduler.Commit) {
	err := c.outputs.commit(ctx, action)
	if err == nil {
		c.tellExecutors(ctx, protocol.CacheNotice{StageID: protocol.WholeJob(action.Job), Event: protocol.RunSucceeded, Entry: plan.StageKey{Progress: action.Checkpoint}})
	}
	c.settle(ctx, action.Job, err)
}

func (c *Coordinator) begin(ctx context.Context, jobID string, target plan.Output, take func(output.Claim, context.Context) (*output.Staging, error)) {
	staging, err := take(output.Claim{Output: target, Job: jobID, Epoch: c.outputs.epoch}, ctx)
	if err == nil {
		c.outputs.hold(jobID, staging)
	}
	c.post(ctx, func(now time.Time) func() {
		switch {
		case errors.Is(err, output.ErrSkipped):
			c.scheduler.Skipped(now, jobID)
		case err != nil:
			c.scheduler.Settled(now, jobID, err)
		default:
			c.scheduler.Began(now, jobID, staging.Location())
		}
		return nil
	})
}

func (c *Coordinator) settle(ctx context.Context, jobID string, err error) {
	c.post(ctx, func(now time.Time) func() {
		c.scheduler.Settled(now, jobID, err)
		return nil
	})
}

// logRecord logs a job's milestones and mishaps. The user hears of them through the job's status.
func (c *Coordinator) logRecord(record scheduler.JournalRecord) {
	level := zerolog.InfoLevel
	if record.Kind == scheduler.AttemptWon || record.Kind == scheduler.AttemptStopped {
		level = zerolog.DebugLevel
	}
	line := c.log.WithLevel(level)
	if node := record.Node; node != nil {
		line.Str("executor", node.Name).Str("address", node.Address).Msg(describeNode(node))
		return
	}
	if record.Schedule != nil {
		logSchedule(line, record.Schedule)
		return
	}
	line.Str("job", record.Job)
	if record.State != "" {
		line.Str("state", string(record.State))
	}
	if attempt := record.Attempt; attempt.ID != "" {
		line.Str("executor", attempt.Executor).Int("stage", attempt.Stage).
			Int(string(attempt.Kind), attempt.Index).Int("attempt", attempt.Number)
	}
	if record.Error != nil {
		line.Err(record.Error)
	}
	line.Msg(string(record.Kind))
}

func describeNode(node *scheduler.NodeRecord) string {
	switch {
	case node.Removed:
		return "executor retired"
	case node.Lost != "":
		return "executor " + node.Lost
	case node.Draining:
		return "executor draining"
	default:
		return "executor joined"
	}
}
