package charset

import (
	"bytes"
	"encoding/binary"
	"slices"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// This file detects text that is in a different encoding from the rest of its file or source.

// WouldGarble reports whether decoding a file from this charset would garble it, because its start has non-ASCII text
// that is already valid UTF-8. It is false for a file with a byte-order mark, which overrides the charset anyway.
func (c Charset) WouldGarble(start []byte) bool {
	const enoughCharacters = 8
	_, isSingleByte := c.Encoding.(*charmap.Charmap)
	if end := bytes.LastIndexByte(start, '\n'); end >= 0 {
		start = start[:end]
	}
	if !utf8.Valid(start) || bytes.HasPrefix(start, []byte(UTF8BOM)) {
		return false
	}
	characters := 0
	for _, r := range string(start) {
		if r >= utf8.RuneSelf {
			characters++
			isLatinOrPunctuation := r <= 0xff || r >= 0x2010 && r <= 0x20ac
			if characters == enoughCharacters || isSingleByte && isLatinOrPunctuation {
				return true
			}
		}
	}
	return false
}

// AppendedKind returns "gzip data" or "UTF-16" if a line of 8-bit text starts with such data, as after `gzip -c >>` or
// PowerShell's >> on a log. Otherwise it returns "". It looks at only a few bytes.
func AppendedKind(line []byte) string {
	const judgedBytes = 14
	switch {
	case len(line) < 4 || line[0] >= ' ' && line[0] != 0xff && line[1] != 0:
		return ""
	case bytes.HasPrefix(line, []byte("\x1f\x8b\x08")):
		return "gzip data"
	case bytes.HasPrefix(line, []byte("\xff\xfe")) && line[2] != 0 && line[3] == 0:
		return "UTF-16"
	}
	line = bytes.TrimPrefix(line, []byte{0})
	if len(line) < judgedBytes {
		return ""
	}
	for pair := range slices.Chunk(line[:judgedBytes], 2) {
		if !isPlainASCII(pair[0]) || pair[1] != 0 {
			return ""
		}
	}
	return "UTF-16"
}

func isPlainASCII(c byte) bool { return c >= ' ' && c <= '~' || c == '\t' || c == '\r' || c == '\n' }

// IsASCIIReadAsUTF16 reports whether a decoded last line is really ASCII lines that were appended to a UTF-16 file.
func IsASCIIReadAsUTF16(line []byte) bool {
	if len(line) < 6 || line[0] < utf8.RuneSelf {
		return false
	}
	var stored []byte
	for _, unit := range utf16.Encode(bytes.Runes(line)) {
		stored = binary.LittleEndian.AppendUint16(stored, unit)
	}
	return stored[len(stored)-1] == '\n' && bytes.Count(stored, []byte{'\n'}) <= len(stored)/4 &&
		!slices.ContainsFunc(stored, func(c byte) bool { return !isPlainASCII(c) })
}
