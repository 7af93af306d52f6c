package codec

import (
	"bufio"
	"errors"
	"io"
)

// Zstandard and LZ4 files are series of frames. Their libraries read past the end of a frame, so each is given exactly one
// frame, and Reader decides what to do with the bytes that follow.
const (
	zstdMagic      = "\x28\xb5\x2f\xfd"
	lz4FrameMagic  = "\x04\x22\x4d\x18"
	lz4LegacyMagic = "\x02\x21\x4c\x18"
	// skippableHeaderBytes covers a skippable frame's magic number and length.
	skippableHeaderBytes = 8
)

func isSkippableFrame(head []byte) bool {
	return len(head) >= skippableHeaderBytes && head[0]&0xf0 == 0x50 && string(head[1:4]) == "\x2a\x4d\x18"
}

// peek returns the next n bytes, or io.ErrUnexpectedEOF.
func peek(stored *bufio.Reader, n int) ([]byte, error) {
	data, err := stored.Peek(n)
	return data, notEOF(err)
}

func notEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// A frame reads one frame's stored bytes, and returns io.EOF at its end.
type frame struct {
	stored *bufio.Reader
	// left is the number of bytes left in the current block, and last is set in the final block.
	left int
	last bool
	// nextBlock peeks at a block's header, and returns the block's size including its header and checksums.
	nextBlock func() (size int, last bool, err error)
}

func (f *frame) Read(p []byte) (n int, err error) {
	if f.left == 0 && f.last {
		return 0, io.EOF
	}
	if f.left == 0 {
		f.left, f.last, err = f.nextBlock()
		if err != nil {
			return 0, err
		}
	}
	n, err = f.stored.Read(p[:min(len(p), f.left)])
	f.left -= n
	return n, notEOF(err)
}
