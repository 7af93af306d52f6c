package spill

import "encoding/binary"

// The sort buffer's arena holds a sequence of entries. Numbers are little-endian, and sizes in bytes are in brackets.
//
//	entry = kind<<30|keyLength(4) restLength(4) partition(2) key rest
//
//	record entry  rest = value
//	list entry    rest = listState values     values are encoded as in a run's group body
//	chunk entry   rest = start(4) end(4) values   continues a full list; start and end locate its previous values
//
// A key may have any number of entries. The sort is stable, so their values stay in order.
const (
	entryHeaderBytes = 10
	kindShift        = 30

	recordEntry = 0
	listEntry   = 1
	chunkEntry  = 2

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
	copy(arena[start:], value)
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

// listEntryBytes is the size of a new list entry that holds one value.
func listEntryBytes(keyLen, valueLen uint32) uint32 {
	return entryHeaderBytes + keyLen + listStateBytes + valueLen + valueOverhead
}

// An appender writes entries into the arena. Its add methods return how many records they stored and, if that is not
// all of them, the size of the entry that did not fit.
type appender struct {
	arena []byte
	// The free space runs from next to limit. The ringBuffer sets both.
	next, limit uint32
	maxKeys     int
	partitionOf func(key, value []byte) int
	pending     *pendingSpill
}

func (a *appender) fits(size uint32) bool {
	return size <= a.limit-a.next && a.pending.keys < a.maxKeys
}

// addUngrouped stores each record in an entry of its own.
func (a *appender) addUngrouped(data []byte, records []Record) (taken int, need uint32) {
	for i, r := range records {
		size := entryHeaderBytes + r.End - r.Key
		if !a.fits(size) {
			return i, size
		}
		copy(a.arena[a.next+entryHeaderBytes:], data[r.Key:r.End])
		a.finishEntry(recordEntry, size, data[r.Key:r.Value], data[r.Value:r.End])
	}
	return len(records), 0
}

// finishEntry writes the header of the entry at next, whose key has been copied in, and advances past it.
func (a *appender) finishEntry(kind, size uint32, key, value []byte) {
	partition, keyLen := 0, uint32(len(key))
	if len(a.pending.partitionKeys) > 1 {
		partition = a.partitionOf(key, value)
	}
	headerAt(a.arena, a.next).set(kind, keyLen, size-entryHeaderBytes-keyLen, partition)

	pending := a.pending
	if pending.keys == 0 {
		pending.keyPrefix = a.arena[a.next+entryHeaderBytes:][:keyLen]
	} else if len(pending.keyPrefix) > 0 {
		pending.keyPrefix = pending.keyPrefix[:commonPrefix(pending.keyPrefix, key)]
	}
	pending.keys++
	pending.bytes += int(size - entryHeaderBytes)
	pending.partitionKeys[partition]++
	a.next += size
}
