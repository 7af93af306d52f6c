package pipes

import (
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	pipeSize    = 256 << 10 // More gains nothing, and a user's pipes share a quota.
	shortestNap = 64 * time.Microsecond
	longestNap  = 1024 * time.Microsecond
	// patience is how often a wait looks whether the command has gone. It matters only if the
	// command has passed its end of the pipe to a process that is not its own.
	patience = time.Second
	// yieldEvery is half of the time after which Go's monitor takes a goroutine for a hog.
	yieldEvery = 5 * time.Millisecond
)

// A flow is a pipe between us and a command. Our end does not block.
//
// Most programs read and write 4 or 8 KiB at a time, and waking a thread for each such sip costs
// several times what the copying does. So a flow naps instead of waiting on the pipe, for about as
// long as the command takes to get through half of it, and then moves that all at once. Go's poller
// would wake for every sip regardless, so the pipe stays out of it.
type flow struct {
	ours, theirs int
	// roomy is set if the pipe holds pipeSize. A nap beside a smaller one would stall the command.
	roomy bool
	moved atomic.Int64
	// waiting is set while the command, not the caller, holds the flow up.
	waiting atomic.Bool

	nap         time.Duration
	movedAtWait int64
	yielded     time.Time
}

// await returns when the pipe may be ready. Whatever happens to the wait, the caller tries again
// and meets any lasting error itself.
func (f *flow) await(event int16) {
	f.waiting.Store(true)
	defer f.waiting.Store(false)
	f.yield()
	if nap := f.nextNap(); nap > 0 {
		timeout := unix.NsecToTimeval(nap.Nanoseconds())
		_, _ = unix.Select(0, nil, nil, nil, &timeout)
		return
	}
	_, _ = unix.Poll([]unix.PollFd{{Fd: int32(f.ours), Events: event}}, int(patience.Milliseconds()))
}

// yield keeps Go's monitor asleep. Each time that it finds a hog in a system call, it wakes fifty
// times in quick succession, and every wake interrupts a command.
func (f *flow) yield() {
	if now := time.Now(); now.Sub(f.yielded) > yieldEvery {
		f.yielded = now
		runtime.Gosched()
	}
}

// nextNap fits the nap to what has moved since the last wait. It returns zero, to wait on the pipe,
// if the command is silent or takes large gulps.
func (f *flow) nextNap() time.Duration {
	haul := f.moved.Load() - f.movedAtWait
	f.movedAtWait += haul
	switch {
	case haul == 0 || !f.roomy:
		return 0
	case haul < pipeSize/4:
		f.nap = min(max(2*f.nap, shortestNap), longestNap)
	case haul > pipeSize*3/4:
		f.nap = (f.nap / 2).Truncate(shortestNap)
	}
	return f.nap
}
