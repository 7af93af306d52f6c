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
	// cachedKeys is the number of keys up to which their lists stay in the CPU cache without prefetching.
	cachedKeys = 1 << 10
	// maxChunkBytes bounds the space that a key's last chunk leaves unused.
	maxChunkBytes = 8 << 10
	// spareListBytes is the longest third value that a new list leaves room for.
	spareListBytes = 32
	// maxRepeats keeps a count within maxVarintBytes.
	maxRepeats = 1<<31 - 1
)

// A slot holds a key's hash and the key's offset in the arena. An empty slot is zero.
type slot struct{ hash, key uint32 }

// A hashGrouper appends each record's value to a list for its key, so that each distinct key is stored and sorted once.
// A value equal to the one before it only increments a count: a=1 b=2 a=1 a=3 is stored as a:[1×2, 3] b=2.
// A key gets its list only when it occurs again, so rare keys take no more room than without grouping.
//
// The open-addressing table maps a key to its newest entry, which keeps each key's values in insertion order. The table
// is only a cache: a key that is missing from it gets a second entry, and the stable sort puts the two together. So the
// table is never rehashed, but is cleared when it is half full.
type hashGrouper struct {
	*appender
	all, table []slot
	known      int
	seed       maphash.Seed
	// hashes holds each record's hash, and guesses the probable offset of its listState. Prefetching looks past the last.
	hashes, guesses [batchLimit + 2*prefetch.Ahead]uint32
}

// reset empties the table, and resizes it to at most size slots.
func (g *hashGrouper) reset(size int) {
	g.table, g.known = g.all[:min(size, len(g.all))], 0
	clear(g.table)
}

// add stores up to batchLimit records, and returns how many fitted. repeats[i] is the number of extra copies of records[i].
func (g *hashGrouper) add(data []byte, records []Record, repeats []uint32) int {
	for i, r := range records {
		if size := uint(r.Value - r.Key); size <= 16 && int(r.Key)+16 <= cap(data) {
			text := (*[16]byte)(data[r.Key : r.Key+16])
			g.hashes[i] = hashShort(firstBytes(binary.LittleEndian.Uint64(text[:]), binary.LittleEndian.Uint64(text[8:]), size))
		} else if size <= 16 {
			g.hashes[i] = hashStart(data[r.Key:r.Value])
		} else {
			g.hashes[i] = uint32(maphash.Bytes(g.seed, data[r.Key:r.Value]))
		}
	}
	scattered := g.known > cachedKeys
	for i := -2 * prefetch.Ahead; scattered && i < 0; i++ {
		g.prefetchAfter(i, records)
	}
	for i, r := range records {
		if scattered {
			g.prefetchAfter(i, records)
		}
		if !g.addHashed(data[r.Key:r.End], r.Value-r.Key, g.hashes[i], repeats[i]) {
			return i
		}
	}
	return len(records)
}

// hashStart hashes the first 16 bytes of a key.
func hashStart(key []byte) uint32 {
	var start [16]byte
	copy(start[:], key)
	return hashShort(binary.LittleEndian.Uint64(start[:]), binary.LittleEndian.Uint64(start[8:]))
}

func hashShort(high, low uint64) uint32 {
	upper, lower := bits.Mul64(high^0xa0761d6478bd642f, low^0xe7037ed1a0b428db)
	return uint32((upper ^ lower) * 0x9e3779b97f4a7c15 >> 32)
}

