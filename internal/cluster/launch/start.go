package launch

import (
	"context"
	"errors"
	"sync"
	"time"

	"sluice/internal/fault"
)

// This file decides when enough hosts are ready for the job to start, and shares the terminal among them until then.

// Once one host is ready, the others get as long again as it took, within these bounds. It pays to wait a little,
// because a job is split for the slots that it finds. A host that takes longer joins the running job.
const minGrace, maxGrace = 2 * time.Second, 10 * time.Second

func (l *Launcher) awaitHosts(ctx context.Context) error {
	began, isOver := time.Now(), false
	var graceOver <-chan time.Time
	mayStart := func() bool { return isOver || !l.hasHost((*hostState).isStarting) }
	for !mayStart() || !l.markStarted() {
		if graceOver == nil && l.hasHost((*hostState).isWorking) {
			graceOver = time.After(l.grace(time.Since(began)))
		}
		select {
		case <-l.changed:
			if isOver { // A host whose question has just been answered gets time to start.
				graceOver, isOver = nil, false
			}
		case <-graceOver:
			isOver = true
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if l.hasHost((*hostState).isAlive) {
		return nil
	}
	if endsWithin(ctx, signalDelay) {
		return ctx.Err()
	}
	failure := l.noHosts(fault.Unreachable, "no host could be started")
	if advice := l.describe((*hostState).adviceToReach); len(advice) > 0 {
		failure.Next = advice[0]
	}
	return failure
}

// adviceToReach is empty if the host was reached, and failed for another reason.
func (h *hostState) adviceToReach() string {
	if _, reached := errors.AsType[afterLogin](h.failure); reached {
		return ""
	}
	return h.Advice
}

// grace returns how long to wait for the other hosts, given how long the first took.
func (l *Launcher) grace(first time.Duration) time.Duration {
	if l.job.Resume || l.job.Incremental && !l.job.Continuous { // Each host holds a part of the earlier work.
		return maxGrace
	}
	return min(max(first, minGrace), maxGrace)
}

// markStarted sets started, unless a host is asking the user. It reports whether it did.
func (l *Launcher) markStarted() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.started = l.questions == 0
	return l.started
}

// takeTerminal waits for a host's turn to ask the user. It returns nil if nobody can be asked.
func (l *Launcher) takeTerminal(ctx context.Context) (release func()) {
	l.mu.Lock()
	canAsk := l.terminal != nil && !l.started
	if canAsk {
		l.questions++
	}
	l.mu.Unlock()
	if !canAsk {
		return nil
	}
	l.asking.Lock()
	return sync.OnceFunc(func() {
		l.asking.Unlock()
		l.update(ctx, func() { l.questions-- })
	})
}

// tell gives the user a line while the hosts are starting, unless it would land in the middle of a question.
func (l *Launcher) tell(line string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.notice != nil && !l.started && l.questions == 0 {
		l.notice(line)
	}
}
