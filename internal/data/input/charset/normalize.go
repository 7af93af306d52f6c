package charset

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"
)

// This file normalizes a lookup table that was saved on Windows or by a spreadsheet to the same lines that the file would
// give as input, so that grep, awk and join can match one against the other.

// IsUTF16 reports whether head starts with the byte-order mark of UTF-16.
func IsUTF16(head []byte) bool {
	return bytes.HasPrefix(head, []byte("\xff\xfe")) || bytes.HasPrefix(head, []byte("\xfe\xff"))
}

// A TextForm says how a text differs from LF-terminated lines. The zero value means clean text, or binary data.
type TextForm struct {
	utf16, utf32, crlf, hasBOM bool
	// crEnded is set if lines end in CR: the text has no LF, except perhaps as its last byte.
	crEnded bool
}

// ErrUnmarkedUTF16 is returned by InspectText for a file that is probably, but not certainly, text.
var ErrUnmarkedUTF16 = errors.New("looks like UTF-16 without a byte-order mark")

// Irregularity describes what would confuse a tool such as grep, or returns "".
func (f TextForm) Irregularity() string {
	switch {
	case f.utf32:
		return "is in UTF-32"
	case f.utf16:
		return "is in UTF-16"
	case f.crEnded:
		return "has CR line ends"
	case f.crlf:
		return "has CRLF line ends"
	case f.hasBOM:
		return "has a byte-order mark"
	}
	return ""
}

// InspectText reads a whole file and returns its form. It stops early at a sign of binary data: a NUL, a control character
// that text does not use, or invalid UTF-16.
func InspectText(r io.Reader) (TextForm, error) {
	file := bufio.NewReader(r)
	head, err := file.Peek(16)
	if err != nil && !errors.Is(err, io.EOF) {
		return TextForm{}, err
	}
	if isUnmarkedUTF16(head) {
		return TextForm{}, ErrUnmarkedUTF16
	}
	isUTF32 := bytes.HasPrefix(head, []byte("\xff\xfe\x00\x00")) || bytes.HasPrefix(head, []byte("\x00\x00\xfe\xff"))
	seen := textInspector{TextForm: TextForm{utf16: IsUTF16(head), utf32: isUTF32}, recent: []byte{'\n'}}
	if _, err := io.Copy(&seen, seen.decode(file)); errors.Is(err, errNoText) {
		return TextForm{}, nil
	} else if err != nil {
		return TextForm{}, err
	}
	endsInLF := seen.recent[len(seen.recent)-1] == '\n'
	seen.crEnded = seen.crs > 0 && seen.lfs == 0 || seen.lfs == 1 && endsInLF && (seen.crs > 1 || seen.crs == 1 && !seen.crlf)
	return seen.TextForm, nil
}

// isUnmarkedUTF16 looks for at least four characters of ASCII, each with a NUL on the same side.
func isUnmarkedUTF16(head []byte) bool {
	isASCIIAt := func(side int) bool {
		for i := 0; i+1 < len(head); i += 2 {
			if c := head[i+side]; head[i+1-side] != 0 || isControl(c) || c >= 0x80 {
				return false
			}
		}
		return true
	}
	return len(head) >= 8 && (isASCIIAt(0) || isASCIIAt(1))
}

// isControl reports whether a byte occurs only in binary data. Text may hold Hive's and ASCII's separators, colour escapes
// and Ctrl-Z.
func isControl(c byte) bool { return c == 0 || c >= 4 && c <= 6 || c >= 0x0e && c <= 0x19 }

func (f TextForm) decode(r io.Reader) io.Reader {
	if f.utf32 {
		return transform.NewReader(r, utf32.UTF32(utf32.LittleEndian, utf32.ExpectBOM).NewDecoder())
	}
	if f.utf16 {
		return transform.NewReader(r, unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder())
	}
	return r
}

var errNoText = errors.New("not text")

// A textInspector works out the TextForm of the bytes written to it.
type textInspector struct {
	TextForm
	crs, lfs int
	// recent keeps the last few bytes, because a CRLF or a byte-order mark may straddle two writes.
	recent []byte
}

func (t *textInspector) Write(p []byte) (int, error) {
	t.recent = append(t.recent, p...)
	if slices.ContainsFunc(p, isControl) || (t.utf16 || t.utf32) && bytes.Contains(t.recent, []byte("\ufffd")) {
		return 0, errNoText
	}
	t.crs, t.lfs = t.crs+bytes.Count(p, []byte("\r")), t.lfs+bytes.Count(p, []byte("\n"))
	t.crlf = t.crlf || t.crs > 0 && bytes.Contains(t.recent, []byte("\r\n"))
	t.hasBOM = t.hasBOM || bytes.IndexByte(t.recent, UTF8BOM[0]) >= 0 && bytes.Contains(t.recent, []byte("\n"+UTF8BOM))
	t.recent = append(t.recent[:0], t.recent[max(0, len(t.recent)-len(UTF8BOM)):]...)
	return len(p), nil
}

// Normalize converts a text of this form to LF line endings with no byte-order mark at the start of any line. UTF-16 and
// UTF-32 become UTF-8, and all other bytes are unchanged.
func (f TextForm) Normalize(r io.Reader) io.Reader {
	return transform.NewReader(f.decode(r), &lineCleaner{crEndsLine: f.crEnded})
}

type lineCleaner struct{ crEndsLine, inLine bool }

func (c *lineCleaner) Reset() { c.inLine = false }

func (c *lineCleaner) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for read < len(src) {
		rest := src[read:]
		switch {
		case !atEOF && len(rest) < len(UTF8BOM):
			return written, read, transform.ErrShortSrc
		case written == len(dst):
			return written, read, transform.ErrShortDst
		case !c.inLine && bytes.HasPrefix(rest, []byte(UTF8BOM)):
			read += len(UTF8BOM)
		case rest[0] == '\r' && len(rest) > 1 && rest[1] == '\n':
			read++
		case rest[0] == '\n', rest[0] == '\r' && c.crEndsLine:
			dst[written], c.inLine = '\n', false
			written, read = written+1, read+1
		default:
			dst[written], c.inLine = rest[0], true
			written, read = written+1, read+1
		}
	}
	return written, read, nil
}

// IsWide reports whether the text is in UTF-16 or UTF-32.
func (f TextForm) IsWide() bool { return f.utf16 || f.utf32 }

// HasCRLF reports whether any of the text's lines ends in CRLF.
func (f TextForm) HasCRLF() bool { return f.crlf }
