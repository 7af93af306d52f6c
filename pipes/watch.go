package pipes

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"sluice/pipes/internal/supervisor"
)

const (
	// grace is the time that a command gets to clean up after SIGTERM.
	grace = 500 * time.Millisecond
	// killWait bounds the wait for a process that SIGKILL does not end, as on a dead NFS mount.
	killWait = 10 * time.Second
	// idleChecks is the number of samples in an idle timeout.
	idleChecks = 8
	// computingAllowance is how many idle timeouts a command may spend computing in silence.
	computingAllowance = 10
	// computingShare is the least share of one processor that counts as computing, rather than polling.
	computingShare = 0.1
	// tick is the unit in which the kernel gives a process's processor time.
	tick = 10 * time.Millisecond
)

// errFailureReported stops what is left of a command that is known to have failed.
var errFailureReported = errors.New("the command has failed")

type idleError struct {
	silence time.Duration
	// computed is set if the silence was spent computing, and exited if only background processes were left.
	computed, exited bool
}

func (e idleError) Error() string {
	switch {
	case e.exited:
		return fmt.Sprintf("idle timeout: it exited, but left a background process that held its output and wrote nothing for %s", e.silence)
	case e.computed:
		return fmt.Sprintf("idle timeout: it computed, but took no input and wrote nothing, for %s", e.silence)
	}
	return fmt.Sprintf("idle timeout: it took no input and wrote nothing for %s", e.silence)
}

// watch returns when all the command's processes have gone.
func (r *run) watch(ctx context.Context) {
	if r.awaitCompletion(ctx) {
		return
	}
	if ctx.Err() != nil {
		r.keeper.send(supervisor.Request{Kind: supervisor.Terminate})
		if r.awaitGone(grace) {
			return
		}
	}
	r.keeper.send(supervisor.Request{Kind: supervisor.Kill})
	if !r.awaitGone(killWait) {
		r.stop(&Error{Reason: "a process that it started cannot be killed"})
	}
}

// awaitCompletion follows the command until it is stopped or has exited and its output is whole.
// It reports whether its processes have all gone too.
//
// Output can go on after the exit, as in `tee >(sort)`, so it is whole only when stdout has closed.
func (r *run) awaitCompletion(ctx context.Context) (gone bool) {
	idle := idleWatch{streams: &r.streams, root: r.keeper.process.Process.Pid, timeout: r.command.IdleTimeout}
	idleTicks := time.Tick(r.command.IdleTimeout / idleChecks)
	var drained <-chan struct{} // It is nil until the exit.
	var overdue <-chan time.Time
	for failed := r.failed; ; {
		select {
		case event, ok := <-r.keeper.events:
			if r.note(event, ok) {
				return true
			}
			if r.command.judge(r.status, r.script.isQuestion) != "" && overdue == nil {
				overdue = time.After(grace) // Time for `2> >(tee log)` to pass on the last words.
			}
			drained, idle.exited = r.drained, true
		case <-idleTicks:
			if err := idle.sample(); err != nil {
				r.result.LeftRunning = idle.exited
				r.stop(err)
			}
		case <-failed:
			failed, overdue = nil, time.After(grace) // Time for the script to end by itself, and clean up.
		case <-overdue:
			r.stop(errFailureReported)
		case <-drained:
			return false
		case <-ctx.Done():
			return false
		}
	}
}

func (r *run) awaitGone(limit time.Duration) bool {
	deadline := time.After(limit)
	for {
		select {
		case event, ok := <-r.keeper.events:
			if r.note(event, ok) {
				return true
			}
		case <-deadline:
			return false
		}
	}
}

// note records an event, or the end of events, and reports whether the command has gone.
func (r *run) note(event supervisor.Event, ok bool) (gone bool) {
	switch {
	case !ok:
		r.stop(errSupervisorLost)
		r.keeper.killOrphans()
	case event.Kind == supervisor.OverLimit:
		r.stop(memoryError{held: event.Value, limit: r.command.MemoryLimit})
		return false
	case event.Kind == supervisor.Exited:
		r.status = syscall.WaitStatus(event.Value)
		return false
	default:
		r.result.CPU, r.keeper.busy = time.Duration(event.Value), false
		r.result.Observation, r.keeper.observation = r.keeper.observation, Observation{}
	}
	return true
}

// An idleWatch samples the pipes, so that reads and writes need no clock.
type idleWatch struct {
	streams *streams
	root    int
	timeout time.Duration
	// exited is set once only background processes are left. Their stderr then keeps nothing alive,
	// or a loop that reports a status would hold the task for ever.
	exited bool

	moved  int64
	unread int
	ticks  int
	// These count the silent samples in a row, by whether the command was computing.
	resting, computing int
}

// sample returns an idleError once the caller has waited too long with nothing moved.
func (w *idleWatch) sample() error {
	stdin, stdout := w.streams.stdin, w.streams.stdout
	moved, unread := stdin.moved.Load(), stdin.unread()
	if stdout != nil {
		moved += stdout.moved.Load()
	}
	if !w.exited {
		moved += w.streams.stderr.moved.Load()
	}
	switch {
	case moved != w.moved || unread != w.unread:
		w.moved, w.unread, w.resting, w.computing = moved, unread, 0, 0
	case !stdin.waiting.Load() || stdout != nil && !stdout.waiting.Load():
	case w.isComputing():
		w.computing++
	default:
		w.resting++
	}
	switch {
	case w.resting >= idleChecks:
		return idleError{silence: w.timeout, exited: w.exited}
	case w.resting+w.computing >= idleChecks*computingAllowance:
		return idleError{silence: w.timeout * computingAllowance, computed: true, exited: w.exited}
	}
	return nil
}

// isComputing reports whether a process wants a processor now, or they have used one since the last call.
func (w *idleWatch) isComputing() bool {
	runnable, ticks := false, 0
	for _, process := range supervisor.Descendants(w.root) {
		runnable, ticks = runnable || process.Runnable, ticks+process.Ticks
	}
	used := time.Duration(ticks-w.ticks) * tick
	w.ticks = ticks
	return runnable || used.Seconds() >= computingShare*(w.timeout/idleChecks).Seconds()
}
