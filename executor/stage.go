package executor

import (
	"sync"

	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// A stageState is what an executor's attempts share, kept until the coordinator releases it. Most of it is
// one round's. The plan is the whole job's, and the outputs of steady maps are those of all rounds.
type stageState struct {
	plan   lazy[plan.Job]
	layout lazy[plan.Layout]
	log    mapLog

	// attempts counts those that the executor still has, and outputs names those that may have left
	// map output. Both belong to the goroutine of run.
	attempts int
	outputs  []string
}

func (e *Executor) stage(id protocol.StageID) *stageState {
	if e.stages[id] == nil {
		e.stages[id] = &stageState{log: mapLog{latest: map[int]int{}, grown: make(chan struct{})}}
	}
	return e.stages[id]
}

// release drops a stage that is over. If an attempt is still stopping, the next orders will say so again.
func (e *Executor) release(id protocol.StageID) {
	st := e.stages[id]
	if st == nil || st.attempts > 0 {
		return
	}
	delete(e.stages, id)
	e.workers.Go(func() {
		for _, attemptID := range st.outputs {
			e.host.DropMapOutput(attemptID)
		}
		if id == protocol.WholeJob(id.Job) {
			e.host.DropJob(id.Job)
		}
	})
}

// lazy loads a value for the first attempt that needs it, while the others wait. A failure is not
// kept, since it may be only that attempt's.
type lazy[T any] struct {
	mu    sync.Mutex
	value *T
}

func (c *lazy[T]) get(load func() (*T, error)) (value *T, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.value == nil {
		c.value, err = load()
	}
	return c.value, err
}
