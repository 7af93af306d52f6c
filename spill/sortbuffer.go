package spill

import "hash/maphash"

const (
	// sampleRecords is how many records are hash-grouped between checks of whether grouping is worthwhile.
	sampleRecords = 32 << 10
	// Hash grouping continues as long as at least one record in minHitRatio finds its key already in the table. The
	// threshold is low because the hit rate rises as the table fills.
	minHitRatio = 24
	// ungroupedRecords is how many records are added without grouping before it is tried again.
	ungroupedRecords = 31 * sampleRecords
)

// A ringBuffer is a map's circular sort buffer, like Hadoop's MapOutputBuffer. When the records added since the last
// spill reach the threshold, a goroutine sorts and writes them, while new records fill the rest of the arena:
//
//	0                                                    len(arena)
//	| new, part 2 | free |     being spilled     | new, part 1 |
//	              ^next  ^spillStart             ^pendingStart
//
// Invariants: at most one spill runs at a time; the writer waits for it instead of advancing past spillStart; and no
// entry straddles the end of the arena, so one that would starts again at offset 0.
type ringBuffer struct {
	appender
	grouper   hashGrouper
	threshold uint64
	// spill sorts and writes a set of records. Calls never overlap.
	spill func(*pendingSpill) error

	// These are positions in the stream of bytes ever written, so they keep growing when the buffer wraps around. lap
	// is the position that corresponds to offset 0 of the arena.
	lap, pendingStart uint64
	// spilling delivers the result of the running spill, which starts at position spillStart. It is nil if none runs.
	spilling   chan error
	spillStart uint64

	// grouping is set while records are hash-grouped. modeLeft is the number of records until that choice is reviewed,
	// and newKeys counts the keys stored since it was made.
	grouping          bool
	modeLeft, newKeys int
}

func newRingBuffer(m memory, config Config, spill func(*pendingSpill) error) *ringBuffer {
	b := &ringBuffer{spill: spill, threshold: uint64(config.SpillAt * float64(len(m.arena)))}
	b.appender = appender{arena: m.arena, maxKeys: len(m.pointers) / 2, partitionOf: config.Partition}
	b.grouper = hashGrouper{appender: &b.appender, all: m.slots, seed: maphash.MakeSeed()}
	b.resetPending(config.Partitions)
	return b
}

// add stores records until one is larger than the arena, and returns how many it stored. If repeats is not nil,
// repeats[i] is the number of extra copies of records[i].
func (b *ringBuffer) add(data []byte, records []Record, repeats []uint32) (int, error) {
	for done := 0; done < len(records); {
		if b.modeLeft == 0 || repeats != nil && !b.grouping {
			b.chooseMode(repeats != nil)
		}
		batch, keysBefore := records[done:min(done+b.modeLeft, len(records))], b.pending.keys
		var taken int
		var need uint32
		if b.grouping {
			taken, need = b.grouper.add(data, batch, repeats)
		} else {
			taken, need = b.addUngrouped(data, batch)
		}
		b.modeLeft -= taken
		b.newKeys += b.pending.keys - keysBefore
		done += taken
		if repeats != nil {
			repeats = repeats[taken:]
		}
		if int(need) > len(b.arena) {
			return done, nil
		}
		if need > 0 {
			if err := b.makeRoom(need); err != nil {
				return done, err
			}
		}
	}
	return len(records), nil
}

func (b *ringBuffer) chooseMode(mustGroup bool) {
	switch {
	case !b.grouping:
		// Forget the old lists. Records have been stored without grouping since, and appending to an older list would
		// put a key's values out of order.
		b.grouper.reset(initialSlots)
		b.grouping, b.modeLeft = true, sampleRecords
	case mustGroup || sampleRecords-b.newKeys >= sampleRecords/minHitRatio:
		b.modeLeft = sampleRecords
	default:
		b.grouping, b.modeLeft = false, ungroupedRecords
	}
	b.newKeys = 0
}

// makeRoom frees a contiguous range of the given size, starting a spill or waiting for one if necessary.
func (b *ringBuffer) makeRoom(need uint32) error {
	size := uint64(len(b.arena))
	at := b.lap + uint64(b.next)
	if uint64(b.next)+uint64(need) > size {
		at = b.lap + size
	}
	end := at + uint64(need)
	if end-b.pendingStart > b.threshold || b.pending.keys == b.maxKeys {
		if err := b.startSpill(); err != nil {
			return err
		}
	}
	if at == b.lap+size {
		b.endExtent()
		b.pending.extents = append(b.pending.extents, extent{})
		b.lap, b.next = at, 0
	}
	if b.pending.keys == 0 {
		b.pendingStart = at
	}

	limit := min(max(b.pendingStart+b.threshold, end), b.lap+size)
	if end > b.spillStart+size {
		if err := b.wait(); err != nil {
			return err
		}
	}
	if b.spilling != nil {
		limit = min(limit, b.spillStart+size)
	}
	b.limit = uint32(limit - b.lap)
	return nil
}

// startSpill waits for the previous spill, and then starts to spill the pending records, if there are any.
func (b *ringBuffer) startSpill() error {
	if b.pending.keys == 0 {
		return nil
	}
	if err := b.wait(); err != nil {
		return err
	}
	full, result := b.current(), make(chan error, 1)
	b.spilling, b.spillStart = result, b.pendingStart
	go func() { result <- b.spill(full) }()
	b.resetPending(len(full.partitionKeys))
	b.grouper.reset(len(b.grouper.table))
	return nil
}

// flush spills everything, and waits for that.
func (b *ringBuffer) flush() error {
	if err := b.startSpill(); err != nil {
		return err
	}
	return b.wait()
}

func (b *ringBuffer) wait() error {
	if b.spilling == nil {
		return nil
	}
	err := <-b.spilling
	b.spilling = nil
	return err
}

// current returns the pending records, ready to be written.
func (b *ringBuffer) current() *pendingSpill {
	b.endExtent()
	return b.pending
}

func (b *ringBuffer) resetPending(partitions int) {
	b.pending = &pendingSpill{extents: []extent{{start: b.next}}, partitionKeys: make([]uint32, partitions)}
	b.pendingStart, b.limit = b.lap+uint64(b.next), b.next
}

func (b *ringBuffer) endExtent() { b.pending.extents[len(b.pending.extents)-1].end = b.next }
