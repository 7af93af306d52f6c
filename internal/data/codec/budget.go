package codec

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/semaphore"
)

const (
	// freeWindowBytes is the window of xz and zstd at their usual levels. Windows up to this size do not count against
	// the Budget.
	freeWindowBytes = 8 << 20
	// minBudgetBytes is the window of xz -9, which must be readable with any --memory.
	minBudgetBytes = 64 << 20
	// defaultBudgetBytes is the limit for a Reader that has no Budget.
	defaultBudgetBytes = 512 << 20
)

// ErrMemory marks data that cannot be decompressed within the Budget.
var ErrMemory = errors.New("needs more memory")

// A Budget is the memory that one machine's Readers share for large windows. A window is the recent output that a decoder
// must keep because later data may refer back to it.
type Budget struct {
	size int64
	free *semaphore.Weighted
}

// NewBudget returns a Budget of size bytes, or of 64 MiB if that is more.
func NewBudget(size int64) *Budget {
	size = max(size, minBudgetBytes)
	return &Budget{size: size, free: semaphore.NewWeighted(size)}
}

// A Reservation is the share of a Budget that one goroutine's Readers hold. A nil one has a fixed limit and never waits.
type Reservation struct {
	ctx    context.Context //nolint:containedctx // ctx is stored because io.Reader's Read takes no context.
	budget *Budget
	held   int64
}

// Reserve returns an empty Reservation that stops waiting when ctx ends. A nil Budget returns nil.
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

// Grow waits until the Reservation holds size bytes, which a file format's decoder needs for its buffers. It fails if
// the whole Budget is smaller.
func (r *Reservation) Grow(size int64) error {
	if size > r.Limit() {
		return fmt.Errorf("it %w: reading it takes %d MiB at once, and the limit is %d MiB", ErrMemory, size>>20+1, r.Limit()>>20)
	}
	return r.acquire(size)
}

// acquire waits until the Reservation holds enough for a window. It first releases what it holds, so that two readers
// cannot each wait for the other's share.
func (r *Reservation) acquire(window int64) error {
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

// Release returns the memory to the Budget. Call it when the Readers that used it are finished.
func (r *Reservation) Release() {
	if r != nil {
		r.budget.free.Release(r.held)
		r.held = 0
	}
}

func windowTooLarge(window, limit int64) error {
	return fmt.Errorf("it %w: it was compressed with a window of %d MiB, and the limit is %d MiB", ErrMemory, window>>20, limit>>20)
}
