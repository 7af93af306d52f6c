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

// An Isolation is the means by which a host keeps hold of a command's processes.
type Isolation string

// The isolations, strongest first.
const (
	// Namespace lets nothing survive, even if the supervisor is killed too.
	Namespace Isolation = "pid namespace"
	// Subreaper lets nothing survive as long as the supervisor does.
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

// A Pool runs commands under supervisors that it keeps from one command to the next, which makes
// a start several times cheaper. It has as many as it has run commands at once, and is safe for
// concurrent use.
type Pool struct {
	probed    chan struct{} // Closed once isolation is set.
	isolation Isolation
	serial    atomic.Uint32

	mu     sync.Mutex
	idle   []*keeper
	closed bool
}

// NewPool returns at once, and starts its first supervisor in the background.
func NewPool() *Pool { return newPool(strongestIsolation) }

func newPool(wanted Isolation) *Pool {
	p := &Pool{probed: make(chan struct{}), isolation: plainIsolation}
	p.serial.Store(rand.Uint32())
	go func() {
		defer close(p.probed)
		if k, err := startKeeper(wanted); err == nil {
			p.isolation = wanted
			p.put(k)
		}
	}()
	return p
}

// Isolation returns the strongest isolation that the host allows, which all commands get.
func (p *Pool) Isolation() Isolation {
	<-p.probed
	return p.isolation
}

// Close ends the idle supervisors. Any that still runs a command ends with it.
func (p *Pool) Close() {
	<-p.probed
	p.mu.Lock()
	idle := p.idle
	p.idle, p.closed = nil, true
	p.mu.Unlock()
	for _, k := range idle {
		k.dismiss()
	}
	for _, k := range idle {
		k.wait()
	}
}

// Run is Pool.Run for a single command.
func Run(ctx context.Context, command Command, feed func(stdin io.Writer) error, drain func(stdout io.Reader) error) (Result, error) {
	pool := NewPool()
	defer pool.Close()
	return pool.Run(ctx, command, feed, drain)
}

func (p *Pool) take() (*keeper, error) {
	isolation := p.Isolation()
	for k := p.takeIdle(); k != nil; k = p.takeIdle() {
		if k.alive() {
			return k, nil
		}
		k.dismiss()
	}
	k, err := startKeeper(isolation)
	if err != nil {
		return nil, fmt.Errorf("starting a supervisor for the command: %w", err)
	}
	return k, nil
}

func (p *Pool) takeIdle() (k *keeper) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		k, p.idle = p.idle[last], p.idle[:last]
	}
	return k
}

func (p *Pool) put(k *keeper) {
	p.mu.Lock()
	keep := !p.closed && !k.busy
	if keep {
		p.idle = append(p.idle, k)
	}
	p.mu.Unlock()
	if !keep {
		k.dismiss()
	}
}
