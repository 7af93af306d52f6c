package codec

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"

	"github.com/mikelolasagasti/xz"
	"github.com/ulikunitz/xz/lzma"
)

// xzStream starts on one xz stream, with any of the format's filters.
func (r *Reader) xzStream() (io.Reader, error) {
	window, limit := max(xzWindow(r.stored), freeWindowBytes), r.Memory.Limit()
	if window > limit {
		return nil, windowTooLarge(window, limit)
	}
	if err := r.Memory.cover(window); err != nil {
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
	return xzText{r.xz, stream}, stream.explain(err)
}

// xzWindow reads the dictionary's size from the header of a stream's first block, whose last filter
// is LZMA2 (the .xz file format, sections 3.1 and 5.3.1). It gives zero if there is none.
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

// An xzStream feeds the decoder, which reads ahead, so that what follows a stream is not lost to it.
// A stream ends in "YZ". Each read therefore stops there, and its bytes are only taken from stored
// once the decoder asks for more: those of the read that shows it the end stay where they are.
type xzStream struct {
	stored *bufio.Reader
	lent   int
	ended  bool
}

func (s *xzStream) Read(p []byte) (int, error) {
	_, _ = s.stored.Discard(s.lent)
	data, err := s.stored.Peek(min(len(p), max(s.stored.Buffered(), 1)))
	if at := bytes.Index(data, []byte("YZ")); at >= 0 {
		data = data[:at+2]
	}
	if len(data) > 0 && data[0] == 'Z' { // The Y may have ended the read before.
		data = data[:1]
	}
	s.lent, s.ended = copy(p, data), errors.Is(err, io.EOF)
	return s.lent, err
}

func (s *xzStream) explain(err error) error {
	if s.ended && errors.Is(err, xz.ErrBuf) {
		return io.ErrUnexpectedEOF
	}
	return err
}

type xzText struct {
	decoder *xz.Reader
	stream  *xzStream
}

func (t xzText) Read(p []byte) (int, error) {
	n, err := t.decoder.Read(p)
	return n, t.stream.explain(err)
}

// lzmaStream starts on the format before xz. Its header is a byte of settings, the window's size in
// 4 bytes, and the text's size in 8.
func (r *Reader) lzmaStream() (io.Reader, error) {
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
	if err := r.Memory.cover(window); err != nil {
		return nil, err
	}
	return lzma.NewReader(r.stored)
}
