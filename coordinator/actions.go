package coordinator

import (
	"context"

	"sluice/coordinator/cron"
	"sluice/coordinator/scheduler"
	"sluice/internal/protocol"
)

// runActions starts the actions of a journaled transition. It does not wait for those that use a job's storage.
func (c *Coordinator) runActions(ctx context.Context, t transition) {
	for _, record := range t.Records {
		c.logRecord(record)
		c.live.apply(record)
	}
	for _, action := range t.Actions {
		switch action := action.(type) {
		case scheduler.Nudge:
			c.send(ctx, protocol.NudgeSubject(action.Executor), nil)
		case scheduler.Announce:
			c.cancel(action.Status.ID)
			c.archive(ctx, action)
			c.announce(ctx, action.Status)
		case scheduler.AwaitInput:
			c.startCancelable(ctx, action.Job, func(waitCtx context.Context) { c.awaitInput(ctx, waitCtx, action) })
		case cron.Watch:
			c.startCancelable(ctx, action.Key, func(ctx context.Context) { c.watchInput(ctx, action) })
		case scheduler.Cancel:
			c.cancel(action.Key)
		case scheduler.Begin:
			c.workers.Go(func() { c.begin(ctx, action) })
		case scheduler.Resume:
			c.workers.Go(func() { c.resume(ctx, action) })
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
			c.workers.Go(func() { c.settle(ctx, action.Job, c.takeStaging(action.Job).Abort()) })
		}
	}
	if t.then != nil {
		t.then()
	}
}

// startCancelable starts an action that cancel(key) can stop. It first stops any running action with the same key.
func (c *Coordinator) startCancelable(ctx context.Context, key string, run func(context.Context)) {
	c.cancel(key)
	ctx, c.cancels[key] = context.WithCancel(ctx)
	c.workers.Go(func() { run(ctx) })
}

func (c *Coordinator) cancel(key string) {
	if cancel := c.cancels[key]; cancel != nil {
		cancel()
		delete(c.cancels, key)
	}
}
