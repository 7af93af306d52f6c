package spill

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
)

// A runReader decodes one segment. It verifies each block's checksum before it returns any group from the block.
type runReader struct {
	group
	// touched keeps the compiler from removing the load that prefetches the next group.
	touched byte

	block []byte
	at    int

	segment Segment
	file    *os.File
	buf     []byte
	// consumed counts the bytes of the blocks loaded so far. Each read also fetches the next block's header.
	consumed int64
	header   [blockHeaderBytes]byte
}

// readerBytes is the size of the buffer needed to read a segment.
func readerBytes(segment Segment) int {
	if segment.data != nil {
		return 0
	}
	return segment.Widest
}

func (r *runReader) open(segment Segment, buf []byte) (err error) {
	r.segment, r.buf, r.origin = segment, buf, segment.Origin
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
	_, err = r.next(new([]byte))
	return err
}

// next advances to the next group, and returns its code relative to the previous key. It invalidates the previous
// group, and uses savedKey to keep that group's key while a new block overwrites it.
func (r *runReader) next(savedKey *[]byte) (offsetValueCode, error) {
	base := r.key()
	if r.at == len(r.block) {
		if r.consumed == r.segment.Size {
			return exhausted, nil
		}
		*savedKey = append((*savedKey)[:0], base...)
		base = *savedKey
		if err := r.loadBlock(); err != nil {
			return 0, r.wrapError(err)
		}
	}
	r.at = r.decode(r.block, r.at)
	r.touched += r.block[min(r.at+32, len(r.block)-1)]
	return codeAfter(base, &r.group, commonPrefix(base, r.key())), nil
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
