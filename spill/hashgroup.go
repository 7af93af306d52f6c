package spill

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math/bits"

	"sluice/spill/internal/prefetch"
)

const (
	slotBytes = 8
	// initialSlots is a table size that fits in the CPU cache, and has room for sampleRecords distinct keys.
	initialSlots = 2 * sampleRecords
	// probeBatch is how many records are looked up together, so that their cache misses overlap.
	probeBatch = 128
	// maxChunkBytes bounds the space that a key's last chunk leaves unused.
	maxChunkBytes = 8 << 10
	// maxRepeats keeps a count within maxVarintBytes.
	maxRepeats = 1<<31 - 1
)

var noRepeats [probeBatch]uint32

// A slot holds a key's hash and the key's offset in the arena. An empty slot is zero.
type slot struct{ hash, key uint32 }

// A hashGrouper appends each record's value to a list for its key, so that each distinct key is stored and sorted once.
// A value equal to the one before it only increments a count: a=1 b=2 a=1 a=3 is stored as a:[1×2, 3] b:[2].
//
// The open-addressing table maps a key to its newest list, which keeps each key's values in insertion order. The table
// is only a cache: a key that is missing from it gets a second list, and the stable sort puts the two together. So the
// table is never rehashed, but is cleared when it is half full.
type hashGrouper struct {
	*appender
	all, table []slot
	known      int
	seed       maphash.Seed
}

// reset empties the table, and resizes it to at most size slots.
func (g *hashGrouper) reset(size int) {
	g.table, g.known = g.all[:min(size, len(g.all))], 0
	clear(g.table)
}

// add stores records. If repeats is not nil, repeats[i] is the number of extra copies of records[i].
func (g *hashGrouper) add(data []byte, records []Record, repeats []uint32) (taken int, need uint32) {
	var hashes [probeBatch]uint32
	for taken < len(records) && need == 0 {
		batch := records[taken:min(taken+probeBatch, len(records))]
		for i, r := range batch {
			if key := data[r.Key:r.Value]; len(key) <= 16 {
				hashes[i] = hashShort(leadingWord(key), leadingWord(key[min(8, len(key)):]))
			} else {
				hashes[i] = uint32(maphash.Bytes(g.seed, key))
			}
		}
		g.prefetchLists(batch, hashes[:len(batch)])
		n, batchRepeats := 0, noRepeats[:]
		if repeats != nil {
			batchRepeats = repeats[taken:]
		}
		n, need = g.addHashed(data, batch, hashes[:len(batch)], batchRepeats)
		taken += n
	}
	return taken, need
}

func hashShort(high, low uint64) uint32 {
	upper, lower := bits.Mul64(high^0xa0761d6478bd642f, low^0xe7037ed1a0b428db)
	return uint32((upper ^ lower) * 0x9e3779b97f4a7c15 >> 32)
}

// prefetchLists prefetches the slots, list entries and latest values that the records will probably need.
func (g *hashGrouper) prefetchLists(records []Record, hashes []uint32) {
	var room [probeBatch]uint32
	table, arena, places := g.table, g.arena, room[:len(hashes)]
	for i, hash := range hashes {
		places[i] = hash & uint32(len(table)-1)
	}
	prefetch.Items(table, places)
	for i, at := range places {
		places[i] = table[at].key
	}
	prefetch.Spans(arena, places, -entryHeaderBytes, min(int(records[0].End-records[0].Key)+listStateBytes+8, prefetchBytes))
	if g.pending.chunked {
		for i, r := range records {
			places[i] = stateAt(arena, min(places[i]+r.Value-r.Key, uint32(len(arena)-listStateBytes))).value()
		}
		prefetch.Spans(arena, places, 0, 24)
	}
}

func (g *hashGrouper) addHashed(data []byte, records []Record, hashes, repeats []uint32) (taken int, need uint32) {
	arena := g.arena
	for i, r := range records {
		key, value, hash := data[r.Key:r.Value], data[r.Value:r.End], hashes[i]
		table := g.table
		mask := uint32(len(table) - 1)
		at := hash & mask
		for ; table[at].key != 0; at = (at + 1) & mask {
			if s := table[at]; s.hash == hash {
				if stored := arena[s.key:][:headerAt(arena, s.key-entryHeaderBytes).keyLen()]; equal(stored, key) {
					break
				}
			}
		}
		if table[at].key == 0 {
			need = g.startList(&table[at], hash, key, value, repeats[i])
		} else if state := stateAt(arena, table[at].key+uint32(len(key))); state.repeats()+repeats[i] < maxRepeats &&
			equal(arena[state.value():][:state.valueLen()], value) {
			state.setRepeats(state.repeats() + repeats[i] + 1)
		} else {
			need = g.extendList(state, value, repeats[i])
		}
		if need > 0 {
			return i, need
		}
	}
	return len(records), 0
}

// equal is bytes.Equal without branches on short lengths, which are unpredictable for natural-language words.
func equal(a, b []byte) bool {
	if len(a) != len(b) {
		return false
	}
	if len(a) > 16 || cap(a) < 16 || cap(b) < 16 {
		return bytes.Equal(a, b)
	}
	a16, b16, size := (*[16]byte)(a[:16]), (*[16]byte)(b[:16]), 8*uint(len(a))
	first := (binary.LittleEndian.Uint64(a16[:]) ^ binary.LittleEndian.Uint64(b16[:])) &^ (^uint64(0) << size)
	second := (binary.LittleEndian.Uint64(a16[8:]) ^ binary.LittleEndian.Uint64(b16[8:])) & (^uint64(0) >> (128 - size))
	return first|second == 0
}

func (g *hashGrouper) startList(free *slot, hash uint32, key, value []byte, repeats uint32) (need uint32) {
	size := listEntryBytes(uint32(len(key)), uint32(len(value)))
	if !g.fits(size) {
		return size
	}
	keyStart := g.next + entryHeaderBytes
	keyEnd := keyStart + uint32(copy(g.arena[keyStart:], key))
	state := stateAt(g.arena, keyEnd)
	state.setChunk(keyEnd+listStateBytes, g.next+size)
	state.putValue(g.arena, keyEnd+listStateBytes, value, repeats)
	g.finishEntry(listEntry, size, key, value)

	*free = slot{hash, keyStart}
	g.known++
	if 2*g.known > len(g.table) {
		g.reset(len(g.all))
	}
	return 0
}

func (g *hashGrouper) extendList(state *listState, value []byte, repeats uint32) (need uint32) {
	room := uint32(len(value)) + valueOverhead
	end := state.sealValue(g.arena)
	if end+room <= state.chunkEnd() {
		state.putValue(g.arena, end, value, repeats)
		return 0
	}
	grown := min(2*(state.chunkEnd()-state.chunkStart()), maxChunkBytes, uint32(len(g.arena)/16))
	size := entryHeaderBytes + chunkLinkBytes + max(room, grown)
	if !g.fits(size) {
		return size
	}
	headerAt(g.arena, g.next).set(chunkEntry, 0, size-entryHeaderBytes, 0)
	link := g.next + entryHeaderBytes
	binary.LittleEndian.PutUint32(g.arena[link:], state.chunkStart())
	binary.LittleEndian.PutUint32(g.arena[link+4:], end)
	g.next, g.pending.chunked = g.next+size, true
	state.setChunk(link+chunkLinkBytes, g.next)
	state.putValue(g.arena, link+chunkLinkBytes, value, repeats)
	return 0
}
