package parquet

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

const (
	// maxLZ4Ratio is the most that LZ4 can expand, since each further byte of a match's length adds 255.
	maxLZ4Ratio = 255
	// maxZstdWindow is the window of zstd's highest level.
	maxZstdWindow = 128 << 20
)

var errPageSize = errors.New("a page does not have the size that its header says")

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true))
})

// decompress fills page, and fails unless src holds exactly that much.
func decompress(codec format.CompressionCodec, page, src []byte) (err error) {
	var n int
	switch codec {
	case format.Uncompressed:
		n = len(src)
		copy(page, src)
	case format.Snappy:
		if n, err = s2.DecodedLen(src); err == nil && n == len(page) {
			_, err = s2.Decode(page, src)
		}
	case format.Zstd:
		decoder, err := zstdDecoder()
		if err != nil {
			return err
		}
		decoded, err := decoder.DecodeAll(src, page[:0])
		if err != nil {
			return err
		}
		n = copy(page, decoded) + max(len(decoded)-len(page), 0)
	case format.Lz4Raw, format.Lz4:
		if codec == format.Lz4 && decompressHadoopLZ4(page, src) {
			return nil
		}
		n, err = lz4.UncompressBlock(src, page)
	default:
		return decompressStream(codec, page, src)
	}
	if err == nil && n != len(page) {
		return errPageSize
	}
	return err
}

// decompressHadoopLZ4 reads Hadoop's framing, in which each block follows its uncompressed and compressed sizes. It
// reports false for anything else, because some writers put a bare LZ4 block under the same codec number.
func decompressHadoopLZ4(page, src []byte) bool {
	for len(src) >= 8 {
		size, stored := int(binary.BigEndian.Uint32(src)), int(binary.BigEndian.Uint32(src[4:]))
		src = src[8:]
		if size > len(page) || stored > len(src) {
			return false
		}
		if n, err := lz4.UncompressBlock(src[:stored], page[:size]); err != nil || n != size {
			return false
		}
		page, src = page[size:], src[stored:]
	}
	return len(page) == 0 && len(src) == 0
}

var (
	gzipReaders   = sync.Pool{New: func() any { return new(gzip.Reader) }}
	brotliReaders = sync.Pool{New: func() any { return new(brotli.Reader) }}
)

func decompressStream(codec format.CompressionCodec, page, src []byte) error {
	readers := &gzipReaders
	if codec == format.Brotli {
		readers = &brotliReaders
	} else if codec != format.Gzip {
		return unknownCodec(codec)
	}
	r := readers.Get().(interface {
		io.Reader
		Reset(io.Reader) error
	})
	if err := r.Reset(bytes.NewReader(src)); err != nil {
		return err
	}
	if _, err := io.ReadFull(r, page); err != nil {
		return err
	}
	// Reading to the end verifies gzip's checksum.
	if n, err := io.Copy(io.Discard, io.LimitReader(r, 1)); err != nil || n > 0 {
		return cmp.Or(err, errPageSize)
	}
	readers.Put(r)
	return nil
}

func unknownCodec(codec format.CompressionCodec) error {
	if codec == format.LZO {
		return &Error{Problem: "is compressed with LZO, which Sluice cannot read", Remedy: "write the file again with another codec"}
	}
	return errors.New("its compression codec is unknown")
}

// newDecompressor streams a large page. Closing the result frees its memory.
func newDecompressor(codec format.CompressionCodec, stored *io.SectionReader, pool *bufferPool) (io.ReadCloser, error) {
	buffered := bufio.NewReaderSize(stored, readAheadBytes)
	switch codec {
	case format.Uncompressed:
		return io.NopCloser(stored), nil
	case format.Snappy, format.Lz4Raw:
		r := &lz77Reader{isSnappy: codec == format.Snappy, stored: stored, pool: pool}
		return r, r.start(usualHistoryBytes)
	case format.Gzip:
		r, err := gzip.NewReader(buffered)
		return io.NopCloser(r), err
	case format.Brotli:
		const usualWindow = 4 << 20
		return withMemory(pool, usualWindow, io.NopCloser(brotli.NewReader(buffered)))
	case format.Zstd:
		var header zstd.Header
		start, _ := buffered.Peek(zstd.HeaderMaxSize) // Header.Decode, below, reports a header that is too short.
		if err := header.Decode(start); err != nil {
			return nil, err
		}
		if header.SingleSegment {
			header.WindowSize = header.FrameContentSize
		}
		r, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return nil, err
		}
		const blockBuffers = 2 << 20
		return withMemory(pool, int(min(header.WindowSize, maxZstdWindow))+blockBuffers, r.IOReadCloser())
	default:
		return nil, unknownCodec(codec)
	}
}

// withMemory charges the pool for the memory that a decoder allocates for itself, until the decoder is closed.
func withMemory(pool *bufferPool, size int, decoder io.ReadCloser) (io.ReadCloser, error) {
	if err := pool.charge(size); err != nil {
		return nil, err
	}
	return &chargedDecoder{decoder, pool, size}, nil
}

type chargedDecoder struct {
	io.ReadCloser
	pool *bufferPool
	size int
}

func (d *chargedDecoder) Close() error {
	d.pool.used -= d.size
	return d.ReadCloser.Close()
}
