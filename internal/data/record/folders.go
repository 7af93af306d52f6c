package record

import (
	"fmt"
	"unicode"
	"unicode/utf8"

	"github.com/zeebo/xxh3"

	"sluice/internal/data/record/scan"
	"sluice/spill"
)

// ByFirstField returns a Writer that calls take with each line's first field and the rest of the line after the
// separator, including the LF. Both are valid only during the call.
func ByFirstField(separator string, take func(field, rest []byte) error) Writer {
	fields := scan.NewKeyFinder(separator, 1)
	return &blockWriter{parse: parseLines(fields, false, func(lines spill.Batch) error {
		for _, line := range lines.Records {
			if err := take(lines.Data[line.Key:line.Value], lines.Data[fields.ValueStart(line):line.End]); err != nil {
				return err
			}
		}
		return nil
	})}
}

// maxNameBytes is the longest file name that common file systems allow.
const maxNameBytes = 255

// FolderName maps a field to a unique folder name that is not empty or hidden, and has no slash. Unsafe bytes and those
// that are not printable UTF-8 are written as %XX. A name that is too long is truncated and ends in a hash.
func FolderName(field []byte) string {
	if len(field) == 0 {
		return "%empty"
	}
	const hashBytes = len("%~") + 32
	var name []byte
	fits := 0
	for rest := field; len(rest) > 0 && len(name) <= maxNameBytes; {
		r, size := utf8.DecodeRune(rest)
		wouldHide := len(name) == 0 && (r == '.' || r == '_')
		if wouldHide || r == '/' || r == '\\' || r == '%' || r == utf8.RuneError && size == 1 || !unicode.IsGraphic(r) {
			for _, b := range rest[:size] {
				name = fmt.Appendf(name, "%%%02X", b)
			}
		} else {
			name = append(name, rest[:size]...)
		}
		rest = rest[size:]
		if len(name) <= maxNameBytes-hashBytes {
			fits = len(name)
		}
	}
	if len(name) > maxNameBytes {
		name = fmt.Appendf(name[:fits], "%%~%x", xxh3.Hash128(field).Bytes())
	}
	return string(name)
}
