package task

import (
	"sync"
	"syscall"
	"time"
)

// engineTime shares out the process's processor time, which cannot be told apart by goroutine.
var engineTime cpuAccount

// cpuAccount gives each attempt that ends all that was used since the last did, and nobody what was
// used while none ran. So a job's sum is right unless it shares the executor with another.
type cpuAccount struct {
	mu      sync.Mutex
	running int
	charged time.Duration
}

func (t *cpuAccount) begin() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.running++; t.running == 1 {
		t.charged = processTime()
	}
}

func (t *cpuAccount) end() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	before := t.charged
	t.running, t.charged = t.running-1, processTime()
	return t.charged - before
}

func processTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for a bad argument.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
