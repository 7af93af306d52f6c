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

// NewTable makes a Table that holds about memory bytes, and twice that while it grows.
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

// probeOf packs a key. If capacity allows, it reads 16 bytes and masks the excess.
func probeOf(key []byte) probe {
	if len(key) > inlineKey {
		return probe{xxh3.Hash(key), longKey}
	}
	var padded *[16]byte
	if cap(key) >= 16 {
		padded = (*[16]byte)(key[:16])
	} else {
		padded = new([16]byte)
		copy(padded[:], key)
	}
	size := 8 * uint(len(key))
	return probe{
		binary.LittleEndian.Uint64(padded[:]) &^ (^uint64(0) << size),
		binary.LittleEndian.Uint64(padded[8:])&(^uint64(0)>>(128-size))<<8 | uint64(len(key)+1),
	}
}

// hash returns the probe's hash. It is always even, so that a key's first two slots share a cache line.
func (p probe) hash() uint64 {
	upper, lower := bits.Mul64(p.first^0xa0761d6478bd642f, p.second^0xe7037ed1a0b428db)
	return (upper ^ lower) * 0x9e3779b97f4a7c15 >> 32 &^ 1
}

// reserve makes room for n more keys.
func (t *Table) reserve(n int) {
	size := t.sizeFor(n)
	if size == len(t.entries) {
		return
	}
	old, mask := t.entries, uint64(size-1)
	t.entries = make([]entry, size)
	// Write to each page first: a fresh page that is read and then written faults twice, and stalls every core. clear
	// would do that too, but cannot be preempted, and so would block the garbage collector.
	for i := 0; i < size; i += pageBytes / entryBytes {
		t.entries[i].state = 0
	}
	for _, e := range old {
		if e.second != 0 {
			at := e.hash() & mask
			for t.entries[at].second != 0 {
				at = (at + 1) & mask
			}
			t.entries[at] = e
		}
	}
}

func (t *Table) sizeFor(n int) int {
	size := max(len(t.entries), firstEntries)
	// Stay half empty while the budget allows, for short probes. After that, fill to three quarters before flushing.
	for 4*(t.count+n) > 3*size || 2*(t.count+n) > size && 4*size*entryBytes <= t.budget-len(t.long) {
		size *= 2
	}
	return size
}

// bytesFor returns the memory that the table would use with room for n more keys.
func (t *Table) bytesFor(n int) int { return entryBytes*t.sizeFor(n) + len(t.long) }

// find returns a key's entry, and adds one if there is none. The caller must have reserved room.
func (t *Table) find(p probe, hash uint64, key []byte) *entry {
	mask := uint64(len(t.entries) - 1)
	for at := hash & mask; ; at = (at + 1) & mask {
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

// all yields each key, valid during the call, and its state.
func (t *Table) all(yield func([]byte, uint64) bool) {
	var inline [16]byte
	for _, e := range t.entries {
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
		if !yield(key, e.state) {
			return
		}
	}
}

func (t *Table) reset() {
	if t.count > 0 {
		clear(t.entries)
	}
	t.count, t.long = 0, t.long[:0]
}
