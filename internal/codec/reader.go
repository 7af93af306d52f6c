package codec

import (
	"bufio"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"sluice/internal/plan"
)

// storedBytes is the size of a read from a compressed file: most small files take one.
const storedBytes = 64 << 10

// ErrDamaged marks compressed data that is cut short or corrupt.
var ErrDamaged = errors.New("truncated or corrupt")

// A Reader decompresses one file after another, reusing its memory. Call Reset before each.
// It reads every member of a file. An error is the source's own, or else matches ErrDamaged.
// It starts no goroutine and needs no closing.
type Reader struct {
	codec  plan.Codec
	source source
	stored *bufio.Reader
	// member is the stream being read, or nil before the first.
	member io.Reader
	err    error

	gzip gzip.Reader
	zstd *zstd.Decoder
}

// A source remembers its failure, which a decoder may take for damage or for the end.
type source struct {
	io.Reader
	err error
}

func (s *source) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		s.err = err
	}
	return n, err
}

// Reset starts on a new file.
func (r *Reader) Reset(file io.Reader, codec plan.Codec) {
	r.codec, r.source, r.member, r.err = codec, source{Reader: file}, nil, nil
	if r.stored == nil {
		r.stored = bufio.NewReaderSize(nil, storedBytes)
	}
	r.stored.Reset(&r.source)
}

func (r *Reader) Read(p []byte) (n int, err error) {
	if r.member == nil && r.err == nil {
		r.err = r.explain(r.startMember())
	}
	for n == 0 && len(p) > 0 && r.err == nil {
		if n, err = r.member.Read(p); errors.Is(err, io.EOF) {
			err = r.nextMember()
		}
		r.err = r.explain(err)
	}
	return n, r.err
}

// nextMember returns io.EOF if only zeros follow, the padding of tapes and block devices.
func (r *Reader) nextMember() error {
	for {
		next, err := r.stored.Peek(1)
		if err != nil {
			return err
		}
		if next[0] != 0 {
			return r.startMember()
		}
		_, _ = r.stored.Discard(1)
	}
}

func (r *Reader) startMember() error {
	_, err := r.stored.Peek(1)
	if err == nil {
		r.member, err = r.decoder()
	}
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func (r *Reader) decoder() (io.Reader, error) {
	switch r.codec {
	case plan.Gzip:
		err := r.gzip.Reset(r.stored)
		r.gzip.Multistream(false)
		return &r.gzip, err
	case plan.Zlib:
		return zlib.NewReader(r.stored)
	case plan.Bzip2:
		return bzip2.NewReader(r.stored), nil
	case plan.XZ:
		return newXZReader(r.stored)
	case plan.Snappy, plan.LZ4:
		return &blockReader{src: r.stored, codec: r.codec}, nil
	case plan.Zstd:
		if r.zstd != nil {
			return r.zstd, r.zstd.Reset(r.stored)
		}
		var err error
		r.zstd, err = zstd.NewReader(r.stored, zstd.WithDecoderConcurrency(1))
		return r.zstd, err
	default:
		return nil, fmt.Errorf("unknown compression %q", r.codec)
	}
}

func (r *Reader) explain(err error) error {
	switch {
	case r.source.err != nil:
		return r.source.err
	case err == nil, errors.Is(err, io.EOF):
		return err
	default:
		return fmt.Errorf("%w %s data: %w", ErrDamaged, r.codec, err)
	}
}
