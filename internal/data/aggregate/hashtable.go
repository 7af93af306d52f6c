package aggregate

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/zeebo/xxh3"
)

const (
	entryBytes   = 32
	pageBytes    = 4 << 10
	firstEntries = 1 << 8
	// growth is large, so that a table and the one that it replaces take little more than the new one alone.
	growth = 4
	// A table of up to cachedEntries is in the CPU's cache, and needs no prefetching or huge pages.
	cachedEntries = 16 << 10
	maxEntries    = 1 << 30
	// inlineKey is the longest key that fits, with its length, in an entry's two words.
	inlineKey = 15
	// longKey is stored in place of the length for a key longer than inlineKey.
	longKey = 0xff
)

// A Table is an open-addressing hash table from keys to aggregation states. A short key is stored inline in its entry,
// so a lookup costs one cache miss.
type Table struct {
	budget  int
	entries []entry
	count   int
	// long holds the keys that are not inline, each preceded by its length.
	long []byte
}

// NewTable makes a Table that holds about memory bytes, and a third more while it grows.
func NewTable(memory int64) *Table { return &Table{budget: int(memory)} }

// A probe is a key packed into two words. For an inline key, the low byte of second is the length plus one. For a long
// key that byte is longKey, and first is the key's hash.
type probe struct{ first, second uint64 }

// An entry is empty while its second word is zero.
type entry struct {
	probe
	state  uint64
	longAt uint64
}

// probeOf packs a key.
func probeOf(key []byte) probe {
	if len(key) > inlineKey {
		return probe{xxh3.Hash(key), longKey}
	}
	var padded [16]byte
	copy(padded[:], key)
	return inlineProbe(&padded, uint(len(key)))
}

// inlineProbe packs the key that is the first size bytes of text.
func inlineProbe(text *[16]byte, size uint) probe {
	mask := &keyMasks[size&inlineKey]
	return probe{binary.LittleEndian.Uint64(text[:]) & mask.first, binary.LittleEndian.Uint64(text[8:])<<8&mask.second | uint64(size+1)}
}

var keyMasks = func() (masks [inlineKey + 1]probe) {
	for size := range masks {
		masks[size] = probe{^(^uint64(0) << (8 * size)), ^uint64(0) >> (128 - 8*size) << 8}
	}
	return masks
}()

// slot returns the probe's first place in a table of some size. It is even, so that a key's first two places share a cache
// line.
func (p probe) slot(size int) uint32 {
	upper, lower := bits.Mul64(p.first^0xa0761d6478bd642f, p.second^0xe7037ed1a0b428db)
	return uint32((upper^lower)*0x9e3779b97f4a7c15>>32*uint64(size)>>32) &^ 1
}

// reserve makes room for n more keys, and reports false if that would exceed the budget. An empty table always has room.
// held is the memory that the keys' states use.
func (t *Table) reserve(n, held int) bool {
	size, need, others := len(t.entries), t.count+n, len(t.long)+held
	// Stay a quarter full while that is in the cache, and then half full, for short probes. At the largest size that the budget
	// allows, with what lies outside the entries, fill to three quarters.
	if 2*need > size || 4*need > size && size < cachedEntries {
		// An eighth of the budget is always left for later keys that are long.
		largest := min(t.budget/8*7/(entryBytes+others/max(t.count, 1)), maxEntries) &^ 1
		grown := max(firstEntries, growth*size)
		if size >= cachedEntries { // Choose sizes that lead up to the largest.
			grown = largest
			for grown/growth >= 2*size {
				grown = grown / growth &^ 1
			}
		}
		if size == 0 || grown >= 2*size && grown <= largest {
			t.rehash(grown)
		}
	}
	return t.count == 0 || 4*need <= 3*len(t.entries) && entryBytes*len(t.entries)+others <= t.budget
}

func (t *Table) rehash(size int) {
	old := t.entries
	t.entries = make([]entry, size)
	if size > cachedEntries {
		preferHugePages(t.entries)
	}
	// Write to each page first: a fresh page that is read and then written faults twice, and stalls every core. clear
	// would do that too, but cannot be preempted, and so would block the garbage collector.
	for i := 0; i < size; i += pageBytes / entryBytes {
		t.entries[i].state = 0
	}
	for _, e := range old {
		if e.second != 0 {
			at := e.slot(size)
			for t.entries[at].second != 0 {
				at = t.after(at)
			}
			t.entries[at] = e
		}
	}
}

func (t *Table) after(slot uint32) uint32 {
	if int(slot)+1 == len(t.entries) {
		return 0
	}
	return slot + 1
}

// find returns a key's entry, and adds one if there is none. The caller must have reserved room.
func (t *Table) find(p probe, slot uint32, key []byte) *entry {
	for at := slot; ; at = t.after(at) {
		e := &t.entries[at]
		if e.probe == p && (p.second != longKey || bytes.Equal(t.longKeyAt(e.longAt), key)) {
			return e
		}
		if e.second == 0 {
			t.count++
			e.probe = p
			if p.second == longKey {
				e.longAt = uint64(len(t.long))
				t.long = append(binary.LittleEndian.AppendUint32(t.long, uint32(len(key))), key...)
			}
			return e
		}
	}
}

func (t *Table) longKeyAt(at uint64) []byte {
	return t.long[at+4:][:binary.LittleEndian.Uint32(t.long[at:])]
}

// drain empties the table, and yields each key, valid during the call, and its state.
func (t *Table) drain(yield func([]byte, uint64) bool) {
	var inline [16]byte
	for i, e := range t.entries {
		var key []byte
		switch e.second {
		case 0:
			continue
		case longKey:
			key = t.longKeyAt(e.longAt)
		default:
			binary.LittleEndian.PutUint64(inline[:], e.first)
			binary.LittleEndian.PutUint64(inline[8:], e.second>>8)
			key = inline[:e.second&0xff-1]
		}
		t.entries[i] = entry{}
		if !yield(key, e.state) {
			return
		}
	}
	t.count, t.long = 0, t.long[:0]
}

func (t *Table) reset() {
	if t.count > 0 {
		clear(t.entries)
	}
	t.count, t.long = 0, t.long[:0]
}
