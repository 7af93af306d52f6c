package cli

import (
	"context"
	"errors"
	"io"

	"sluice/internal/bundle"
	"sluice/internal/client"
	"sluice/internal/input"
	"sluice/internal/plan"
	"sluice/internal/wire"
)

// follow submits a job and waits for its end. How it ended is in the status, not the error.
func (e *Engine) follow(ctx context.Context, c *client.Client, job *plan.Job, files *bundle.Bundle, stderr io.Writer) (wire.Status, error) {
	// A finished job is skipped even if its input has since gone. Listing repeats this check.
	if job.Output.IfExists != plan.Skip {
		if err := input.Check(ctx, job); err != nil {
			return wire.Status{}, err
		}
	}
	id, err := c.Submit(ctx, job, files)
	if err != nil {
		return wire.Status{}, err
	}
	progress := e.newProgress(stderr)
	defer progress.Close()
	update := func(status wire.Status) {
		progress.Update(status)
		if e.Watch != nil {
			e.Watch(status)
		}
	}
	status, err := c.Follow(ctx, id, update)
	if err == nil || ctx.Err() == nil {
		return status, err
	}
	// Only the job's own end says whether the kill came in time.
	ctx = context.WithoutCancel(ctx)
	if err := c.Kill(ctx, id); err != nil && !errors.Is(err, client.ErrTooLate) {
		return status, err
	}
	return c.Follow(ctx, id, update)
}