// prefetchAfter runs a pipeline ahead of records[i]. Each stage reads what the one before it prefetched: first a record's
// slot, then its key's entry, and then the end of that list.
func (g *hashGrouper) prefetchAfter(i int, records []Record) {
	const toSlot, toEntry, toValue = 2 * prefetch.Ahead, prefetch.Ahead, prefetch.Ahead / 2
	mask := uint32(len(g.table) - 1)
	prefetch.Item(g.table, g.hashes[i+toSlot]&mask)
	if at := i + toEntry; uint(at) < uint(len(records)) {
		hash, r := g.hashes[at], records[at]
		first, second, key := g.table[hash&mask], g.table[(hash+1)&mask], uint32(entryHeaderBytes)
		if second.hash == hash {
			key = second.key
		}
		if first.hash == hash {
			key = first.key
		}
		g.guesses[at] = key + r.Value - r.Key
		prefetch.Span(g.arena, key-entryHeaderBytes, min(entryHeaderBytes+r.Value-r.Key+listStateBytes+8, prefetchBytes))
	}
	if at := i + toValue; at >= 0 && g.chunkBytes > 0 {
		prefetch.Span(g.arena, stateAt(g.arena, min(g.guesses[at], uint32(len(g.arena)-listStateBytes))).value(), 24)
	}
}

// addHashed stores one record, if it fits.
func (g *hashGrouper) addHashed(record []byte, keyLen, hash, repeats uint32) bool {
	arena, key, value := g.arena, record[:keyLen], record[keyLen:]
	mask := uint32(len(g.table) - 1)
	s := &g.table[hash&mask]
	for at := hash + 1; s.key != 0; s, at = &g.table[at&mask], at+1 {
		if s.hash != hash {
			continue
		}
		header := headerAt(arena, s.key-entryHeaderBytes)
		if !equal(arena[s.key:][:header.keyLen()], key) {
			continue
		}
		if header.kind() == recordEntry && !g.makeList(s, header, uint32(len(value))) {
			return false
		}
		state := stateAt(arena, s.key+keyLen)
		if state.repeats()+repeats < maxRepeats && equal(arena[state.value():][:state.valueLen()], value) {
			state.setRepeats(state.repeats() + repeats + 1)
			return true
		}
		end := state.sealValue(arena)
		if room := uint32(len(value)) + valueOverhead; end+room > state.chunkEnd() {
			if !g.addChunk(state, end, room) {
				return false
			}
			end = state.chunkStart()
		}
		state.putValue(arena, end, value, repeats)
		return true
	}

	start := g.next + entryHeaderBytes
	if !g.addKey(record, keyLen, repeats) {
		return false
	}
	*s = slot{hash, start}
	g.known++
	if 2*g.known > len(g.table) {
		g.reset(len(g.all))
	}
	return true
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

// makeList moves a slot's record entry into a new list entry, if that fits. The list has room for another value of the
// given size, and for a third if they are short.
func (g *hashGrouper) makeList(s *slot, old *entryHeader, valueLen uint32) bool {
	keyLen, record := old.keyLen(), g.arena[s.key:][:old.keyLen()+old.restLen()]
	size := entryHeaderBytes + uint32(len(record)) + listStateBytes + 2*valueOverhead + valueLen + min(valueLen, spareListBytes)
	if !g.fits(size) {
		return false
	}
	headerAt(g.arena, g.next).set(listEntry, keyLen, size-entryHeaderBytes-keyLen, int(old.partition()))
	old.set(movedEntry, keyLen, old.restLen(), 0)
	s.key = g.next + entryHeaderBytes
	copyOver(g.arena[s.key:], record[:keyLen])
	g.next += size
	g.startList(s.key+keyLen, g.next, record[keyLen:], 0)
	return true
}

// addChunk continues a list, whose values stop at end, in a new chunk of at least room bytes, if that fits.
func (g *hashGrouper) addChunk(state *listState, end, room uint32) bool {
	grown := min(2*(state.chunkEnd()-state.chunkStart()), maxChunkBytes, uint32(len(g.arena)/16))
	size := entryHeaderBytes + chunkLinkBytes + max(room, grown)
	if !g.fits(size) {
		return false
	}
	headerAt(g.arena, g.next).set(chunkEntry, 0, size-entryHeaderBytes, 0)
	link := g.next + entryHeaderBytes
	binary.LittleEndian.PutUint32(g.arena[link:], state.chunkStart())
	binary.LittleEndian.PutUint32(g.arena[link+4:], end)
	g.next, g.chunkBytes = g.next+size, g.chunkBytes+size
	state.setChunk(link+chunkLinkBytes, g.next)
	return true
}
