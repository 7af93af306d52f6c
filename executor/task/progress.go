package task

import (
	"sync"
	"time"

	"sluice/internal/protocol"
)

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
