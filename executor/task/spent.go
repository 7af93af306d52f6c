package task

import (
	"sync"
	"syscall"
	"time"
)

// engineTime shares out the process's processor time, which cannot be told apart by goroutine.
var engineTime timeShares

// timeShares gives each attempt that ends all that was used since the last did, and nobody what was
// used while none ran. So a job's sum is right unless it shares the executor with another.
type timeShares struct {
	mu      sync.Mutex
	running int
	given   time.Duration
}

func (t *timeShares) begin() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.running++; t.running == 1 {
		t.given = processTime()
	}
}

func (t *timeShares) end() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	before := t.given
	t.running, t.given = t.running-1, processTime()
	return t.given - before
}

func processTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for a bad argument.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
