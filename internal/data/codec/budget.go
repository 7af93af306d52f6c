package codec

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/semaphore"
)

const (
	// freeWindowBytes is the window of xz and zstd at their usual levels. One that small is not counted.
	freeWindowBytes = 8 << 20
	// leastBudgetBytes is the window of xz -9, which must be readable with any --memory.
	leastBudgetBytes = 64 << 20
	// defaultBudgetBytes serves a Reader that was given no Budget.
	defaultBudgetBytes = 512 << 20
)

// ErrMemory marks data that cannot be unpacked within the Budget.
var ErrMemory = errors.New("needs more memory")

// A Budget is the memory that one machine's Readers share for large windows. A window is the text
// that a decoder keeps because later data may refer back to it.
type Budget struct {
	size int64
	free *semaphore.Weighted
}

// NewBudget makes a Budget of about so many bytes.
func NewBudget(size int64) *Budget {
	size = max(size, leastBudgetBytes)
	return &Budget{size: size, free: semaphore.NewWeighted(size)}
}

// A Reservation is what the Readers of one goroutine hold of a Budget. A nil one has a fixed limit
// and never waits.
type Reservation struct {
	ctx    context.Context //nolint:containedctx // Read has no other way to get it.
	budget *Budget
	held   int64
}

// Reserve starts an empty Reservation, whose waiting ends with ctx. A nil Budget gives nil.
func (b *Budget) Reserve(ctx context.Context) *Reservation {
	if b == nil {
		return nil
	}
	return &Reservation{ctx: ctx, budget: b}
}

// Limit is the size of the whole Budget.
func (r *Reservation) Limit() int64 {
	if r == nil {
		return defaultBudgetBytes
	}
	return r.budget.size
}

// cover waits until the Reservation has room for a window. It gives back what it holds before it
// waits, so that two Reservations never wait for each other.
func (r *Reservation) cover(window int64) error {
	if r == nil || window <= max(r.held, freeWindowBytes) {
		return nil
	}
	r.Release()
	if err := r.budget.free.Acquire(r.ctx, window); err != nil {
		return err
	}
	r.held = window
	return nil
}

// Release gives the memory back, once the Readers that used it are done with.
func (r *Reservation) Release() {
	if r != nil {
		r.budget.free.Release(r.held)
		r.held = 0
	}
}

func windowTooLarge(window, limit int64) error {
	return fmt.Errorf("it %w: it was compressed with a window of %d MiB, and the limit is %d MiB", ErrMemory, window>>20, limit>>20)
}
