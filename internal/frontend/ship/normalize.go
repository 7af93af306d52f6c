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
	// sniffedBytes holds a mark and "#! /", in UTF-16 too.
	sniffedBytes = 10
	// maxScriptBytes bounds what is mended in memory. A larger script carries a payload.
	maxScriptBytes = 16 << 20
)

// isScript reports whether a member of it, which starts so, is for an interpreter.
func isScript(name string, start []byte, it item) bool {
	return hasInterpreterLine(start) || codescan.BreaksOnCRLF(name) || it.kind != archiveItem && it.role != dataRole ||
		codescan.IsSource(name) && charset.IsUTF16(start) // As PowerShell's > saves it.
}

// mend makes a member of it executable if it is a script, and undoes what an editor on Windows
// did to it. Any other member stays as it is.
func mend(m bundle.Member, it item) (mended bundle.Member, script bool, err error) {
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

// hasInterpreterLine wants a path after the #!, since some data formats open with #! too.
func hasInterpreterLine(start []byte) bool {
	rest, ok := bytes.CutPrefix(unmarked(start), []byte("#!"))
	return ok && bytes.HasPrefix(bytes.TrimLeft(rest, " \t"), []byte("/"))
}

// unmarked drops a byte-order mark, and turns UTF-16 that has one into UTF-8.
func unmarked(text []byte) []byte {
	if charset.IsUTF16(text) {
		text, _ = unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Bytes(text) // Only a missing mark fails it.
	}
	return bytes.TrimPrefix(text, []byte(byteOrderMark))
}

// withUnixText gives a script as UTF-8 with no mark and LF line ends. It spares a binary, and a script
// saved with LF in which a few lines end in CR on purpose.
func withUnixText(saved []byte) []byte {
	text := unmarked(saved)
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
