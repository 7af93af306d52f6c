package ship

import (
	"bytes"
	"io"

	"golang.org/x/text/encoding/unicode"

	"sluice/internal/bundle"
	"sluice/internal/bundle/codescan"
	"sluice/internal/data/input/charset"
)

const (
	byteOrderMark = "\xef\xbb\xbf"
	// sniffedBytes is enough for a byte-order mark and "#! /", even in UTF-16.
	sniffedBytes = 10
	// maxScriptBytes limits what is normalized in memory. A larger script has embedded data, and is left
	// unchanged.
	maxScriptBytes = 16 << 20
)

// isScript reports whether a member of an item is a script, judging by its name, its first bytes and the item's
// role.
func isScript(name string, start []byte, it item) bool {
	return hasInterpreterLine(start) || codescan.BreaksOnCRLF(name) || it.kind != archiveItem && it.role != dataRole ||
		codescan.IsSource(name) && charset.IsUTF16(start) // PowerShell's > writes UTF-16.
}

// normalizeScript makes a script executable and converts it to UTF-8 with LF line ends. It leaves any other member
// unchanged.
func normalizeScript(m bundle.Member, it item) (normalized bundle.Member, script bool, err error) {
	if m.Content == nil {
		return m, false, nil
	}
	start := make([]byte, min(m.Size, sniffedBytes))
	if _, err := io.ReadFull(m.Content, start); err != nil {
		return m, false, err
	}
	if file, ok := m.Content.(io.ReaderAt); ok {
		m.Content = io.NewSectionReader(file, 0, m.Size)
	} else {
		m.Content = io.MultiReader(bytes.NewReader(start), m.Content)
	}
	if !isScript(m.Name, start, it) {
		return m, false, nil
	}
	m.Mode |= 0o111
	if m.Size > maxScriptBytes {
		return m, true, nil
	}
	text, err := io.ReadAll(m.Content)
	text = withUnixText(text)
	m.Content, m.Size = bytes.NewReader(text), int64(len(text))
	return m, true, err
}

// hasInterpreterLine requires a path after the #!, since some data formats also start with #!.
func hasInterpreterLine(start []byte) bool {
	rest, ok := bytes.CutPrefix(stripBOM(start), []byte("#!"))
	return ok && bytes.HasPrefix(bytes.TrimLeft(rest, " \t"), []byte("/"))
}

// stripBOM removes a byte-order mark, and converts UTF-16 that has one to UTF-8.
func stripBOM(text []byte) []byte {
	if charset.IsUTF16(text) {
		text, _ = unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Bytes(text) // Decoding fails only if the mark is missing.
	}
	return bytes.TrimPrefix(text, []byte(byteOrderMark))
}

// withUnixText returns a script as UTF-8 with LF line ends and no byte-order mark. It leaves a binary unchanged, and
// keeps the CRs of a script that has mostly LF line ends, since they are probably deliberate.
func withUnixText(saved []byte) []byte {
	text := stripBOM(saved)
	if bytes.IndexByte(text, 0) >= 0 {
		return saved
	}
	cr, lf, crlf := []byte("\r"), []byte("\n"), []byte("\r\n")
	switch firstLine, _, hasLF := bytes.Cut(text, lf); {
	case !hasLF:
		return bytes.ReplaceAll(text, cr, lf)
	case bytes.HasSuffix(firstLine, cr) || 2*bytes.Count(text, crlf) >= bytes.Count(text, lf):
		return bytes.ReplaceAll(text, crlf, lf)
	}
	return text
}
