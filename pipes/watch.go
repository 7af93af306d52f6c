package pipes

import (
	"context"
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
	// linger is how long a process left in the background may hold stdout while doing nothing.
	linger = time.Second
	// busyTicks is the processor time, a tenth of linger, that counts as doing something.
	busyTicks = 10
	// idleChecks is the number of samples in an idle timeout.
	idleChecks = 8
)

type idleError time.Duration

func (e idleError) Error() string {
	return fmt.Sprintf("idle timeout: it took no input and wrote nothing for %s", time.Duration(e))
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
// Output can go on after the exit, as in `tee >(sort)`, so a process that holds stdout is waited
// for as long as it writes or computes.
func (r *run) awaitCompletion(ctx context.Context) (gone bool) {
	idle, background := idleWatch{streams: &r.streams}, backgroundWatch{stdout: r.stdout, root: r.keeper.process.Process.Pid}
	idleTicks := time.Tick(r.command.IdleTimeout / idleChecks)
	var drained <-chan struct{} // Both are nil until the exit.
	var lingerTicks <-chan time.Time
	for {
		select {
		case event, ok := <-r.keeper.events:
			if r.note(event, ok) {
				return true
			}
			drained, lingerTicks = r.drained, time.Tick(linger)
		case <-idleTicks:
			if idle.sample() >= idleChecks {
				r.stop(idleError(r.command.IdleTimeout))
			}
		case <-lingerTicks:
			if background.isIdle() {
				r.result.LeftRunning = true
				return false
			}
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
	}
	return true
}

// An idleWatch samples the pipes, so that reads and writes need no clock.
type idleWatch struct {
	streams *streams
	moved   int64
	unread  int
	samples int
}

// sample returns how many samples in a row have found the caller waiting and nothing moved.
func (w *idleWatch) sample() int {
	stdin, stdout := w.streams.stdin, w.streams.stdout
	moved, unread := stdin.moved.Load(), stdin.unread()
	for _, out := range w.streams.outlets() {
		moved += out.moved.Load()
	}
	waiting := stdin.waiting.Load() && (stdout == nil || stdout.waiting.Load())
	if moved != w.moved || unread != w.unread {
		w.moved, w.unread, w.samples = moved, unread, 0
	} else if waiting {
		w.samples++
	}
	return w.samples
}

// A backgroundWatch samples the processes that a command left behind.
type backgroundWatch struct {
	stdout *outlet
	root   int
	moved  int64
	ticks  int
}

// isIdle reports whether they have neither written nor computed since the last call.
func (w *backgroundWatch) isIdle() bool {
	if w.stdout == nil {
		return true
	}
	runnable, ticks := false, 0
	for _, process := range supervisor.Descendants(w.root) {
		runnable, ticks = runnable || process.Runnable, ticks+process.Ticks
	}
	moved := w.stdout.moved.Load()
	idle := !runnable && ticks-w.ticks < busyTicks && moved == w.moved && w.stdout.waiting.Load()
	w.moved, w.ticks = moved, ticks
	return idle
}
