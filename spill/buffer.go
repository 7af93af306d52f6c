package spill

import (
	"errors"
	"fmt"
	"math/bits"

	"sluice/spill/internal/prefetch"
)

const (
	// minBuffer is the size of the smallest Buffer. Even with a quarter of it set aside for a combiner's output, it
	// holds a few records.
	minBuffer = 4 << 10
	// maxBuffer keeps every offset within 32 bits.
	maxBuffer = 2 << 30
	// maxSlots keeps the grouping hash table quick to clear. Grouping gains little with more distinct keys than this.
	maxSlots = 4 << 20
)

// A Buffer is sort memory, for one Sorter or one merge at a time. Its pages are only allocated when first used.
type Buffer struct {
	memory
	releases []func() error
}

// memory is a Buffer or a part of one.
type memory struct {
	// arena holds records while a map adds them, and read buffers during a merge.
	arena []byte
	// pointers has room for two keyPointers per key: one to sort, and one as the radix sort's scratch space.
	pointers []keyPointer
	slots    []slot
	// cached is the room for a duplicateCache.
	cached []cachedRecord
}

// NewBuffer reserves size bytes, but at least 4 KiB and at most 2 GiB.
func NewBuffer(size int64) (*Buffer, error) {
	total := int(min(max(size, minBuffer), maxBuffer))
	pointers := total / 4 / pointerBytes
	slots := min(floorPowerOfTwo(total/8/slotBytes), maxSlots)
	cached := min(floorPowerOfTwo(total/12/cachedRecordBytes), maxCachedRecords)

	b := &Buffer{}
	var errs [4]error
	b.arena, errs[0] = reserve[byte](b, total-pointers*pointerBytes-slots*slotBytes-cached*cachedRecordBytes)
	b.pointers, errs[1] = reserve[keyPointer](b, pointers)
	b.slots, errs[2] = reserve[slot](b, slots)
	b.cached, errs[3] = reserve[cachedRecord](b, cached)
	if err := errors.Join(errs[:]...); err != nil {
		return nil, errors.Join(fmt.Errorf("reserve %d bytes to sort in: %w", total, err), b.Close())
	}
	return b, nil
}

// Close frees the memory, which must no longer be in use.
func (b *Buffer) Close() error {
	var err error
	for _, release := range b.releases {
		err = errors.Join(err, release())
	}
	*b = Buffer{}
	return err
}

func (m memory) splitOffQuarter() (most, quarter memory) {
	arena, pointers, slots, cached := len(m.arena)/4*3, len(m.pointers)/4*3, len(m.slots)/2, len(m.cached)/2
	return memory{m.arena[:arena:arena], m.pointers[:pointers], m.slots[:slots], m.cached[:cached]},
		memory{m.arena[arena:], m.pointers[pointers:], m.slots[slots:], m.cached[cached:]}
}

func floorPowerOfTwo(n int) int { return 1 << (bits.Len(uint(n)) - 1) }

// Prefetch starts to load items[i] into the CPU cache for each i in indexes, so that a caller's hash table can overlap
// its cache misses. It changes nothing, and an index out of range is harmless.
func Prefetch[T any](items []T, indexes []uint32) { prefetch.Items(items, indexes) }
