package pipes

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"sluice/pipes/internal/supervisor"
)

// An Isolation is the mechanism that ensures that all of a command's processes can be killed.
type Isolation string

// The isolations, strongest first.
const (
	// Namespace kills every process, even if the supervisor itself is killed.
	Namespace Isolation = "pid namespace"
	// Subreaper kills every process, provided that the supervisor is alive.
	Subreaper Isolation = "subreaper"
	// ProcessGroup misses a process that leaves its group.
	ProcessGroup Isolation = "process group"
)

func (i Isolation) mode() string {
	if i == Namespace {
		return supervisor.Namespaced
	}
	return supervisor.Plain
}

// A Pool runs commands under supervisor processes that it reuses, which makes starting a command several times cheaper.
// It keeps one supervisor per concurrent command, and is safe for concurrent use.
type Pool struct {
	probed    chan struct{} // Closed once isolation is set.
	isolation Isolation
	serial    atomic.Uint32

	mu     sync.Mutex
	idle   []*supervisorClient
	closed bool
}

// NewPool returns immediately, and starts the first supervisor in the background.
func NewPool() *Pool { return newPool(strongestIsolation) }

func newPool(wanted Isolation) *Pool {
	p := &Pool{probed: make(chan struct{}), isolation: plainIsolation}
	p.serial.Store(rand.Uint32())
	go func() {
		defer close(p.probed)
		if s, err := startSupervisor(wanted); err == nil {
			p.isolation = wanted
			p.put(s)
		}
	}()
	return p
}

// Isolation returns the isolation that commands get, which is the strongest that the host allows.
func (p *Pool) Isolation() Isolation {
	<-p.probed
	return p.isolation
}

// Close stops the idle supervisors. A busy one exits when its command ends.
func (p *Pool) Close() {
	<-p.probed
	p.mu.Lock()
	idle := p.idle
	p.idle, p.closed = nil, true
	p.mu.Unlock()
	for _, s := range idle {
		s.close()
	}
	for _, s := range idle {
		s.wait()
	}
}

// Run is Pool.Run for a single command.
func Run(ctx context.Context, command Command, feed func(stdin io.Writer) error, drain func(stdout io.Reader) error) (Result, error) {
	pool := NewPool()
	defer pool.Close()
	return pool.Run(ctx, command, feed, drain)
}

func (p *Pool) take() (*supervisorClient, error) {
	isolation := p.Isolation()
	p.mu.Lock()
	for len(p.idle) > 0 {
		s := p.idle[len(p.idle)-1]
		p.idle = p.idle[:len(p.idle)-1]
		if s.alive() {
			p.mu.Unlock()
			return s, nil
		}
		s.close()
	}
	p.mu.Unlock()
	s, err := startSupervisor(isolation)
	if err != nil {
		return nil, fmt.Errorf("starting a supervisor for the command: %w", err)
	}
	return s, nil
}

func (p *Pool) put(s *supervisorClient) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || s.busy {
		s.close()
	} else {
		p.idle = append(p.idle, s)
	}
}
