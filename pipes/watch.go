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
	// killWait limits the wait for a process that survives SIGKILL, as on a dead NFS mount.
	killWait = 10 * time.Second
	// idleChecks is the number of samples taken per idle timeout.
	idleChecks = 8
	// computingAllowance is how many idle timeouts a command may spend using the CPU without input or output.
	computingAllowance = 10
	// computingShare is the smallest fraction of a CPU that counts as computing rather than polling.
	computingShare = 0.1
	// tick is the unit of CPU time in /proc.
	tick = 10 * time.Millisecond
)

// errFailureReported is the cause for killing what remains of a command that has already failed.
var errFailureReported = errors.New("the command has failed")

type idleError struct {
	silence time.Duration
	// The computed flag means that the command was using the CPU. The exited flag means that only background processes
	// were left.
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

// watch returns when all the command's processes have exited, and kills them if necessary.
func (e *execution) watch(ctx context.Context) {
	if e.awaitCompletion(ctx) {
		return
	}
	if ctx.Err() != nil {
		e.client.send(supervisor.Request{Kind: supervisor.Terminate})
		if e.awaitAllExited(grace) {
			return
		}
	}
	e.client.send(supervisor.Request{Kind: supervisor.Kill})
	if !e.awaitAllExited(killWait) {
		e.stop(&Error{Reason: "a process that it started cannot be killed"})
	}
}

// awaitCompletion waits until the command is stopped, or has exited and closed its stdout. (Output can continue after
// the exit, as with `tee >(sort)`.) It reports whether all the command's processes have exited.
func (e *execution) awaitCompletion(ctx context.Context) (allExited bool) {
	idle := idleWatch{streams: &e.streams, root: e.client.process.Process.Pid, timeout: e.command.IdleTimeout}
	idleTicks := time.Tick(e.command.IdleTimeout / idleChecks)
	var drained <-chan struct{} // Nil until the command exits.
	var overdue <-chan time.Time
	for failed := e.failed; ; {
		select {
		case event, ok := <-e.client.events:
			if e.handle(event, ok) {
				return true
			}
			if e.command.exitFailure(e.status, e.script.IsPredicate) != "" && overdue == nil {
				overdue = time.After(grace) // Let `2> >(tee log)` flush the error message.
			}
			drained, idle.exited = e.drained, true
		case <-idleTicks:
			if err := idle.sample(); err != nil {
				e.result.LeftRunning = idle.exited
				e.stop(err)
			}
		case <-failed:
			failed, overdue = nil, time.After(grace) // Let the script clean up and exit by itself.
		case <-overdue:
			e.stop(errFailureReported)
		case <-drained:
			return false
		case <-ctx.Done():
			return false
		}
	}
}

func (e *execution) awaitAllExited(limit time.Duration) bool {
	deadline := time.After(limit)
	for {
		select {
		case event, ok := <-e.client.events:
			if e.handle(event, ok) {
				return true
			}
		case <-deadline:
			return false
		}
	}
}

// handle records an event, or the closing of the channel, and reports whether all the processes have exited.
func (e *execution) handle(event supervisor.Event, ok bool) (allExited bool) {
	switch {
	case !ok:
		e.stop(errSupervisorLost)
		e.client.killOrphans()
	case event.Kind == supervisor.OverLimit:
		e.stop(memoryError{held: event.Value, limit: e.command.MemoryLimit})
		return false
	case event.Kind == supervisor.Exited:
		e.status = syscall.WaitStatus(event.Value)
		return false
	default:
		e.result.CPU, e.client.busy = time.Duration(event.Value), false
		e.result.Observation, e.client.observation = e.client.observation, Observation{}
	}
	return true
}

// An idleWatch detects an idle command by sampling byte counts, so that reads and writes need not read the clock.
type idleWatch struct {
	streams *streams
	root    int
	timeout time.Duration
	// exited is set once only background processes are left. From then on, writing to stderr does not count as
	// activity. Otherwise a background loop that reports a status would keep the task alive for ever.
	exited bool

	moved  int64
	unread int
	ticks  int
	// These count consecutive samples without input or output, by whether the command was using the CPU.
	sleeping, computing int
}

// sample returns an idleError once the command has kept the caller waiting for too long.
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
		w.moved, w.unread, w.sleeping, w.computing = moved, unread, 0, 0
	case !stdin.waiting.Load() || stdout != nil && !stdout.waiting.Load():
	case w.isComputing():
		w.computing++
	default:
		w.sleeping++
	}
	switch {
	case w.sleeping >= idleChecks:
		return idleError{silence: w.timeout, exited: w.exited}
	case w.sleeping+w.computing >= idleChecks*computingAllowance:
		return idleError{silence: w.timeout * computingAllowance, computed: true, exited: w.exited}
	}
	return nil
}

// isComputing reports whether any of the command's processes is runnable, or together they have used enough CPU time
// since the last call.
func (w *idleWatch) isComputing() bool {
	runnable, ticks := false, 0
	for _, process := range supervisor.Descendants(w.root) {
		runnable, ticks = runnable || process.Runnable, ticks+process.Ticks
	}
	used := time.Duration(ticks-w.ticks) * tick
	w.ticks = ticks
	return runnable || used.Seconds() >= computingShare*(w.timeout/idleChecks).Seconds()
}
