package codec

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz"

	"sluice/internal/plan"
)

// storedBytes is the size of a read from a compressed file. Most small files need only one.
const storedBytes = 64 << 10

// ErrDamaged marks truncated or corrupt data. An error for truncated data also matches io.ErrUnexpectedEOF.
var ErrDamaged = errors.New("truncated or corrupt")

// A Reader decompresses one file after another, reusing its memory. Call Reset before each. It reads all the concatenated
// streams (members) of a file, and treats an empty file as empty data. Its errors come from the source, or match ErrDamaged
// or ErrMemory. It starts no goroutine and needs no closing.
type Reader struct {
	// Memory limits the decoders' windows. It may be nil.
	Memory *Reservation
	// Cuts are ascending stored offsets. If the codec HasRestarts, reading adds a Mark for each that it passes. Set them
	// before Reset.
	Cuts  []int64
	Marks []Mark

	codec  plan.Codec
	source source
	stored *bufio.Reader
	// member is the stream being read, or nil before the first.
	member io.Reader
	err    error
	// declaredWindow is the window that a member's header asked for, if the member is being decoded with a smaller
	// one. produced counts the bytes decompressed.
	declaredWindow, produced int64
	// restart is the start of the current member, or a later restart point that has been recorded.
	restart plan.Restart
	// rangeEnd and boundary are math.MaxInt64, except when reading a range.
	rangeEnd, boundary int64
	// blocks is the range of ResetBlocks, until it has ended. dropping is set while the blocks before that range are read,
	// and dropped is the size of their text.
	blocks   *plan.Extent
	dropping bool
	dropped  int64

	gzip     gzip.Reader
	zstd     *zstd.Decoder
	bzip2    bzip2Reader
	xz       *xz.Reader
	xzWindow int64
}

// A source wraps the compressed file and remembers its read error, which a decoder might report as corruption or as
// the end of the data.
type source struct {
	io.Reader
	offset int64
	err    error
}

func (s *source) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	s.offset += int64(n)
	if err != nil && !errors.Is(err, io.EOF) {
		s.err = err
	}
	return n, err
}

// Reset starts reading a new file.
func (r *Reader) Reset(file io.Reader, codec plan.Codec) {
	r.codec, r.source, r.member, r.err = codec, source{Reader: file}, nil, nil
	r.declaredWindow, r.produced, r.Marks = 0, 0, nil
	r.rangeEnd, r.boundary = math.MaxInt64, math.MaxInt64
	r.blocks, r.dropping, r.dropped = nil, false, 0
	if r.stored == nil {
		r.stored = bufio.NewReaderSize(nil, storedBytes)
	}
	r.stored.Reset(&r.source)
}

func (r *Reader) Read(p []byte) (n int, err error) {
	if r.member == nil && r.err == nil {
		r.err = r.classify(r.startMember())
	}
	for n == 0 && len(p) > 0 && r.err == nil {
		n, err = r.member.Read(p)
		r.produced += int64(n)
		if r.dropping {
			n = 0
		}
		if errors.Is(err, io.EOF) {
			err = r.nextMember()
		} else if r.Cuts != nil {
			r.mark(r.position() - restartSearchBytes[r.codec])
		}
		r.err = r.classify(err)
	}
	return n, r.err
}

// padding lists the bytes allowed after a member: zeros from tapes and block devices, or blanks added by a transfer or an
// editor.
const padding = "\x00 \t\r\n"

// nextMember returns io.EOF if only padding follows.
func (r *Reader) nextMember() error {
	for {
		if err := r.checkRangeEnd(); err != nil {
			return err
		}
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
	head, err := r.stored.Peek(len(snappyStreamMagic))
	if len(head) == 0 {
		return err
	}
	open := codecs[r.codec].open
	if open == nil {
		return fmt.Errorf("unknown compression %q", r.codec)
	}
	r.restart = plan.Restart{Stored: r.position(), Text: r.produced}
	r.mark(r.position())
	r.member, err = open(r, head)
	return notEOF(err)
}

func (r *Reader) classify(err error) error {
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
