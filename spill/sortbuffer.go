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
	// minLimit has room for a record that has repeats, which cannot be given a run of its own.
	minLimit = 512
)

// A sortBuffer collects a map's records until they are spilled, like Hadoop's MapOutputBuffer. Entries and their sort
// pointers share the arena, so that short and long records can both fill it:
//
//	0                                                          limit
//	| entries | a pointer for each key | the sort's scratch | free |
//	          ^next
type sortBuffer struct {
	appender
	grouper hashGrouper

	// grouping is set while records are hash-grouped. modeLeft is the number of records until that choice is reviewed,
	// and newKeys counts the keys stored since it was made.
	grouping          bool
	modeLeft, newKeys int
}

func newSortBuffer(m memory, config Config) *sortBuffer {
	b := &sortBuffer{appender: appender{
		pointers: m.pointers, arena: m.arena(), partitionOf: config.Partition, partitionKeys: make([]uint32, config.Partitions),
	}}
	b.limit = max(int(config.SpillAt*float64(len(b.arena))), minLimit)
	b.grouper = hashGrouper{appender: &b.appender, all: m.slots, seed: maphash.MakeSeed()}
	return b
}

// add stores records until the buffer is full, and returns how many it stored. If repeats is not nil, repeats[i] is the
// number of extra copies of records[i].
func (b *sortBuffer) add(data []byte, records []Record, repeats []uint32) (done int) {
	for done < len(records) {
		if b.modeLeft == 0 {
			b.chooseMode()
		}
		batch, batchRepeats := records[done:min(done+min(b.modeLeft, batchLimit), len(records))], noRepeats[:]
		if repeats != nil {
			batchRepeats = repeats[done:]
		}
		add, keysBefore := b.addUngrouped, b.keys
		if b.grouping {
			add = b.grouper.add
		}
		taken := add(data, batch, batchRepeats[:len(batch)])
		b.modeLeft -= taken
		b.newKeys += b.keys - keysBefore
		done += taken
		if taken < len(batch) {
			break
		}
	}
	return done
}

var noRepeats [batchLimit]uint32

func (b *sortBuffer) chooseMode() {
	switch {
	case !b.grouping:
		// Forget the old lists. Records have been stored without grouping since, and appending to an older list would
		// put a key's values out of order.
		b.grouper.reset(initialSlots)
		b.grouping, b.modeLeft = true, sampleRecords
	case sampleRecords-b.newKeys >= sampleRecords/minHitRatio:
		b.modeLeft = sampleRecords
	default:
		b.grouping, b.modeLeft = false, ungroupedRecords
	}
	b.newKeys = 0
}

// reset empties the buffer.
func (b *sortBuffer) reset() {
	b.contents = contents{}
	clear(b.partitionKeys)
	b.grouper.reset(len(b.grouper.table))
}
