package bundle

import (
	"bytes"
	"io"
	"path/filepath"
	"slices"
)

const (
	byteOrderMark = "\xef\xbb\xbf"
	// maxScriptBytes bounds what is mended in memory. A larger script carries a payload.
	maxScriptBytes = 16 << 20
)

// isFussy reports whether a file's name marks it for an interpreter that takes a CR for text.
func isFussy(name string) bool {
	return slices.Contains([]string{".sh", ".bash", ".awk", ".sed"}, filepath.Ext(name))
}

// isSource reports whether a file's name marks it as code.
func isSource(name string) bool {
	return isFussy(name) || slices.Contains([]string{".py", ".pl", ".rb", ".js", ".R", ".php", ".lua", ".jq"}, filepath.Ext(name))
}

// mend makes a member of it executable if it is a script, and undoes what an editor on Windows
// did to it. Any other member stays as it is.
func mend(m member, it item) (member, error) {
	if m.content == nil {
		return m, nil
	}
	start := make([]byte, min(m.size, int64(len(byteOrderMark+"#! /"))))
	if _, err := io.ReadFull(m.content, start); err != nil {
		return m, err
	}
	m.content = io.MultiReader(bytes.NewReader(start), m.content)
	if !hasInterpreterLine(start) && (it.kind == archiveItem || it.role == dataRole && !isFussy(m.name)) {
		return m, nil
	}
	m.mode |= 0o111
	if m.size > maxScriptBytes {
		return m, nil
	}
	text, err := io.ReadAll(m.content)
	text = withUnixText(text)
	m.content, m.size = bytes.NewReader(text), int64(len(text))
	return m, err
}

// hasInterpreterLine wants a path after the #!, since some data formats open with #! too.
func hasInterpreterLine(start []byte) bool {
	rest, ok := bytes.CutPrefix(bytes.TrimPrefix(start, []byte(byteOrderMark)), []byte("#!"))
	return ok && bytes.HasPrefix(bytes.TrimLeft(rest, " \t"), []byte("/"))
}

// withUnixText drops a byte-order mark and turns CRLF into LF. It spares a binary, and a script
// saved with LF in which a few lines end in CR on purpose.
func withUnixText(text []byte) []byte {
	if bytes.IndexByte(text, 0) >= 0 {
		return text
	}
	lf, crlf := []byte("\n"), []byte("\r\n")
	text = bytes.TrimPrefix(text, []byte(byteOrderMark))
	firstLine, _, _ := bytes.Cut(text, lf)
	if bytes.HasSuffix(firstLine, []byte("\r")) || 2*bytes.Count(text, crlf) >= bytes.Count(text, lf) {
		return bytes.ReplaceAll(text, crlf, lf)
	}
	return text
}
