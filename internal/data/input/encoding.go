package input

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"sluice/internal/plan"
)

const (
	utf8Mark = "\xef\xbb\xbf"
	// markBytes is the length of the longest byte-order mark.
	markBytes = 4
)

var errHalfCharacter = errors.New("it ends in the middle of a character, so it is truncated")

// A charset is a file's encoding. The zero value leaves bytes as they are.
type charset struct {
	encoding encoding.Encoding
	// unit divides the length of a whole file, where that is known.
	unit int
}

// CheckEncoding reports whether a name can be a plan.Format's Encoding.
func CheckEncoding(name string) error {
	_, err := namedCharset(name)
	return err
}

// namedCharset takes IANA's names, the web's labels and Python's spellings of either.
func namedCharset(name string) (charset, error) {
	hyphened := strings.ReplaceAll(strings.ToLower(name), "_", "-")
	joined := strings.ReplaceAll(hyphened, "-", "")
	switch joined {
	case "", "utf8", "utf8sig":
		return charset{}, nil
	case "utf16", "utf16le": // What lacks a mark and is called UTF-16 comes from Windows.
		return utf16Charset(unicode.LittleEndian), nil
	case "utf16be":
		return utf16Charset(unicode.BigEndian), nil
	}
	for _, lookUp := range []func(string) (encoding.Encoding, error){ianaindex.IANA.Encoding, htmlindex.Get} {
		for _, spelling := range []string{name, hyphened, joined} {
			if found, err := lookUp(spelling); err == nil && found != nil && found != encoding.Replacement {
				return charset{encoding: found}, nil
			}
		}
	}
	return charset{}, fmt.Errorf(`unknown encoding %q; use a name such as "windows-1252", "utf-16le" or "shift_jis"`, name)
}

func utf16Charset(order unicode.Endianness) charset {
	return charset{unicode.UTF16(order, unicode.IgnoreBOM), 2}
}

// sniff gives the charset of a file that starts with head: its mark's, or else c.
// Decoding turns any mark into UTF-8's.
func (c charset) sniff(head []byte, onlyUTF8Mark bool) charset {
	marked := func(mark string) bool { return bytes.HasPrefix(head, []byte(mark)) }
	switch {
	case marked(utf8Mark):
		return charset{}
	case onlyUTF8Mark:
		return c
	case marked("\xff\xfe\x00\x00"):
		return charset{utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM), 4}
	case marked("\x00\x00\xfe\xff"):
		return charset{utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM), 4}
	case marked("\xff\xfe"):
		return utf16Charset(unicode.LittleEndian)
	case marked("\xfe\xff"):
		return utf16Charset(unicode.BigEndian)
	default:
		return c
	}
}

// cutsUndecoded reports whether records can be found in the bytes as they are stored: each byte
// is a character, and those that format looks for stand for themselves.
func (c charset) cutsUndecoded(format plan.Format) bool {
	table, ok := c.encoding.(*charmap.Charmap)
	if !ok {
		return c.encoding == nil
	}
	for _, b := range []byte("\r\n\"," + format.Delimiter + format.CSVDelimiter + format.SpanBegin + format.SpanEnd) {
		if b >= utf8.RuneSelf || table.DecodeByte(b) != rune(b) {
			return false
		}
	}
	return true
}

// extendsASCII reports whether lines of ASCII are stored as they are.
func (c charset) extendsASCII() bool {
	if c.encoding == nil {
		return true
	}
	decoded, err := c.encoding.NewDecoder().String("a\n")
	return err == nil && decoded == "a\n"
}

func (c charset) decode(stored io.Reader) io.Reader {
	if c.encoding == nil {
		return stored
	}
	if c.unit > 0 {
		stored = &unitReader{Reader: stored, unit: c.unit}
	}
	return c.encoding.NewDecoder().Reader(stored)
}

// A unitReader fails a stream whose length is no multiple of unit.
type unitReader struct {
	io.Reader
	unit, over int
}

func (r *unitReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if r.over = (r.over + n) % r.unit; r.over != 0 && errors.Is(err, io.EOF) {
		err = errHalfCharacter
	}
	return n, err
}
