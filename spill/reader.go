package spill

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
)

// A runReader decodes one segment, a block at a time. No group is seen before its block has
// passed its checksum.
type runReader struct {
	group
	// touched keeps the loads that warm the cache from being optimised away.
	touched byte

	block []byte
	at    int

	segment Segment
	file    *os.File
	buf     []byte
	// consumed counts the bytes of the blocks loaded. Each read takes the next header as well.
	consumed int64
	header   [blockHeaderBytes]byte
}

// readerBytes is the buffer that reading a segment needs.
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
			return r.blame(err)
		}
	}
	header, err := r.read(0, blockHeaderBytes)
	if err != nil {
		return r.blame(err)
	}
	copy(r.header[:], header)
	_, err = r.next(new([]byte))
	return err
}

// next moves to the next group, and returns its code with the previous key for a base. The
// previous group is then no longer valid. Its key waits in aside while a block is read over it.
func (r *runReader) next(aside *[]byte) (code, error) {
	base := r.key()
	if r.at == len(r.block) {
		if r.consumed == r.segment.Size {
			return exhausted, nil
		}
		*aside = append((*aside)[:0], base...)
		base = *aside
		if err := r.loadBlock(); err != nil {
			return 0, r.blame(err)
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

// blame tells a fault of a map's output from one of a copy, or of this process.
func (r *runReader) blame(err error) error {
	if errors.Is(err, errCorrupt) && r.file != nil {
		err = fmt.Errorf("%s: %w", r.segment.Path, err)
	}
	opened := r.file != nil || errors.Is(err, os.ErrNotExist)
	if opened && !r.segment.temporary {
		return &SegmentError{Origin: r.segment.Origin, Err: err}
	}
	return err
}

func (r *runReader) close() error {
	if r.file == nil {
		return nil
	}
	return r.file.Close()
}
