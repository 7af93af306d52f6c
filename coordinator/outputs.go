package coordinator

import (
	"context"
	"errors"
	"sync"

	"sluice/internal/output"
	"sluice/internal/sched"
)

// outputs holds each live job's lock on its output, from Begin until Commit or Abort.
type outputs struct {
	mu    sync.Mutex
	byJob map[string]*output.Staging
}

// begin returns the location of the job's staging folder.
func (o *outputs) begin(ctx context.Context, action sched.Begin) (string, error) {
	staging, err := output.Begin(ctx, action.Output, action.Job)
	if err != nil {
		return "", err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.byJob == nil {
		o.byJob = map[string]*output.Staging{}
	}
	o.byJob[action.Job] = staging
	return staging.Location(), nil
}

// take hands over the staging of a job that began.
func (o *outputs) take(jobID string) *output.Staging {
	o.mu.Lock()
	defer o.mu.Unlock()
	staging := o.byJob[jobID]
	delete(o.byJob, jobID)
	return staging
}

// commit runs to its end even if the coordinator is stopping.
func (o *outputs) commit(ctx context.Context, action sched.Commit) error {
	staging := o.take(action.Job)
	if err := staging.Commit(context.WithoutCancel(ctx), action.Parts, action.Counters); err != nil {
		return errors.Join(err, staging.Abort())
	}
	return nil
}

// abortAll must be the last call, with no other under way.
func (o *outputs) abortAll() error {
	var err error
	for _, staging := range o.byJob {
		err = errors.Join(err, staging.Abort())
	}
	return err
}
