package codec

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/pierrec/lz4/v4"

	"sluice/internal/plan"
)

// Hadoop frames Snappy and LZ4 data as a series of blocks, with 4-byte big-endian lengths and no checksum:
//
//	block = uncompressed length, chunk...    chunks follow until they add up to that length
//	chunk = compressed length, one compressed block of the codec
//
// An empty file is one block of length 0.
const (
	// blockBytes is well within the 256 KiB buffer that Hadoop reads a chunk with.
	blockBytes = 128 << 10
	// maxChunkBytes stops a corrupt length from allocating all memory.
	maxChunkBytes = 64 << 20
	// maxRatio is the highest compression ratio of either codec.
	maxRatio = 256
)

// snappyStream opens Snappy's own stream format, or Hadoop's blocks.
func (r *Reader) snappyStream(magic []byte) (io.Reader, error) {
	if string(magic) == snappyStreamMagic || string(magic) == s2StreamMagic {
		return s2.NewReader(r.stored), nil
	}
	return r.hadoopBlocks()
}

func (r *Reader) hadoopBlocks() (io.Reader, error) {
	if r.member != nil {
		return nil, errors.New("other bytes follow the last frame")
	}
	return &hadoopBlockReader{src: r.stored, codec: r.codec}, nil
}

func hadoopWriterFor(codec plan.Codec) func(io.Writer) (io.WriteCloser, error) {
	return func(w io.Writer) (io.WriteCloser, error) { return &hadoopBlockWriter{dst: w, codec: codec}, nil }
}

type hadoopBlockWriter struct {
	dst           io.Writer
	codec         plan.Codec
	plain, stored []byte
	started       bool
	lz4           lz4.Compressor
}

func (w *hadoopBlockWriter) Write(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		take := min(len(p)-n, blockBytes-len(w.plain))
		w.plain, n = append(w.plain, p[n:n+take]...), n+take
		if len(w.plain) == blockBytes {
			err = w.flush()
		}
	}
	return n, err
}

func (w *hadoopBlockWriter) flush() (err error) {
	const header = 8
	if !w.started {
		w.stored, w.started = make([]byte, header+max(s2.MaxEncodedLen(blockBytes), lz4.CompressBlockBound(blockBytes))), true
	}
	var size int
	if w.codec == plan.Snappy {
		size = len(s2.EncodeSnappy(w.stored[header:], w.plain))
	} else if size, err = w.lz4.CompressBlock(w.plain, w.stored[header:]); err != nil {
		return err
	}
	binary.BigEndian.PutUint32(w.stored, uint32(len(w.plain)))
	binary.BigEndian.PutUint32(w.stored[4:], uint32(size))
	w.plain = w.plain[:0]
	_, err = w.dst.Write(w.stored[:header+size])
	return err
}

func (w *hadoopBlockWriter) Close() (err error) {
	if len(w.plain) > 0 {
		return w.flush()
	}
	if !w.started {
		_, err = w.dst.Write(make([]byte, 4))
	}
	return err
}

type hadoopBlockReader struct {
	src   io.Reader
	codec plan.Codec
	// blockRemaining is the number of uncompressed bytes left in the current block.
	blockRemaining        int
	stored, plain, unread []byte
}

func (r *hadoopBlockReader) Read(p []byte) (n int, err error) {
	for len(r.unread) == 0 && err == nil {
		if r.blockRemaining == 0 {
			r.blockRemaining, err = r.length()
		} else if err = r.readChunk(); errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
	}
	n = copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, err
}

func (r *hadoopBlockReader) length() (int, error) {
	var length uint32
	err := binary.Read(r.src, binary.BigEndian, &length)
	return int(length), err
}

func (r *hadoopBlockReader) readChunk() error {
	size, err := r.length()
	if err != nil {
		return err
	}
	if size == 0 || size > maxChunkBytes {
		return fmt.Errorf("a chunk of %d bytes: only Hadoop's block framing is read", size)
	}
	r.stored = slices.Grow(r.stored[:0], size)[:size]
	if _, err := io.ReadFull(r.src, r.stored); err != nil {
		return err
	}
	room := min(r.blockRemaining, size*maxRatio, maxChunkBytes)
	r.plain = slices.Grow(r.plain[:0], room)[:room]
	n, err := r.decode()
	if err == nil {
		r.unread, r.blockRemaining = r.plain[:n], r.blockRemaining-n
	}
	return err
}

func (r *hadoopBlockReader) decode() (int, error) {
	if r.codec == plan.LZ4 {
		return lz4.UncompressBlock(r.stored, r.plain)
	}
	if size, err := s2.DecodedLen(r.stored); err != nil || size > len(r.plain) {
		return 0, s2.ErrCorrupt
	}
	decoded, err := s2.Decode(r.plain, r.stored)
	return len(decoded), err
}
