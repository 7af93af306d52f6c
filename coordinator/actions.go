package coordinator

import (
	"context"
	"errors"
	"time"

	"github.com/rs/zerolog"

	"sluice/internal/output"
	"sluice/internal/sched"
	"sluice/internal/wire"
)

// carryOut acts on a step whose records are in the journal. It does not wait for storage.
func (c *Coordinator) carryOut(ctx context.Context, s step) {
	for _, record := range s.Records {
		c.logRecord(record)
	}
	for _, action := range s.Actions {
		switch action := action.(type) {
		case sched.Nudge:
			c.send(ctx, wire.NudgeSubject(action.Executor), nil)
		case sched.Announce:
			c.announce(ctx, action.Status)
		case sched.Begin:
			c.workers.Go(func() { c.begin(ctx, action) })
		case sched.StoreResult:
			c.workers.Go(func() { c.storeResult(ctx, action) })
		case sched.Discard:
			c.workers.Go(func() { c.discard(ctx, action) })
		case sched.Commit:
			c.workers.Go(func() { c.settle(ctx, action.Job, c.outputs.commit(ctx, action)) })
		case sched.Abort:
			c.workers.Go(func() { c.settle(ctx, action.Job, c.outputs.take(action.Job).Abort()) })
		}
	}
	if s.then != nil {
		s.then()
	}
}

func (c *Coordinator) begin(ctx context.Context, action sched.Begin) {
	staging, err := c.outputs.begin(ctx, action)
	c.post(ctx, func(now time.Time) func() {
		switch {
		case errors.Is(err, output.ErrSkipped):
			c.scheduler.Skipped(now, action.Job)
		case err != nil:
			c.scheduler.Settled(now, action.Job, err)
		default:
			c.scheduler.Began(now, action.Job, staging)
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
func (c *Coordinator) logRecord(record sched.Record) {
	level := zerolog.InfoLevel
	if record.Kind == sched.AttemptWon {
		level = zerolog.DebugLevel
	}
	line := c.log.WithLevel(level).Str("job", record.Job)
	if attempt := record.Attempt; attempt.ID != "" {
		line.Str("executor", attempt.Executor).Int("stage", attempt.Stage).
			Int(string(attempt.Kind), attempt.Index).Int("attempt", attempt.Number)
	}
	if record.Error != nil {
		line.Err(record.Error)
	}
	line.Msg(string(record.Kind))
}
