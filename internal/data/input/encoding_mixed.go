package input

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"sluice/internal/plan"
)

// This file finds text that is not in the encoding of what surrounds it.

// checkEncodings refuses a file in UTF-8 that the source's encoding would garble.
func (d dataSet) checkEncodings(ctx context.Context) error {
	named, _ := namedCharset(d.Format.Encoding) // checkFormat has passed it.
	if named.encoding == nil || !named.extendsASCII() || !d.Format.ByContent() {
		return nil
	}
	_, isSingleByte := named.encoding.(*charmap.Charmap)
	return d.eachFile(ctx, func(ctx context.Context, _ *surveyor, i int) error {
		if !isSurelyUTF8(ReadPrefix(ctx, d.files[i]), isSingleByte) {
			return nil
		}
		return stopFor(d.files[i].Location, "read it in a [[source]] of its own with no encoding, and exclude it from this one; or remove encoding if all files are like it",
			"is in UTF-8, which encoding = %q would garble", d.Format.Encoding)
	})
}

// isSurelyUTF8 reports whether a file's start is valid UTF-8, and by more than chance. One with a mark is read by that.
func isSurelyUTF8(start []byte, amongSingleBytes bool) bool {
	const enoughCharacters = 8
	if end := bytes.LastIndexByte(start, '\n'); end >= 0 {
		start = start[:end]
	}
	if !utf8.Valid(start) || bytes.HasPrefix(start, []byte(utf8Mark)) {
		return false
	}
	characters := 0
	for _, r := range string(start) {
		if r >= utf8.RuneSelf {
			characters++
			isLatinOrPunctuation := r <= 0xff || r >= 0x2010 && r <= 0x20ac
			if characters == enoughCharacters || amongSingleBytes && isLatinOrPunctuation {
				return true
			}
		}
	}
	return false
}

// appendedKind names what a line of text starts with if that is no text of the same kind, as after
// PowerShell's >> or gzip -c >> on a log. It looks at a few bytes only.
func appendedKind(line []byte) string {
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

// isASCIIReadAsUTF16 reports whether a last line is what lines of ASCII become when they follow UTF-16.
func isASCIIReadAsUTF16(line []byte) bool {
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

// checkAppended refuses a line at which a file goes on in another form.
func (f *feeder) checkAppended(line []byte) error {
	kind := appendedKind(line)
	if kind == "" && f.tookTail && f.marked && isASCIIReadAsUTF16(line) {
		kind = "8-bit text after UTF-16"
	}
	if kind == "" || !f.format.ByContent() || f.format.Delimiter != "" || f.format.Pairing != plan.Unpaired {
		return nil
	}
	return f.stop(fmt.Sprintf("save its two parts as two files, or leave it out with %s", f.excludeLine()), "goes on as %s, which was appended to it", kind)
}
