package task

import (
	"strings"
	"sync"
	"syscall"
	"time"

	"sluice/internal/counter"
	"sluice/internal/protocol"
)

// attemptStats collects an attempt's counters and times. A mapper and a combiner may update it concurrently.
type attemptStats struct {
	mu          sync.Mutex
	counters    counter.Set
	names       counter.Names
	commandCPU  time.Duration
	commandWall time.Duration
	hotKey      protocol.KeyCount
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

// setHotKey records the key with the most records in a reduce.
func (t *attemptStats) setHotKey(key []byte, records int64) {
	const shown = 100
	name := string(key[:min(len(key), shown)])
	if len(key) > shown {
		name += "..."
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.hotKey = protocol.KeyCount{Key: strings.ToValidUTF8(name, "\uFFFD"), Records: records}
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

// Progress holds how far an attempt has got. It is safe for concurrent use.
type Progress struct {
	mu      sync.Mutex
	report  protocol.AttemptProgress
	entered time.Time
}

// Report returns the current progress.
func (p *Progress) Report() protocol.AttemptProgress {
	p.mu.Lock()
	defer p.mu.Unlock()
	report := p.report
	if report.Phase != "" {
		report.Elapsed = time.Since(p.entered)
	}
	return report
}

func (p *Progress) enter(phase protocol.AttemptPhase) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.report.Phase, p.report.Done, p.entered = phase, 0, time.Now()
}

func (p *Progress) setInputSize(load int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.report.InputSize = load
}

func (p *Progress) advance(done, total int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.report.Done = min(1, float64(done)/float64(max(total, 1)))
}

func (p *Progress) setStatus(status string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.report.Status = status
}
