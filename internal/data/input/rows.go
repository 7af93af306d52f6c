package input

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"sluice/internal/data/format"
	"sluice/internal/data/input/charset"
	"sluice/internal/plan"
)

// normalizeRow returns a record as the mapper should get it, valid until the next call. isData is false for a header
// row that recurs, as in concatenated files, for a blank line of CSV, and for the empty rows that a spreadsheet leaves
// at the end.
func (f *feeder) normalizeRow(row []byte) (tidy []byte, isData bool, err error) {
	if err := f.checkAppended(row); err != nil {
		return nil, false, err
	}
	row = f.normalizeQuotes(row)
	if f.isRepeatedHeader(row) {
		return nil, false, nil
	}
	if f.dropsBlankRows() && f.isBlank(row) {
		if !bytes.Contains(row, f.Comma) {
			return nil, false, nil
		}
		row = bytes.Clone(row) // Looking ahead may overwrite the scanner's buffer.
		if isLast, err := f.skipTrailingEmptyRows(); isLast || err != nil {
			return nil, false, err
		}
	}
	switch {
	case f.Comma == nil:
	case f.settings.Unmapped != nil && bytes.IndexByte(row, '"') >= 0:
		row, err = f.checkShuffled(row)
	case f.settings.OneLineRows && bytes.IndexByte(row, '\n') >= 0:
		err = f.multilineRowError(row)
	}
	return row, true, err
}

// isRepeatedHeader reports whether a row equals the table's header, ignoring quotes.
func (f *feeder) isRepeatedHeader(row []byte) bool {
	if len(f.tableHeader) == 0 || f.Comma == nil || len(row) > 3*len(f.tableHeader)+2 {
		return len(f.tableHeader) > 0 && bytes.Equal(row, f.tableHeader)
	}
	for header := f.tableHeader; ; row, header = row[1:], header[1:] {
		row, header = bytes.TrimLeft(row, `"`), bytes.TrimLeft(header, `"`)
		if len(row) == 0 || len(header) == 0 || row[0] != header[0] {
			return len(row)+len(header) == 0
		}
	}
}

// skipTrailingEmptyRows skips the rest of the stream if it is all empty rows. Planning finds the start of every
// piece of CSV, and never puts one at an empty row. So all of a file's trailing empty rows are in its last piece.
func (f *feeder) skipTrailingEmptyRows() (passed bool, err error) {
	const mostBytes = 32 << 20
	endsText := f.piece.Exact != nil || IsWhole(f.piece) || f.piece.End >= f.File.Size
	if !endsText || f.Offset <= f.nextDataAt {
		return false, nil
	}
	for {
		rest := bytes.TrimLeft(f.Window, " \t\r\n"+format.DOSEndOfFile+string(f.Comma))
		if len(rest) > 0 || len(f.Window) > mostBytes {
			f.nextDataAt = f.Offset + int64(len(f.Window)-len(rest))
			return false, nil
		}
		if f.AtEOF {
			f.Advance(len(f.Window))
			return true, nil
		}
		if err := f.Fill(); err != nil {
			return false, err
		}
	}
}

func (f *feeder) dropsBlankRows() bool {
	return f.settings.CheckTables && f.declared.Kind == plan.CSVFormat
}

func (f *feeder) isBlank(row []byte) bool {
	return !slices.ContainsFunc(row, func(b byte) bool { return b != ' ' && b != '\t' && bytes.IndexByte(f.Comma, b) < 0 })
}

// areAllData reports whether normalizeRow would keep every one of these complete, unquoted lines.
func (f *feeder) areAllData(lines []byte) bool {
	if charset.AppendedKind(lines[bytes.LastIndexByte(lines[:len(lines)-1], '\n')+1:]) != "" {
		return false
	}
	if f.dropsBlankRows() {
		for line := range bytes.Lines(lines) {
			if f.isBlank(line[:len(line)-1]) {
				return false
			}
		}
	}
	header := f.tableHeader
	if f.Comma != nil && bytes.IndexByte(header, '"') >= 0 {
		header = bytes.ReplaceAll(header, []byte(`"`), nil)
	}
	return len(header) == 0 || !bytes.Contains(lines, header)
}

