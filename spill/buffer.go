package spill

import (
	"errors"
	"fmt"
	"math/bits"
	"unsafe"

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
	// pointers is the arena, seen as what the sort moves.
	pointers []keyPointer
	slots    []slot
	// cached is the room for a duplicateCache.
	cached []cachedRecord
}

// arena holds records while a map adds them, and read buffers during a merge.
func (m memory) arena() []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(m.pointers))), len(m.pointers)*pointerBytes)
}

// NewBuffer reserves size bytes, but at least 4 KiB and at most 2 GiB.
func NewBuffer(size int64) (*Buffer, error) {
	total := int(min(max(size, minBuffer), maxBuffer))
	slots := min(floorPowerOfTwo(total/8/slotBytes), maxSlots)
	cached := min(floorPowerOfTwo(total/12/cachedRecordBytes), maxCachedRecords)

	b := &Buffer{}
	var errs [3]error
	b.pointers, errs[0] = reserve[keyPointer](b, (total-slots*slotBytes-cached*cachedRecordBytes)/pointerBytes)
	b.slots, errs[1] = reserve[slot](b, slots)
	b.cached, errs[2] = reserve[cachedRecord](b, cached)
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
	pointers, slots, cached := len(m.pointers)/4*3, len(m.slots)/2, len(m.cached)/2
	return memory{m.pointers[:pointers:pointers], m.slots[:slots], m.cached[:cached]},
		memory{m.pointers[pointers:], m.slots[slots:], m.cached[cached:]}
}

func floorPowerOfTwo(n int) int { return 1 << (bits.Len(uint(n)) - 1) }

// Prefetch starts to load items[i] into the CPU cache for each i in indexes, so that a caller's hash table can overlap
// its cache misses. It changes nothing, and an index out of range is harmless.
func Prefetch[T any](items []T, indexes []uint32) { prefetch.Items(items, indexes) }
