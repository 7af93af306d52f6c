package task

import (
	"context"
	"errors"
	"slices"
	"sync"

	"sluice/internal/data/aggregate"
	"sluice/internal/protocol"
	"sluice/spill"
)

// slots admits attempts as far as the machine's processors, memory and GPUs go. Attempts are admitted strictly in the
// order in which they asked, so that a large one is not starved by small ones that would fit sooner.
type slots struct {
	machine protocol.Machine
	// share is the most memory that a slot may have for sorting.
	share int64
	// all is indexed by a grant's Slot. An element belongs to the attempt that holds that grant.
	all []slot

	mu      sync.Mutex
	ledger  *protocol.Ledger
	waiting []*slotRequest
}

// A slot keeps its buffer between attempts, so that the kernel need not zero it again.
type slot struct {
	buffer *spill.Buffer
	size   int64
	// table is the hash table for a built-in, or nil. It takes up to twice as much memory as the buffer.
	table *aggregate.Table
}

type slotRequest struct {
	reserve protocol.Resources
	// granted has room for the one grant that it receives.
	granted chan protocol.Grant
}

func newSlots(machine protocol.Machine, share int64) *slots {
	return &slots{machine: machine, share: share, all: make([]slot, machine.Slots), ledger: protocol.NewLedger(machine)}
}

// acquire waits until the machine has what an attempt wants. The caller must release the grant.
//
// The coordinator sends no attempt that the machine is too small for. But check and replay must work on a laptop too, so
// such an attempt gets all the processors or GPUs that there are.
func (s *slots) acquire(ctx context.Context, want protocol.Resources) (protocol.Grant, error) {
	want.CPUs, want.GPUs = min(want.CPUs, s.machine.Slots), min(want.GPUs, len(s.machine.GPUs))
	request := &slotRequest{reserve: s.machine.Reserve(want), granted: make(chan protocol.Grant, 1)}
	s.change(func() { s.waiting = append(s.waiting, request) })
	select {
	case grant := <-request.granted:
		return grant, nil
	case <-ctx.Done():
	}
	s.change(func() {
		if at := slices.Index(s.waiting, request); at >= 0 {
			s.waiting = slices.Delete(s.waiting, at, at+1)
		} else {
			s.ledger.Release(<-request.granted)
		}
	})
	return protocol.Grant{}, context.Cause(ctx)
}

func (s *slots) release(grant protocol.Grant) { s.change(func() { s.ledger.Release(grant) }) }

// change alters the ledger or the queue, and then admits the requests that fit.
func (s *slots) change(alter func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	alter()
	for len(s.waiting) > 0 {
		grant, fits := s.ledger.Take(s.waiting[0].reserve)
		if !fits {
			return
		}
		s.waiting[0].granted <- grant
		s.waiting = s.waiting[1:]
	}
}

// close frees the buffers. No attempt may hold a slot.
func (s *slots) close() error {
	var err error
	for i := range s.all {
		err = errors.Join(err, s.all[i].free())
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
	budget := s.size * 3 / 2
	switch {
	case wanted && s.table == nil:
		s.table = aggregate.NewTable(budget)
		moveHeapLimit(budget)
	case !wanted && s.table != nil:
		s.table = nil
		moveHeapLimit(-budget)
	}
	return s.table
}

func (s *slot) free() error {
	s.tableIf(false)
	buffer := s.buffer
	s.buffer = nil
	if buffer == nil {
		return nil
	}
	return buffer.Close()
}
