// Package charset turns text in other encodings into UTF-8, and detects text that is not in the expected encoding.
//
// For input, call Lookup, then Charset.Detect on a file's first bytes, then Charset.Decode. For the lookup tables that
// commands open themselves, call InspectText and then TextForm.Normalize.
package charset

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
	// UTF8BOM is the byte-order mark in UTF-8.
	UTF8BOM = "\xef\xbb\xbf"
	// MaxBOMBytes is the length of the longest byte-order mark.
	MaxBOMBytes = 4
)

// ErrHalfCharacter is the error for UTF-16 or UTF-32 that ends within a code unit.
var ErrHalfCharacter = errors.New("it ends in the middle of a character, so it is truncated")

// A Charset is a file's character encoding. The zero value leaves bytes unchanged.
type Charset struct {
	Encoding encoding.Encoding
	// UnitBytes is the size of a code unit of UTF-16 or UTF-32, and otherwise zero. It is used to detect truncation.
	UnitBytes int
}

// CheckName returns an error if Lookup does not know an encoding.
func CheckName(name string) error {
	_, err := Lookup(name)
	return err
}

// Lookup finds a charset by its IANA name, its WHATWG label, or Python's spelling of either.
func Lookup(name string) (Charset, error) {
	hyphened := strings.ReplaceAll(strings.ToLower(name), "_", "-")
	joined := strings.ReplaceAll(hyphened, "-", "")
	switch joined {
	case "", "utf8", "utf8sig":
		return Charset{}, nil
	case "utf16", "utf16le": // UTF-16 without a byte-order mark usually comes from Windows.
		return utf16Charset(unicode.LittleEndian), nil
	case "utf16be":
		return utf16Charset(unicode.BigEndian), nil
	}
	for _, lookUp := range []func(string) (encoding.Encoding, error){ianaindex.IANA.Encoding, htmlindex.Get} {
		for _, spelling := range []string{name, hyphened, joined} {
			if found, err := lookUp(spelling); err == nil && found != nil && found != encoding.Replacement {
				return Charset{Encoding: found}, nil
			}
		}
	}
	return Charset{}, fmt.Errorf(`unknown encoding %q; use a name such as "windows-1252", "utf-16le" or "shift_jis"`, name)
}

func utf16Charset(order unicode.Endianness) Charset {
	return Charset{unicode.UTF16(order, unicode.IgnoreBOM), 2}
}

// Detect returns the charset named by the byte-order mark at the start of head, or c if there is none. With
// onlyUTF8Mark, it ignores the marks of UTF-16 and UTF-32. Decoding turns any byte-order mark into UTF8BOM.
func (c Charset) Detect(head []byte, onlyUTF8Mark bool) Charset {
	marked := func(mark string) bool { return bytes.HasPrefix(head, []byte(mark)) }
	switch {
	case marked(UTF8BOM):
		return Charset{}
	case onlyUTF8Mark:
		return c
	case marked("\xff\xfe\x00\x00"):
		return Charset{utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM), 4}
	case marked("\x00\x00\xfe\xff"):
		return Charset{utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM), 4}
	case marked("\xff\xfe"):
		return utf16Charset(unicode.LittleEndian)
	case marked("\xfe\xff"):
		return utf16Charset(unicode.BigEndian)
	default:
		return c
	}
}

// CanScanUndecoded reports whether record boundaries can be found without decoding: every character is one byte, and the
// delimiters have their ASCII values.
func (c Charset) CanScanUndecoded(settings plan.Format) bool {
	table, ok := c.Encoding.(*charmap.Charmap)
	if !ok {
		return c.Encoding == nil
	}
	for _, b := range []byte("\r\n\"," + settings.Delimiter + settings.CSVDelimiter + settings.SpanBegin + settings.SpanEnd) {
		if b >= utf8.RuneSelf || table.DecodeByte(b) != rune(b) {
			return false
		}
	}
	return true
}

// ExtendsASCII reports whether ASCII text is stored unchanged.
func (c Charset) ExtendsASCII() bool {
	if c.Encoding == nil {
		return true
	}
	decoded, err := c.Encoding.NewDecoder().String("a\n")
	return err == nil && decoded == "a\n"
}

// Decode converts a stream to UTF-8.
func (c Charset) Decode(stored io.Reader) io.Reader {
	if c.Encoding == nil {
		return stored
	}
	if c.UnitBytes > 0 {
		stored = &unitReader{Reader: stored, unit: c.UnitBytes}
	}
	return c.Encoding.NewDecoder().Reader(stored)
}

// A unitReader fails at the end of a stream whose length is not a multiple of unit.
type unitReader struct {
	io.Reader
	unit, over int
}

func (r *unitReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.over = (r.over + n) % r.unit
	if r.over != 0 && errors.Is(err, io.EOF) {
		err = ErrHalfCharacter
	}
	return n, err
}
