package record

import (
	"fmt"
	"unicode"
	"unicode/utf8"

	"github.com/zeebo/xxh3"

	"sluice/internal/data/record/scan"
	"sluice/spill"
)

// ByFirstField cuts lines after their first field, and calls take with that and what follows the
// separator, LF included. Both are valid only during the call.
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

// maxNameBytes is the longest name that file systems take.
const maxNameBytes = 255

// FolderName gives each field a name of its own that is never empty, hidden or more than one
// element. Bytes that could make it so, or that are not printable UTF-8, are written as %XX.
func FolderName(field []byte) string {
	if len(field) == 0 {
		return "%empty"
	}
	const hashBytes = len("%~") + 32
	var name []byte
	fits := 0
	for rest := field; len(rest) > 0 && len(name) <= maxNameBytes; {
		r, size := utf8.DecodeRune(rest)
		hides := len(name) == 0 && (r == '.' || r == '_')
		if hides || r == '/' || r == '\\' || r == '%' || r == utf8.RuneError && size == 1 || !unicode.IsGraphic(r) {
			for _, b := range rest[:size] {
				name = fmt.Appendf(name, "%%%02X", b)
			}
		} else {
			name = append(name, rest[:size]...)
		}
		if rest = rest[size:]; len(name) <= maxNameBytes-hashBytes {
			fits = len(name)
		}
	}
	if len(name) > maxNameBytes {
		name = fmt.Appendf(name[:fits], "%%~%x", xxh3.Hash128(field).Bytes())
	}
	return string(name)
}
