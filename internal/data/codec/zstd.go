package codec

import (
	"bufio"
	"bytes"
	"io"
	"math"
	"math/bits"

	"github.com/klauspost/compress/zstd"
)

func newZstdWriter(w io.Writer) (io.WriteCloser, error) {
	return zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithZeroFrames(true))
}

// zstdFrame opens a frame (RFC 8878, section 3.1.1). A frame that declares a window above the memory limit, as `zstd
// --long=31` always does on a pipe, is decoded with a smaller one. That fails only if the data really refers further back.
func (r *Reader) zstdFrame(magic []byte) (io.Reader, error) {
	if isSkippableFrame(magic) || bytes.HasPrefix(magic, []byte(lz4FrameMagic)) { // The zstd command reads LZ4 frames too.
		return r.lz4Stream(magic)
	}
	var header zstd.Header
	head, _ := r.stored.Peek(zstd.HeaderMaxSize) // Decode reports a header that is too short.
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
	if err := r.Memory.acquire(window); err != nil {
		return nil, err
	}
	_, _ = r.stored.Discard(header.HeaderSize)
	blocks := &frame{stored: r.stored, nextBlock: func() (int, bool, error) {
		r.enterBlock()
		return zstdBlock(r.stored, header.HasCheckSum)
	}}
	if r.zstd == nil {
		var err error
		r.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(1<<41))
		if err != nil {
			return nil, err
		}
	}
	return r.zstd, r.zstd.Reset(io.MultiReader(bytes.NewReader(start), blocks))
}

// withZstdWindow rewrites a frame's header, which no checksum covers, to declare the largest window within limit.
func withZstdWindow(header []byte, singleSegment bool, limit int64) (rewritten []byte, window int64) {
	const flagsAt, singleSegmentFlag, leastExponent = 4, 1 << 5, 10
	rest := header[flagsAt+1:]
	if !singleSegment { // Skip the old window descriptor, which single-segment frames lack.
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
