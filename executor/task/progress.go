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
	// stdin is the input of the mapper or reducer, if that is a command.
	stdin consumer
}

// Report returns the current progress.
func (p *Progress) Report() protocol.AttemptProgress {
	p.mu.Lock()
	defer p.mu.Unlock()
	report := p.report
	if report.Phase != "" {
		report.Elapsed = time.Since(p.entered)
	}
	if p.stdin != nil {
		read, written := p.stdin.Consumed()
		report.Done *= float64(read) / float64(max(written, 1))
	}
	return report
}

func (p *Progress) enter(phase protocol.AttemptPhase) { p.enterHolding(phase, protocol.Grant{}) }

func (p *Progress) enterHolding(phase protocol.AttemptPhase, grant protocol.Grant) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.report.Phase, p.report.Done, p.entered, p.stdin = phase, 0, time.Now(), nil
	p.report.Grant = grant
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

func (p *Progress) setPartition(size protocol.PartitionSize) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.report.Partition = &size
}

// follow makes the progress count only the input that a command has read. Without that, a small input would count as done
// as soon as it was in the pipe. Call it with noStdin before the command starts.
func (p *Progress) follow(stdin consumer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stdin = stdin
}

// A consumer is the part of pipes.Stdin that measures progress.
type consumer interface{ Consumed() (read, written int64) }

// noStdin stands for the input of a command that has not started.
type noStdin struct{}

func (noStdin) Consumed() (read, written int64) { return 0, 0 }
