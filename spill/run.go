package spill

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"io"
)

// A run is sorted records on their way to or from a disk, as a segment for each partition:
//
//	segment = block*
//	block   = length crc group+      length and CRC-32C of the groups, 4 bytes each, little-endian
//	group   = keyLength head [origin] key body                       numbers are unsigned varints
//	head    = bodyLength<<2 | bareBody | hasOrigin
//	body    = value                                                  if bareBody
//	        | (valueLength<<1 value [repeats<<1|1])+                 otherwise
//
// A key with many values takes several groups in a row, so no key need fit in memory. A run that
// was merged from several maps names each group's origin, because once maps 1 and 5 are merged,
// the values of map 3 must still go between theirs.
const (
	hasOrigin = 1
	bareBody  = 2

	blockHeaderBytes = 8
	// blockBytes keeps a wide merge small in memory, and is still cheap to read with one call.
	// Only a single large record makes a block wider.
	blockBytes = 64 << 10
	// flushBytes is still in the processor's cache when the kernel copies it.
	flushBytes = 256 << 10

	maxVarintBytes      = 5
	maxGroupHeaderBytes = 3 * maxVarintBytes

	// noOrigin marks a group that takes its segment's origin, and a segment that has none.
	noOrigin = -1
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A group is some values of one key. Its slices point into a block.
type group struct {
	// data is the key and then the body.
	data   []byte
	keyLen int
	bare   bool
	origin int
}

func (g *group) key() []byte { return g.data[:g.keyLen] }

// decode reads the group at block[at:], and returns the offset after it. It leaves the origin as
// it is if the group names none.
func (g *group) decode(block []byte, at int) int {
	keyLen, at := uvarint(block, at)
	head, at := uvarint(block, at)
	if head&hasOrigin != 0 {
		g.origin, at = uvarint(block, at)
	}
	end := at + keyLen + head>>2
	g.data, g.keyLen, g.bare = block[at:end], keyLen, head&bareBody != 0
	return end
}

// A runWriter encodes groups. Each Write to its destination is whole blocks. The first error
// sticks, and finish returns it.
type runWriter struct {
	ctx context.Context
	dst io.Writer
	err error

	buf []byte
	// block is where the open block starts in buf, and used where it ends so far.
	block, used int
	// segment is the one being written, and segments those before it.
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
	binary.LittleEndian.PutUint32(block, uint32(len(block)-blockHeaderBytes))
	binary.LittleEndian.PutUint32(block[4:], crc32.Checksum(block[blockHeaderBytes:], castagnoli))
	w.segment.Size += int64(len(block))
	w.segment.Widest = max(w.segment.Widest, len(block))
	w.segment.Checksum = crc32.Update(w.segment.Checksum, castagnoli, block)
	w.block, w.used = w.used, w.used+blockHeaderBytes
	if w.block > flushBytes-blockBytes/2 {
		w.flush()
	}
}

// flush writes the ended blocks. The open one must be empty.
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
