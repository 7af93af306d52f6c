package coordinator

import (
	"context"
	"errors"
	"sync"

	"sluice/coordinator/scheduler"
	"sluice/internal/data/output"
)

// outputs holds each live job's lock on its output, from Begin until Commit or Abort.
type outputs struct {
	epoch uint64
	// lasting says that another coordinator will resume what this one leaves.
	lasting bool

	mu    sync.Mutex
	byJob map[string]*output.Staging
}

func (o *outputs) hold(jobID string, staging *output.Staging) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.byJob == nil {
		o.byJob = map[string]*output.Staging{}
	}
	o.byJob[jobID] = staging
}

// take hands over the staging of a job that began.
func (o *outputs) take(jobID string) *output.Staging {
	o.mu.Lock()
	defer o.mu.Unlock()
	staging := o.byJob[jobID]
	delete(o.byJob, jobID)
	return staging
}

// commit runs to its end even if the coordinator is stopping. A failure may then be due to that,
// and is left for the next coordinator to judge.
func (o *outputs) commit(ctx context.Context, action scheduler.Commit) error {
	staging := o.take(action.Job)
	staging.LeftOut = action.LeftOut
	err := staging.Commit(context.WithoutCancel(ctx), action.Parts, action.Counters)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return errors.Join(err, o.letGo(staging))
	default:
		return errors.Join(err, staging.Abort())
	}
}

func (o *outputs) letGo(staging *output.Staging) error {
	if o.lasting {
		return staging.Release()
	}
	return staging.Abort()
}

// close must be the last call, with no other under way.
func (o *outputs) close() error {
	var err error
	for _, staging := range o.byJob {
		err = errors.Join(err, o.letGo(staging))
	}
	return err
}
