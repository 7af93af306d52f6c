package task

import (
	"sync"
	"time"
)

// A Phase is what an attempt is busy with.
type Phase string

// The phases. An attempt holds a slot while Running, and only then.
const (
	Copying Phase = "copying"
	Waiting Phase = "waiting"
	Running Phase = "running"
)

// A Report is an attempt's progress at one moment.
type Report struct {
	Phase Phase `json:"phase,omitempty"`
	// Done is the share of the phase that is over, from 0 to 1.
	Done float64 `json:"done,omitempty"`
	// Elapsed is the time since the phase began.
	Elapsed time.Duration `json:"elapsed,omitempty"`
	// Load measures a reduce's input, once it has all of it.
	Load int64 `json:"load,omitempty"`
	// Status is the latest that a command reported.
	Status string `json:"status,omitempty"`
}

// Progress holds an attempt's latest Report. It is safe for concurrent use.
type Progress struct {
	mu      sync.Mutex
	report  Report
	entered time.Time
}

// Report returns the latest report.
func (p *Progress) Report() Report {
	p.mu.Lock()
	defer p.mu.Unlock()
	report := p.report
	if report.Phase != "" {
		report.Elapsed = time.Since(p.entered)
	}
	return report
}

func (p *Progress) enter(phase Phase) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.report.Phase, p.report.Done, p.entered = phase, 0, time.Now()
}

func (p *Progress) weigh(load int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.report.Load = load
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