func (r *reader) normalizeQuotes(row []byte) []byte {
	keeps := (r.settings.KeepQuotes || r.declared.KeepQuotes) && !r.File.Reading.Unquoted
	if r.Comma == nil || !r.settings.CheckTables || keeps || bytes.IndexByte(row, '"') < 0 {
		return row
	}
	r.row = format.AppendUnquoted(r.row[:0], row, r.Comma)
	return r.row
}

// checkShuffled refuses a row that goes to the shuffle with no mapper and would be broken there, because the shuffle splits
// at newlines and separators even inside quotes.
func (f *feeder) checkShuffled(row []byte) ([]byte, error) {
	shuffle := f.settings.Unmapped
	key := keyOf(row, shuffle.Key)
	switch {
	case len(key) < len(row) && f.EndsInQuotes(key):
		return nil, f.Errorf(useCSVMapper, "has the key's separator inside quotes, in %.60q", row)
	case bytes.IndexByte(row, '\n') < 0:
		return row, nil
	case shuffle.Builtin == plan.Count && bytes.IndexByte(key, '\n') < 0:
		return key, nil
	default:
		return nil, f.multilineRowError(row)
	}
}

const useCSVMapper = "use a mapper that reads CSV, and prints each key with its value on one line" + UseColumns

func (f *feeder) multilineRowError(row []byte) error {
	return f.Errorf(useCSVMapper, "has a newline inside quotes, which would make two lines of %.60q", row)
}

func keyOf(row []byte, key plan.Key) []byte {
	end := -len(key.Separator)
	for range key.Fields {
		end += len(key.Separator)
		length := bytes.Index(row[end:], []byte(key.Separator))
		if length < 0 {
			return row
		}
		end += length
	}
	return row[:max(end, 0)]
}

// checkAppended fails at a line where data in another encoding, or compressed data, was appended to the file.
func (f *feeder) checkAppended(line []byte) error {
	kind := charset.AppendedKind(line)
	if kind == "" && f.SawUnterminated && f.hasBOM && charset.IsASCIIReadAsUTF16(line) {
		kind = "8-bit text after UTF-16"
	}
	if kind == "" || !f.settings.ByContent() || f.settings.Delimiter != "" || f.settings.Pairing != plan.Unpaired {
		return nil
	}
	if format.Of(f.Name(), f.settings).Kind == plan.WARCFormat {
		return f.Errorf(`set format = "warc" to get each record as a JSON line`, "is a web archive with binary records, which are not lines of text")
	}
	return f.Errorf(fmt.Sprintf("save its two parts as two files, or leave it out with %s", f.ExcludeSetting()), "goes on as %s, which was appended to it", kind)
}

// EachCSVRow calls visit for the data rows of all the CSV in a file, as they are written. It skips any run of lines for
// which skip returns true.
func (s *Inspector) EachCSVRow(ctx context.Context, file plan.File, skip func(lines []byte) bool, visit func(name string, row, delimiter []byte)) error {
	return s.withFile(file, func() error {
		err := s.openStart(ctx, file.Size, decoded)
		for more := true; more && err == nil; more, err = s.nextStream(ctx) {
			if err := s.eachRowOfStream(ctx, skip, visit); err != nil && !errors.Is(err, format.ErrEnd) {
				return err
			}
		}
		return err
	})
}

func (r *reader) eachRowOfStream(ctx context.Context, skips func([]byte) bool, visit func(name string, row, delimiter []byte)) error {
	if err := r.chooseSyntax(ctx, decoded); err != nil || r.Comma == nil {
		return err
	}
	header, err := r.skipPreamble()
	if err != nil {
		return err
	}
	name, headerText := r.Name(), ""
	if header != nil {
		headerText = string(header.Text)
	}
	for tried := int64(0); ; {
		if r.Offset >= tried {
			lines := r.WholeLines(inspectBytes)
			tried = r.Offset + int64(len(lines))
			if len(lines) > 0 && skips(lines) {
				r.Advance(len(lines))
			}
		}
		next, err := r.Next()
		if err != nil {
			return err
		}
		if string(next.Text) != headerText {
			visit(name, next.Text, r.Comma)
		}
	}
}
