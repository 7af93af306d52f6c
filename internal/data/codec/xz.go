package codec

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"

	"github.com/mikelolasagasti/xz"
	xzwriter "github.com/ulikunitz/xz"
	"github.com/ulikunitz/xz/lzma"
)

func newXZWriter(w io.Writer) (io.WriteCloser, error) { return xzwriter.NewWriter(w) }

// xzStream opens one xz stream, with any of the format's filters.
func (r *Reader) xzStream([]byte) (io.Reader, error) {
	window, limit := max(xzWindow(r.stored), freeWindowBytes), r.Memory.Limit()
	if window > limit {
		return nil, windowTooLarge(window, limit)
	}
	if err := r.Memory.acquire(window); err != nil {
		return nil, err
	}
	stream := &xzStream{stored: r.stored}
	var err error
	if r.xz == nil || window > r.xzWindow {
		r.xzWindow = window
		r.xz, err = xz.NewReader(stream, uint32(window))
	} else {
		err = r.xz.Reset(stream)
	}
	r.xz.Multistream(false)
	return xzReader{r.xz, stream}, stream.classify(err)
}

// xzWindow reads the dictionary size from the header of a stream's first block, whose last filter is LZMA2 (the .xz file
// format, sections 3.1 and 5.3.1). It returns zero if there is none.
func xzWindow(stored *bufio.Reader) int64 {
	const streamHeaderBytes, checksumBytes, lzma2Filter, largestCode = 12, 4, "\x21\x01", 40
	head, err := stored.Peek(streamHeaderBytes + 1)
	if err != nil {
		return 0
	}
	head, _ = stored.Peek(streamHeaderBytes + 4*int(head[streamHeaderBytes]) + checksumBytes)
	header := head[streamHeaderBytes:max(streamHeaderBytes, len(head)-checksumBytes)]
	at := bytes.LastIndex(header, []byte(lzma2Filter)) + len(lzma2Filter)
	if at < len(lzma2Filter) || at == len(header) || header[at] > largestCode {
		return 0
	}
	return min(int64(2|header[at]&1)<<(header[at]/2+11), math.MaxUint32)
}

// An xzStream keeps the xz decoder's read-ahead from swallowing the bytes that follow a stream. Every stream ends in
// "YZ", so each Read stops after any "YZ". A Read only peeks at the file, and its bytes are consumed when the decoder
// reads again. The bytes of the decoder's final Read, which lie past the stream, are therefore never consumed.
type xzStream struct {
	stored *bufio.Reader
	peeked int
	ended  bool
}

func (s *xzStream) Read(p []byte) (int, error) {
	_, _ = s.stored.Discard(s.peeked)
	data, err := s.stored.Peek(min(len(p), max(s.stored.Buffered(), 1)))
	if at := bytes.Index(data, []byte("YZ")); at >= 0 {
		data = data[:at+2]
	}
	if len(data) > 0 && data[0] == 'Z' { // The previous Read may have ended with the Y of a closing "YZ", so return the Z alone.
		data = data[:1]
	}
	s.peeked, s.ended = copy(p, data), errors.Is(err, io.EOF)
	return s.peeked, err
}

func (s *xzStream) classify(err error) error {
	if s.ended && errors.Is(err, xz.ErrBuf) {
		return io.ErrUnexpectedEOF
	}
	return err
}

type xzReader struct {
	decoder *xz.Reader
	stream  *xzStream
}

func (t xzReader) Read(p []byte) (int, error) {
	n, err := t.decoder.Read(p)
	return n, t.stream.classify(err)
}

// lzmaStream opens the legacy .lzma format. Its header is a settings byte, a 4-byte window size and an 8-byte uncompressed
// size.
func (r *Reader) lzmaStream([]byte) (io.Reader, error) {
	header, err := peek(r.stored, lzma.HeaderLen)
	if err != nil {
		return nil, err
	}
	if r.member != nil && header[0] != usualLZMASettings {
		return nil, errors.New("other bytes follow the last stream")
	}
	window, limit := int64(binary.LittleEndian.Uint32(header[1:])), r.Memory.Limit()
	if window > limit {
		return nil, windowTooLarge(window, limit)
	}
	if err := r.Memory.acquire(window); err != nil {
		return nil, err
	}
	return lzma.NewReader(r.stored)
}
