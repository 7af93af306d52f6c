package spill

import (
	"errors"
	"fmt"
	"math/bits"
)

const (
	// minBuffer holds a few records even after a combiner has taken its quarter.
	minBuffer = 4 << 10
	// maxBuffer keeps every offset within 32 bits.
	maxBuffer = 2 << 30
	// maxSlots keeps the hash table quick to clear. More keys than it holds gain little from it.
	maxSlots = 4 << 20
)

// A Buffer is the memory of one Sorter or one merge at a time. Pages are taken from the system
// only when first used.
type Buffer struct {
	memory
	releases []func() error
}

// memory is a Buffer or a part of one.
type memory struct {
	// arena holds records while they are added, and blocks while they are merged.
	arena []byte
	// entries has two for each key: one to sort and one for the sort's scratch.
	entries []entry
	slots   []slot
}

// NewBuffer reserves size bytes, but at least 4 KiB and at most 2 GiB.
func NewBuffer(size int64) (*Buffer, error) {
	total := int(min(max(size, minBuffer), maxBuffer))
	entries := total / 4 / entryBytes
	slots := min(floorPowerOfTwo(total/8/slotBytes), maxSlots)

	b := &Buffer{}
	var errs [3]error
	b.arena, errs[0] = reserve[byte](b, total-entries*entryBytes-slots*slotBytes)
	b.entries, errs[1] = reserve[entry](b, entries)
	b.slots, errs[2] = reserve[slot](b, slots)
	if err := errors.Join(errs[:]...); err != nil {
		return nil, errors.Join(fmt.Errorf("reserve %d bytes to sort in: %w", total, err), b.Close())
	}
	return b, nil
}

// Close returns the memory. Nothing may still be using it.
func (b *Buffer) Close() error {
	var err error
	for _, release := range b.releases {
		err = errors.Join(err, release())
	}
	*b = Buffer{}
	return err
}

// cutQuarter splits m into three quarters and one.
func (m memory) cutQuarter() (most, quarter memory) {
	arena, entries, slots := len(m.arena)/4*3, len(m.entries)/4*3, len(m.slots)/2
	return memory{m.arena[:arena:arena], m.entries[:entries], m.slots[:slots]},
		memory{m.arena[arena:], m.entries[entries:], m.slots[slots:]}
}

func floorPowerOfTwo(n int) int { return 1 << (bits.Len(uint(n)) - 1) }
