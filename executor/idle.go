package executor

import "time"

// MinCoordinatorWait is the least time for which an executor with Options.IdleExit waits for a coordinator that does
// not answer. It allows for a restart or a failover.
const MinCoordinatorWait = 10 * time.Second

// isIdle reports whether the executor has had no attempt for Options.IdleExit. Its heartbeats then ask to exit, and
// the coordinator agrees once no job needs it.
func (e *Executor) isIdle() bool {
	return e.options.IdleExit > 0 && time.Since(e.lastBusy) >= e.options.IdleExit
}

// isAbandoned reports whether an idle executor should exit although no coordinator answers. It must hold nothing
// that a job might need when the coordinator comes back.
func (e *Executor) isAbandoned(lastReply time.Time) bool {
	holdsNothing := len(e.stages) == 0 && !e.options.SharesFolders
	return e.isIdle() && holdsNothing && time.Since(lastReply) >= max(e.options.IdleExit, MinCoordinatorWait)
}
