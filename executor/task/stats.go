package task

import (
	"sync"
	"syscall"
	"time"

	"sluice/internal/counter"
)

// attemptStats collects an attempt's counters and times. A mapper and a combiner may update it concurrently.
type attemptStats struct {
	mu          sync.Mutex
	counters    counter.Set
	names       counter.Names
	commandCPU  time.Duration
	commandWall time.Duration
}

func (t *attemptStats) add(key string, n int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.addLocked(key, n)
}

func (t *attemptStats) addLocked(key string, n int64) (isNew bool) {
	if t.counters == nil {
		t.counters = counter.Set{}
	}
	before := len(t.counters)
	t.counters[key] += n
	return len(t.counters) > before
}

// addUserCounter adds to a counter that a command reported on stderr.
func (t *attemptStats) addUserCounter(group, name string, n int64) error {
	return t.addWithinLimits(userKey(group, name), n)
}

// addUserSum adds to a sum of floats that a command reported on stderr.
func (t *attemptStats) addUserSum(group, name string, x float64) error {
	for key, digit := range counter.Digits(userKey(group, name), x) {
		if err := t.addWithinLimits(key, digit); err != nil {
			return err
		}
	}
	return nil
}

// userKey escapes invalid bytes, because JSON would merge names that differ only in those.
func userKey(group, name string) string {
	return counter.UserKey(escapeInvalidUTF8([]byte(group)), escapeInvalidUTF8([]byte(name)))
}

func (t *attemptStats) addWithinLimits(key string, n int64) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if counter.Overflows(t.counters[key], n) {
		return counter.Overflow(key)
	}
	if isNew := t.addLocked(key, n); !isNew {
		return nil
	}
	if failure := t.names.Add(key); failure != nil {
		return failure
	}
	return nil
}

func (t *attemptStats) addCommandTime(commandTime, ran time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.commandCPU, t.commandWall = t.commandCPU+commandTime, t.commandWall+ran
}

// engineTime attributes this process's CPU time to attempts. Go cannot measure it per goroutine.
var engineTime cpuAccount

// A cpuAccount charges each attempt that ends with all CPU time used since the previous one ended. Time used
// while no attempt runs is not charged. A job's total is therefore exact unless another job shares the
// executor.
type cpuAccount struct {
	mu      sync.Mutex
	running int
	charged time.Duration
}

func (t *cpuAccount) begin() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.running++
	if t.running == 1 {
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
