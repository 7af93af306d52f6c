package executor

import (
	"sync"

	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// A stageState holds data that attempts share, until the coordinator releases it. There are three scopes: one round of
// a stage; all rounds of a stage, for loop-invariant map output; and the whole job, for the plan.
type stageState struct {
	plan   lazy[plan.Job]
	layout lazy[plan.Layout]
	log    mapLog

	// attempts counts the tracked attempts that use it, and outputs lists the IDs of those that may have left
	// map output. Only heartbeatLoop uses them.
	attempts int
	outputs  []string
}

func (e *Executor) stage(id protocol.StageID) *stageState {
	if e.stages[id] == nil {
		e.stages[id] = &stageState{log: mapLog{latest: map[int]int{}, grown: make(chan struct{})}}
	}
	return e.stages[id]
}

// release deletes the state and map output of a finished stage. It does nothing while an attempt is still
// stopping; a later reply repeats the request.
func (e *Executor) release(id protocol.StageID) {
	st := e.stages[id]
	if st == nil || st.attempts > 0 {
		return
	}
	delete(e.stages, id)
	e.workers.Go(func() {
		for _, attemptID := range st.outputs {
			e.runner.DropMapOutput(attemptID)
		}
		if id == protocol.WholeJob(id.Job) {
			e.runner.DropJob(id.Job)
		}
	})
}

// lazy loads a value for the first attempt that needs it, while the others wait. After a failure, the next
// attempt tries again.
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
