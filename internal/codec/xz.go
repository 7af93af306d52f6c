package codec

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"

	"github.com/ulikunitz/xz"
)

// An xz file ends in zeros after a footer: a CRC-32, the six bytes that it covers, and "YZ".
const xzFooterBytes = 12

// An xzReader insists on the footer, because the library takes a file that is cut short between
// two blocks for a whole one.
type xzReader struct {
	decoder io.Reader
	tail    xzTail
}

func newXZReader(stored io.Reader) (io.Reader, error) {
	r := &xzReader{}
	var err error
	r.decoder, err = xz.NewReader(bufio.NewReader(io.TeeReader(stored, &r.tail)))
	return r, err
}

func (r *xzReader) Read(p []byte) (int, error) {
	n, err := r.decoder.Read(p)
	if errors.Is(err, io.EOF) && !r.tail.isFooter() {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// An xzTail keeps the last bytes written to it that come before any final zeros.
type xzTail struct {
	last  []byte
	zeros int
}

func (t *xzTail) Write(p []byte) (int, error) {
	data := bytes.TrimRight(p, "\x00")
	if len(data) > 0 {
		t.last = append(append(t.last, make([]byte, t.zeros)...), data[max(0, len(data)-xzFooterBytes):]...)
		t.last, t.zeros = t.last[max(0, len(t.last)-xzFooterBytes):], 0
	}
	t.zeros = min(t.zeros+len(p)-len(data), xzFooterBytes)
	return len(p), nil
}

func (t *xzTail) isFooter() bool {
	return len(t.last) == xzFooterBytes && string(t.last[10:]) == "YZ" &&
		binary.LittleEndian.Uint32(t.last) == crc32.ChecksumIEEE(t.last[4:10])
}
