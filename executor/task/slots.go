package task

import (
	"context"
	"errors"

	"sluice/internal/data/aggregate"
	"sluice/spill"
)

// slots limits how many attempts run commands at once. Each slot keeps its buffer between attempts, so that
// the kernel need not zero it again.
type slots struct {
	free chan *slot
	// share is the most memory that a slot may have.
	share int64
}

type slot struct {
	buffer *spill.Buffer
	size   int64
	// table is the hash table for a built-in, or nil. It takes as much memory as the buffer.
	table *aggregate.Table
}

func newSlots(count int, share int64) slots {
	s := slots{free: make(chan *slot, count), share: share}
	for range count {
		s.free <- &slot{}
	}
	return s
}

// acquire waits for a free slot, which the caller must release.
func (s slots) acquire(ctx context.Context) (*slot, error) {
	select {
	case taken := <-s.free:
		return taken, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (s slots) release(taken *slot) { s.free <- taken }

func (s slots) close() error {
	var err error
	for range cap(s.free) {
		err = errors.Join(err, (<-s.free).free())
	}
	return err
}

// bufferOf returns the slot's buffer, replacing one of another size.
func (s *slot) bufferOf(size int64) (*spill.Buffer, error) {
	if s.buffer != nil && s.size == size {
		return s.buffer, nil
	}
	if err := s.free(); err != nil {
		return nil, err
	}
	buffer, err := spill.NewBuffer(size)
	s.buffer, s.size = buffer, size
	return buffer, err
}

// tableIf returns the slot's hash table if one is wanted, and otherwise frees it and returns nil.
func (s *slot) tableIf(wanted bool) *aggregate.Table {
	if !wanted {
		s.table = nil
	} else if s.table == nil {
		s.table = aggregate.NewTable(s.size)
	}
	return s.table
}

func (s *slot) free() error {
	buffer := s.buffer
	s.buffer, s.table = nil, nil
	if buffer == nil {
		return nil
	}
	return buffer.Close()
}
