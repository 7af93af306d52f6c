package spill

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
)

// decodedGroups is how many groups a reader decodes at a time. Decoding in a loop of its own keeps that work off the
// merge's chain of dependent comparisons.
const decodedGroups = 32

// A runReader decodes one segment. It verifies each block's checksum before it returns any group from the block.
type runReader struct {
	// decoded[current] is the current group, and count is the number of decoded groups.
	current, count uint
	decoded        [decodedGroups]decodedGroup

	// block[at:] is still to be decoded.
	block []byte
	at    int

	segment Segment
	file    *os.File
	buf     []byte
	// consumed counts the bytes of the blocks loaded so far. Each read also fetches the next block's header.
	consumed int64
	header   [blockHeaderBytes]byte
}

// A decodedGroup is a group of the reader's block, whose key is at start. Its code is relative to the key before it.
type decodedGroup struct {
	code  offsetValueCode
	start uint32
	groupHeader
}

func (r *runReader) group() *decodedGroup { return &r.decoded[r.current%decodedGroups] }

func (r *runReader) currentKey() (key []byte, origin int32) {
	g := r.group()
	return r.block[g.start : g.start+g.keyLen], g.origin
}

// readerBytes is the size of the buffer needed to read a segment.
func readerBytes(segment Segment) int {
	if segment.data != nil {
		return 0
	}
	return segment.Widest
}

func (r *runReader) open(segment Segment, buf []byte) (err error) {
	r.segment, r.buf, r.count, r.decoded[0].origin = segment, buf, 1, int32(segment.Origin)
	if segment.data == nil {
		if r.file, err = os.Open(segment.Path); err != nil {
			return r.wrapError(err)
		}
	}
	header, err := r.read(0, blockHeaderBytes)
	if err != nil {
		return r.wrapError(err)
	}
	copy(r.header[:], header)
	return r.decodeMore(new([]byte))
}

// decodeMore replaces the decoded groups with the next ones, or with one whose code is exhausted. At the end of a block,
// it invalidates the previous groups, and uses savedKey to keep the last one's key while a new block overwrites it.
func (r *runReader) decodeMore(savedKey *[]byte) error {
	r.current = r.count - 1
	base, origin := r.currentKey()
	r.current, r.count = 0, 1
	if r.at == len(r.block) {
		if r.consumed == r.segment.Size {
			r.decoded[0].code = exhausted
			return nil
		}
		*savedKey = append((*savedKey)[:0], base...)
		base = *savedKey
		if err := r.loadBlock(); err != nil {
			return r.wrapError(err)
		}
	}
	block, at, n := r.block, r.at, uint(0)
	for ; n < decodedGroups && at < len(block); n++ {
		g := &r.decoded[n]
		g.origin = origin
		start := g.decode(block, at)
		key := block[start : start+int(g.keyLen)]
		g.code, g.start = codeAfter(base, key, g.origin, commonPrefix(base, key)), uint32(start)
		base, at, origin = key, start+int(g.size), g.origin
	}
	r.at, r.count = at, n
	return nil
}

func (r *runReader) loadBlock() error {
	length := int64(binary.LittleEndian.Uint32(r.header[:]))
	start := r.consumed + blockHeaderBytes
	if length == 0 || length+blockHeaderBytes > int64(r.segment.Widest) || start+length > r.segment.Size {
		return errCorrupt
	}
	data, err := r.read(start, length+blockHeaderBytes)
	if err != nil {
		return err
	}
	if crc32.Checksum(data[:length], castagnoli) != binary.LittleEndian.Uint32(r.header[4:]) {
		return errCorrupt
	}
	copy(r.header[:], data[length:])
	r.block, r.at, r.consumed = data[:length], 0, start+length
	return nil
}

// read returns n bytes of the segment, or as many as it has left.
func (r *runReader) read(offset, n int64) ([]byte, error) {
	n = min(n, r.segment.Size-offset)
	if r.segment.data != nil {
		return r.segment.data[offset : offset+n], nil
	}
	_, err := r.file.ReadAt(r.buf[:n], r.segment.Offset+offset)
	if errors.Is(err, io.EOF) {
		err = errCorrupt
	}
	return r.buf[:n], err
}

// wrapError returns a SegmentError if the map output is at fault, and a plain error if the cause is a local copy or
// this process's limits.
func (r *runReader) wrapError(err error) error {
	if errors.Is(err, errCorrupt) && r.file != nil {
		err = fmt.Errorf("%s: %w", r.segment.Path, err)
	}
	opened := r.file != nil || errors.Is(err, os.ErrNotExist)
	if opened && !r.segment.temporary {
		return &SegmentError{Origin: r.segment.Origin, Err: err}
	}
	return err
}
