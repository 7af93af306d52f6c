package spill

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"io"
)

// A run is a file of sorted records: a spill, a map output or the result of a merge. It has a segment per partition.
//
//	segment = block*
//	block   = length crc group+      length and CRC-32C of the groups, 4 bytes each, little-endian
//	group   = keyLength head [origin] key body                       numbers are unsigned varints
//	head    = bodyLength<<2 | bareBody | hasOrigin
//	body    = value                                                  if bareBody
//	        | (valueLength<<1 value [repeats<<1|1])+                 otherwise
//
// The records a=x a=x a=x a=y b=z make the groups 1,20,"a",2,"x",5,2,"y" and 1,6,"b","z". No group spans blocks, so a
// block can be checked and decoded alone. A key with many values takes several groups, so its values need not fit in
// memory. A run merged from several maps records each group's origin (the map's number), because after maps 1 and 5 are
// merged, the values of map 3 must still go between theirs.
const (
	hasOrigin = 1
	bareBody  = 2

	blockHeaderBytes = 8
	// blockBytes keeps the memory of a wide merge small, while reads stay efficient. Only one large record exceeds it.
	blockBytes = 64 << 10
	// flushBytes is how much output is buffered: little enough to be still in the CPU cache when the kernel copies it.
	flushBytes = 256 << 10

	maxVarintBytes      = 5
	maxGroupHeaderBytes = 3 * maxVarintBytes

	// noOrigin is used where the origin (the map's number) is stored at the other level: in a group that takes its
	// segment's origin, and in a segment whose groups each have their own.
	noOrigin = -1
)

// A group is a key and some of its values. Its data points into a block.
type group struct {
	// data is the key and then the body.
	data []byte
	groupHeader
}

type groupHeader struct {
	keyLen, size uint32
	origin       int32
	bare         bool
	// repeatsKey is set by a merge, if the group before has the same key.
	repeatsKey bool
}

// decode reads the header of the group at block[at:], and returns the offset of its key. If the group has no origin,
// h.origin is kept.
func (h *groupHeader) decode(block []byte, at int) int {
	keyLen, at := uvarint(block, at)
	head, at := uvarint(block, at)
	if head&hasOrigin != 0 {
		var origin int
		origin, at = uvarint(block, at)
		h.origin = int32(origin)
	}
	h.keyLen, h.size, h.bare = uint32(keyLen), uint32(keyLen+head>>2), head&bareBody != 0
	return at
}

// A runWriter encodes groups, and writes only whole blocks to dst. After an error it writes nothing more, and finish
// returns that error.
type runWriter struct {
	ctx context.Context
	dst io.Writer
	err error

	buf []byte
	// The open block is buf[block:used].
	block, used int
	// segment is being written, and segments are the finished ones.
	segment  Segment
	segments []Segment
}

func newRunWriter(ctx context.Context, dst io.Writer) *runWriter {
	return &runWriter{ctx: ctx, dst: dst, buf: make([]byte, 4<<10), used: blockHeaderBytes}
}

// add starts a group, and returns the space that the caller must fill with its key and body.
func (w *runWriter) add(keyLen, bodyLen, flags, origin int) []byte {
	size := keyLen + bodyLen
	if end := w.used + maxGroupHeaderBytes + size; end > w.block+blockBytes || end > len(w.buf) {
		w.makeRoom(maxGroupHeaderBytes + size)
	}
	at := putUvarint(w.buf, w.used, keyLen)
	if origin == noOrigin {
		at = putUvarint(w.buf, at, bodyLen<<2|flags)
	} else {
		at = putUvarint(w.buf, putUvarint(w.buf, at, bodyLen<<2|flags|hasOrigin), origin)
	}
	w.used = at + size
	return w.buf[at:w.used]
}

// addWhole adds a group whose key and body are data.
func (w *runWriter) addWhole(data []byte, keyLen, flags, origin int) {
	w.add(keyLen, len(data)-keyLen, flags, origin)
	copyOver(w.buf[w.used-len(data):], data)
}

func (w *runWriter) makeRoom(size int) {
	if w.used+size > w.block+blockBytes {
		w.endBlock()
	}
	if need := w.used + size; need > len(w.buf) {
		grown := make([]byte, max(need, min(4*len(w.buf), flushBytes+blockBytes)))
		copy(grown, w.buf[:min(w.used, len(w.buf))])
		w.buf = grown
	}
}

func (w *runWriter) endBlock() {
	if w.used == w.block+blockHeaderBytes {
		return
	}
	block := w.buf[w.block:w.used]
	header, groups := block[:blockHeaderBytes], block[blockHeaderBytes:]
	checksum := crc32.Checksum(groups, castagnoli)
	binary.LittleEndian.PutUint32(header, uint32(len(groups)))
	binary.LittleEndian.PutUint32(header[4:], checksum)
	w.segment.Size += int64(len(block))
	w.segment.Widest = max(w.segment.Widest, len(block))
	w.segment.Checksum = joinChecksums(crc32.Update(w.segment.Checksum, castagnoli, header), checksum, len(groups))
	w.block, w.used = w.used, w.used+blockHeaderBytes
	if w.block > flushBytes-blockBytes/2 {
		w.flush()
	}
}

// flush writes the finished blocks. The open block must be empty.
func (w *runWriter) flush() {
	if w.err == nil {
		w.err = context.Cause(w.ctx)
	}
	if w.err == nil && w.block > 0 {
		_, w.err = w.dst.Write(w.buf[:w.block])
	}
	w.block, w.used = 0, blockHeaderBytes
}

// endSegment ends a partition, even an empty one.
func (w *runWriter) endSegment() {
	w.endBlock()
	w.segments = append(w.segments, w.segment)
	w.segment = Segment{Offset: w.segment.Offset + w.segment.Size}
}

func (w *runWriter) finish() error {
	w.flush()
	return w.err
}
