package codec

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"math/bits"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// Zstandard and LZ4 files are series of frames. Their libraries read on past the end of one, so each
// is given a single frame, and Reader judges what follows.
const (
	lz4FrameMagic  = "\x04\x22\x4d\x18"
	lz4LegacyMagic = "\x02\x21\x4c\x18"
	// skippableHeaderBytes is a magic number and the length of the data that follows, which is no text.
	skippableHeaderBytes = 8
)

func isSkippableFrame(head []byte) bool {
	return len(head) >= skippableHeaderBytes && head[0]&0xf0 == 0x50 && string(head[1:4]) == "\x2a\x4d\x18"
}

func skippableFrameBytes(head []byte) int64 {
	return skippableHeaderBytes + int64(binary.LittleEndian.Uint32(head[4:]))
}

// peek gives exactly n bytes of a stream that must not end before them.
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

// A frame reads up to the end of one frame.
type frame struct {
	stored *bufio.Reader
	// left is what remains of the current block, and last says that no block follows it.
	left int
	last bool
	// nextBlock peeks at a block's header, and gives the size of the block with all that belongs to it.
	nextBlock func() (size int, last bool, err error)
}

func (f *frame) Read(p []byte) (n int, err error) {
	if f.left == 0 && f.last {
		return 0, io.EOF
	}
	if f.left == 0 {
		if f.left, f.last, err = f.nextBlock(); err != nil {
			return 0, err
		}
	}
	n, err = f.stored.Read(p[:min(len(p), f.left)])
	f.left -= n
	return n, notEOF(err)
}

// zstdFrame starts on a frame (RFC 8878, section 3.1.1). One that declares a window above the limit,
// as `zstd --long=31` always does on a pipe, is decoded with a smaller one. That fails only if the
// data really refers further back.
func (r *Reader) zstdFrame() (io.Reader, error) {
	var header zstd.Header
	head, _ := r.stored.Peek(zstd.HeaderMaxSize) // Decode says if it is too short.
	if err := header.Decode(head); err != nil {
		return nil, err
	}
	declared := header.WindowSize
	if header.SingleSegment {
		declared = header.FrameContentSize
	}
	start := bytes.Clone(head[:header.HeaderSize])
	window := int64(min(declared, math.MaxInt64))
	if limit := r.Memory.Limit(); window > limit {
		r.declaredWindow = window
		start, window = withZstdWindow(start, header.SingleSegment, limit)
	}
	if err := r.Memory.cover(window); err != nil {
		return nil, err
	}
	_, _ = r.stored.Discard(header.HeaderSize)
	blocks := &frame{stored: r.stored, nextBlock: func() (int, bool, error) { return zstdBlock(r.stored, header.HasCheckSum) }}
	if r.zstd == nil {
		var err error
		r.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(1<<41))
		if err != nil {
			return nil, err
		}
	}
	return r.zstd, r.zstd.Reset(io.MultiReader(bytes.NewReader(start), blocks))
}

// withZstdWindow rewrites a frame's header, which no checksum covers, to the largest window within limit.
func withZstdWindow(header []byte, singleSegment bool, limit int64) (rewritten []byte, window int64) {
	const flagsAt, singleSegmentFlag, leastExponent = 4, 1 << 5, 10
	rest := header[flagsAt+1:]
	if !singleSegment { // Only then is there a window's size to replace.
		rest = rest[1:]
	}
	exponent := bits.Len64(uint64(limit)) - 1
	eighths := limit>>(exponent-3) - 8
	rewritten = append(rewritten, header[:flagsAt]...)
	rewritten = append(rewritten, header[flagsAt]&^singleSegmentFlag, byte(exponent-leastExponent)<<3|byte(eighths))
	return append(rewritten, rest...), (8 + eighths) << (exponent - 3)
}

func zstdBlock(stored *bufio.Reader, hasChecksum bool) (size int, last bool, err error) {
	const headerBytes, checksumBytes, oneRepeatedByte = 3, 4, 1
	header, err := peek(stored, headerBytes)
	if err != nil {
		return 0, false, err
	}
	fields := int(header[0]) | int(header[1])<<8 | int(header[2])<<16
	size, last = fields>>3, fields&1 == 1
	if fields>>1&3 == oneRepeatedByte {
		size = 1
	}
	if last && hasChecksum {
		size += checksumBytes
	}
	return headerBytes + size, last, nil
}

// lz4Frame starts on a frame of the lz4 command's format.
func (r *Reader) lz4Frame() (io.Reader, error) {
	const shortestHeader, flagsAt = 7, 4
	const dictionaryID, contentChecksum, contentSize, blockChecksums = 1 << 0, 1 << 2, 1 << 3, 1 << 4
	header, err := peek(r.stored, shortestHeader)
	if err != nil {
		return nil, err
	}
	flags := header[flagsAt]
	bytesIf := func(flag byte, n int) int { return n * int(min(flags&flag, 1)) }
	blocks := &frame{stored: r.stored, left: shortestHeader + bytesIf(contentSize, 8) + bytesIf(dictionaryID, 4)}
	blocks.nextBlock = func() (int, bool, error) {
		length, err := peek(r.stored, 4)
		if err != nil {
			return 0, false, err
		}
		if binary.LittleEndian.Uint32(length) == 0 {
			return 4 + bytesIf(contentChecksum, 4), true, nil
		}
		return 4 + int(binary.LittleEndian.Uint32(length)&math.MaxInt32) + bytesIf(blockChecksums, 4), false, nil
	}
	return lz4.NewReader(blocks), nil
}
