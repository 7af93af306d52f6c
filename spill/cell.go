package spill

import "encoding/binary"

// The arena holds cells, one after another. Numbers are little-endian.
//
//	cell  = kind<<30|keyLength(4) restLength(4) partition(2) key rest
//
// The rest of a plain cell is one value. The rest of a list cell is a listState and a first chunk
// of values, already encoded as a group's body. When a chunk is full the list goes on in a larger
// one, which is the rest of a chunk cell: where the previous chunk's values start and end (4 bytes
// each), then more values.
//
// A key may have any number of cells. The sort is stable, so their values stay in order.
const (
	cellHeaderBytes = 10
	kindShift       = 30

	plainCell = 0
	listCell  = 1
	chunkCell = 2

	chunkLinkBytes = 8
	listStateBytes = 20
	// valueOverhead is the most that a value's length and its count of repeats take in a chunk.
	valueOverhead = 2 * maxVarintBytes
)

type cellHeader [cellHeaderBytes]byte

func headerAt(arena []byte, cell uint32) *cellHeader { return (*cellHeader)(arena[cell:]) }

func (h *cellHeader) kind() uint32      { return binary.LittleEndian.Uint32(h[0:]) >> kindShift }
func (h *cellHeader) keyLen() uint32    { return binary.LittleEndian.Uint32(h[0:]) & (1<<kindShift - 1) }
func (h *cellHeader) restLen() uint32   { return binary.LittleEndian.Uint32(h[4:]) }
func (h *cellHeader) partition() uint16 { return binary.LittleEndian.Uint16(h[8:]) }

func (h *cellHeader) set(kind, keyLen, restLen uint32, partition int) {
	binary.LittleEndian.PutUint32(h[0:], kind<<kindShift|keyLen)
	binary.LittleEndian.PutUint32(h[4:], restLen)
	binary.LittleEndian.PutUint16(h[8:], uint16(partition))
}

// A listState says where a list's latest value is, how often that has been repeated since, and
// where the current chunk starts and ends.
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
func (s *listState) putValue(arena []byte, at uint32, value []byte) {
	start := putUvarint(arena, int(at), len(value)<<1)
	copy(arena[start:], value)
	s.setRepeats(0)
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

// listCellBytes is the size of the list cell that a record would start.
func listCellBytes(keyLen, valueLen uint32) uint32 {
	return cellHeaderBytes + keyLen + listStateBytes + valueLen + valueOverhead
}
