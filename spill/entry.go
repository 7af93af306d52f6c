package spill

import "encoding/binary"

// The sort buffer's arena holds a sequence of entries. Numbers are little-endian, and sizes in bytes are in brackets.
//
//	entry = kind<<30|keyLength(4) restLength(4) partition(2) key rest
//
//	record entry  rest = value
//	list entry    rest = listState values     values are encoded as in a run's group body
//	chunk entry   rest = start(4) end(4) values   continues a full list; start and end locate its previous values
//	moved entry   a record entry whose value has gone into a list
//
// A key may have any number of entries. The sort is stable, so their values stay in order.
const (
	entryHeaderBytes = 10
	kindShift        = 30

	recordEntry = 0
	listEntry   = 1
	chunkEntry  = 2
	movedEntry  = 3

	chunkLinkBytes = 8
	listStateBytes = 20
	// valueOverhead is the most that a value's length and its count of repeats take in a chunk.
	valueOverhead = 2 * maxVarintBytes
)

type entryHeader [entryHeaderBytes]byte

func headerAt(arena []byte, entry uint32) *entryHeader { return (*entryHeader)(arena[entry:]) }

func (h *entryHeader) kind() uint32      { return binary.LittleEndian.Uint32(h[0:]) >> kindShift }
func (h *entryHeader) keyLen() uint32    { return binary.LittleEndian.Uint32(h[0:]) & (1<<kindShift - 1) }
func (h *entryHeader) restLen() uint32   { return binary.LittleEndian.Uint32(h[4:]) }
func (h *entryHeader) partition() uint16 { return binary.LittleEndian.Uint16(h[8:]) }

func (h *entryHeader) set(kind, keyLen, restLen uint32, partition int) {
	binary.LittleEndian.PutUint32(h[0:], kind<<kindShift|keyLen)
	binary.LittleEndian.PutUint32(h[4:], restLen)
	binary.LittleEndian.PutUint16(h[8:], uint16(partition))
}

// A listState locates a list's latest value and its current chunk, and counts the repeats of that value.
type listState [listStateBytes]byte

func stateAt(arena []byte, keyEnd uint32) *listState { return (*listState)(arena[keyEnd:]) }

func (s *listState) repeats() uint32    { return binary.LittleEndian.Uint32(s[0:]) }
func (s *listState) value() uint32      { return binary.LittleEndian.Uint32(s[4:]) }
func (s *listState) valueLen() uint32   { return binary.LittleEndian.Uint32(s[8:]) }
func (s *listState) chunkStart() uint32 { return binary.LittleEndian.Uint32(s[12:]) }
func (s *listState) chunkEnd() uint32   { return binary.LittleEndian.Uint32(s[16:]) }

func (s *listState) setRepeats(n uint32) { binary.LittleEndian.PutUint32(s[0:], n) }

func (s *listState) setChunk(start, end uint32) {
	binary.LittleEndian.PutUint32(s[12:], start)
	binary.LittleEndian.PutUint32(s[16:], end)
}

// putValue encodes a new latest value at arena[at:].
func (s *listState) putValue(arena []byte, at uint32, value []byte, repeats uint32) {
	start := putUvarint(arena, int(at), len(value)<<1)
	copyOver(arena[start:s.chunkEnd()], value)
	s.setRepeats(repeats)
	binary.LittleEndian.PutUint32(s[4:], uint32(start))
	binary.LittleEndian.PutUint32(s[8:], uint32(len(value)))
}

// sealValue encodes the latest value's repeats, and returns where the chunk's values now end.
func (s *listState) sealValue(arena []byte) uint32 {
	end := s.value() + s.valueLen()
	if repeats := s.repeats(); repeats > 0 {
		return uint32(putUvarint(arena, int(end), int(repeats)<<1|1))
	}
	return end
}

// An appender writes entries into the arena.
type appender struct {
	contents
	// arena and pointers are the same memory, of which limit bytes may be used.
	arena    []byte
	pointers []keyPointer
	limit    int

	partitionOf func(key, value []byte) int
	// partitionKeys holds the number of keys in each partition.
	partitionKeys []uint32
}

// contents describes the entries in the arena.
type contents struct {
	// next is where the entries end.
	next uint32
	// keys counts the record and list entries, and largest those of the largest partition.
	keys, largest int
	// chunkBytes is the size of the chunk entries.
	chunkBytes uint32
	// keyPrefix is the prefix that all the keys share, which the sort skips.
	keyPrefix []byte
}

// fits reports whether there is room for an entry, and then to sort: a pointer for each key, scratch space for the largest
// partition, and one pointer's worth of alignment.
func (a *appender) fits(size uint32) bool {
	return uint64(a.next)+uint64(size)+pointerBytes*uint64(a.keys+a.largest+3) <= uint64(a.limit)
}

// addUngrouped stores each record in an entry of its own, and returns how many fitted.
func (a *appender) addUngrouped(data []byte, records []Record, repeats []uint32) int {
	for i, r := range records {
		if !a.addKey(data[r.Key:r.End], r.Value-r.Key, repeats[i]) {
			return i
		}
	}
	return len(records)
}

// addKey stores a record in a new entry, if that fits. It is a list entry only if the record has repeats.
func (a *appender) addKey(record []byte, keyLen, repeats uint32) bool {
	key, value, start := record[:keyLen], record[keyLen:], a.next+entryHeaderBytes
	kind, size := uint32(recordEntry), entryHeaderBytes+uint32(len(record))
	if repeats > 0 {
		kind, size = listEntry, size+listStateBytes+valueOverhead
	}
	if !a.fits(size) {
		return false
	}
	copyOver(a.arena[start:], record)
	if repeats > 0 {
		a.startList(start+keyLen, a.next+size, value, repeats)
	}

	partition := 0
	if len(a.partitionKeys) > 1 {
		partition = a.partitionOf(key, value)
	}
	headerAt(a.arena, a.next).set(kind, keyLen, size-entryHeaderBytes-keyLen, partition)
	if a.keys == 0 {
		a.keyPrefix = a.arena[start : start+keyLen]
	} else if len(a.keyPrefix) > 0 {
		a.keyPrefix = a.keyPrefix[:commonPrefix(a.keyPrefix, key)]
	}
	a.partitionKeys[partition]++
	a.next, a.keys, a.largest = a.next+size, a.keys+1, max(a.largest, int(a.partitionKeys[partition]))
	return true
}

// startList fills in a list entry, from the end of its key to its own end, with a first value.
func (a *appender) startList(keyEnd, end uint32, value []byte, repeats uint32) {
	state := stateAt(a.arena, keyEnd)
	state.setChunk(keyEnd+listStateBytes, end)
	state.putValue(a.arena, keyEnd+listStateBytes, value, repeats)
}
