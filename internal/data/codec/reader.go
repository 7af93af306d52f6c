package codec

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz"
	"github.com/pierrec/lz4/v4"

	"sluice/internal/plan"
)

// storedBytes is the size of a read from a compressed file: most small files take one.
const storedBytes = 64 << 10

// ErrDamaged marks compressed data that is cut short or corrupt. The first also matches io.ErrUnexpectedEOF.
var ErrDamaged = errors.New("truncated or corrupt")

// A Reader decompresses one file after another, reusing its memory. Call Reset before each.
// It reads every member of a file. An error is the source's own, or else matches ErrDamaged or ErrMemory.
// A file of no bytes has no text. A Reader starts no goroutine and needs no closing.
type Reader struct {
	// Memory, which may be nil, bounds the windows.
	Memory *Reservation

	codec  plan.Codec
	source source
	stored *bufio.Reader
	// member is the stream being read, or nil before the first.
	member io.Reader
	err    error
	// declaredWindow is set once a member is decoded with a smaller window than it asks for.
	declaredWindow, produced int64

	gzip     gzip.Reader
	zstd     *zstd.Decoder
	bzip2    *Bzip2Tail
	xz       *xz.Reader
	xzWindow int64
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
	r.declaredWindow, r.produced = 0, 0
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
		n, err = r.member.Read(p)
		r.produced += int64(n)
		if errors.Is(err, io.EOF) {
			err = r.nextMember()
		}
		r.err = r.explain(err)
	}
	return n, r.err
}

// padding may follow a member: the zeros of tapes and block devices, or blanks that a transfer or an
// editor added.
const padding = "\x00 \t\r\n"

// nextMember returns io.EOF if only padding follows.
func (r *Reader) nextMember() error {
	for {
		next, err := r.stored.Peek(1)
		if err != nil {
			return err
		}
		if strings.IndexByte(padding, next[0]) < 0 {
			return r.startMember()
		}
		_, _ = r.stored.Discard(1)
	}
}

// startMember returns io.EOF at the end of the file.
func (r *Reader) startMember() error {
	_, err := r.stored.Peek(1)
	if err != nil {
		return err
	}
	r.member, err = r.decoder()
	return notEOF(err)
}

func (r *Reader) decoder() (io.Reader, error) {
	head, _ := r.stored.Peek(len(snappyStreamMagic)) // A decoder meets any failure again.
	startsWith := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }
	isFramed := r.codec == plan.Zstd || r.codec == plan.LZ4
	switch {
	case r.codec == plan.Gzip:
		if len(head) > 0 && head[0] != gzipMagic[0] {
			return nil, gzip.ErrHeader // The library would call a few such bytes a header that is cut short.
		}
		err := r.gzip.Reset(r.stored)
		r.gzip.Multistream(false)
		return &r.gzip, err
	case r.codec == plan.Zlib:
		return zlib.NewReader(r.stored)
	case r.codec == plan.Bzip2:
		if r.bzip2 == nil {
			r.bzip2 = new(Bzip2Tail)
		}
		r.bzip2.reset(r.stored, 0, math.MaxInt64)
		return r.bzip2, nil
	case r.codec == plan.XZ:
		return r.xzStream()
	case r.codec == plan.LZMA:
		return r.lzmaStream()
	case isFramed && isSkippableFrame(head):
		_, err := io.CopyN(io.Discard, r.stored, skippableFrameBytes(head))
		return strings.NewReader(""), err
	case isFramed && startsWith(lz4FrameMagic):
		return r.lz4Frame()
	case r.codec == plan.Zstd:
		return r.zstdFrame()
	case r.codec == plan.LZ4 && startsWith(lz4LegacyMagic):
		return lz4.NewReader(r.stored), nil
	case r.codec == plan.Snappy && (startsWith(snappyStreamMagic) || startsWith(s2StreamMagic)):
		return s2.NewReader(r.stored), nil
	case r.codec == plan.Snappy, r.codec == plan.LZ4:
		if r.member != nil {
			return nil, errors.New("other bytes follow the last frame")
		}
		return &blockReader{src: r.stored, codec: r.codec}, nil
	default:
		return nil, fmt.Errorf("unknown compression %q", r.codec)
	}
}

func (r *Reader) explain(err error) error {
	switch {
	case r.source.err != nil:
		return r.source.err
	case err == nil, errors.Is(err, io.EOF), errors.Is(err, ErrDamaged), errors.Is(err, ErrMemory), errors.Is(err, context.Canceled):
		return err
	case r.declaredWindow > 0 && r.produced > r.Memory.Limit()/2 && !errors.Is(err, io.ErrUnexpectedEOF):
		return windowTooLarge(r.declaredWindow, r.Memory.Limit())
	default:
		return fmt.Errorf("%w %s data: %w", ErrDamaged, r.codec, err)
	}
}
