package input

import (
	"bytes"
	"context"
	"iter"
	"slices"

	"sluice/internal/plan"
)

// fields yields a CSV row's fields as they are written, quotes and all.
func fields(row, delimiter []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		c := cutter{comma: delimiter}
		for rest := row; ; {
			from := 0
			if len(rest) > 0 && rest[0] == '"' {
				from = max(c.afterField(rest, 1, true), 0)
			}
			length := bytes.Index(rest[from:], delimiter)
			if length < 0 {
				yield(rest)
				return
			}
			if !yield(rest[:from+length]) {
				return
			}
			rest = rest[from+length+len(delimiter):]
		}
	}
}

// tidyRow gives a record as the mapper gets it, which is valid until the next call. A table's header
// is no data where it recurs, as it does in files that were joined with cat; nor is a blank line of
// CSV, nor the empty rows that a spreadsheet leaves below its table.
func (f *feeder) tidyRow(row []byte) (tidy []byte, isData bool, err error) {
	if err := f.checkAppended(row); err != nil {
		return nil, false, err
	}
	row = f.unquoted(row)
	if f.isHeaderAgain(row) {
		return nil, false, nil
	}
	if f.dropsBlankRows() && f.isBlank(row) {
		if !bytes.Contains(row, f.comma) {
			return nil, false, nil
		}
		row = bytes.Clone(row) // Looking ahead moves the window.
		if isLast, err := f.passLastEmptyRows(); isLast || err != nil {
			return nil, false, err
		}
	}
	switch {
	case f.comma == nil:
	case f.format.Unmapped != nil && bytes.IndexByte(row, '"') >= 0:
		row, err = f.checkShuffled(row)
	case f.format.OneLineRows && bytes.IndexByte(row, '\n') >= 0:
		err = f.tornRow(row)
	}
	return row, true, err
}

// isHeaderAgain reports whether a row is the table's header, however either is quoted.
func (f *feeder) isHeaderAgain(row []byte) bool {
	if len(f.tableHeader) == 0 || f.comma == nil || len(row) > 3*len(f.tableHeader)+2 {
		return len(f.tableHeader) > 0 && bytes.Equal(row, f.tableHeader)
	}
	for header := f.tableHeader; ; row, header = row[1:], header[1:] {
		row, header = bytes.TrimLeft(row, `"`), bytes.TrimLeft(header, `"`)
		if len(row) == 0 || len(header) == 0 || row[0] != header[0] {
			return len(row)+len(header) == 0
		}
	}
}

// passLastEmptyRows passes over the rest of the text if that is only empty rows. No split starts at
// one, so those at the end of any other piece than a file's last have data below them.
func (f *feeder) passLastEmptyRows() (passed bool, err error) {
	const mostBytes = 32 << 20
	endsText := f.piece.Exact != nil || isWhole(f.piece) || f.piece.End >= f.file.Size
	if !endsText || f.offset <= f.nextDataAt {
		return false, nil
	}
	for {
		rest := bytes.TrimLeft(f.window, " \t\r\n"+dosEndOfFile+string(f.comma))
		if len(rest) > 0 || len(f.window) > mostBytes {
			f.nextDataAt = f.offset + int64(len(f.window)-len(rest))
			return false, nil
		}
		if f.last {
			f.advance(len(f.window))
			return true, nil
		}
		if err := f.fill(); err != nil {
			return false, err
		}
	}
}

func (f *feeder) dropsBlankRows() bool {
	return f.format.CheckTables && f.declared.Kind == plan.CSVFormat
}

func (f *feeder) isBlank(row []byte) bool {
	return !slices.ContainsFunc(row, func(b byte) bool { return b != ' ' && b != '\t' && bytes.IndexByte(f.comma, b) < 0 })
}

// areAllData reports whether tidyRow would keep each of some whole lines that have no quotes.
func (f *feeder) areAllData(lines []byte) bool {
	if appendedKind(lines[bytes.LastIndexByte(lines[:len(lines)-1], '\n')+1:]) != "" {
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
	if f.comma != nil && bytes.IndexByte(header, '"') >= 0 {
		header = bytes.ReplaceAll(header, []byte(`"`), nil)
	}
	return len(header) == 0 || !bytes.Contains(lines, header)
}

func (r *reader) unquoted(row []byte) []byte {
	keeps := (r.format.KeepQuotes || r.declared.KeepQuotes) && !r.file.Reading.Unquoted
	if r.comma == nil || !r.format.CheckTables || keeps || bytes.IndexByte(row, '"') < 0 {
		return row
	}
	r.row = appendUnquoted(r.row[:0], row, r.comma)
	return r.row
}

// appendUnquoted drops the quotes that a field does not need, so that "Rome" and Rome are one value
// to tools that do not read CSV.
func appendUnquoted(tidy, row, delimiter []byte) []byte {
	if string(row) == `""` || bytes.Contains(row, []byte(`\"`)) { // Where the fields of the second end is not certain.
		return append(tidy, row...)
	}
	for field := range fields(row, delimiter) {
		value, _ := withoutNeedlessQuotes(field, delimiter)
		tidy = append(append(tidy, value...), delimiter...)
	}
	return tidy[:len(tidy)-len(delimiter)]
}

func withoutNeedlessQuotes(field, delimiter []byte) (value []byte, hadThem bool) {
	if len(field) >= 2 && field[0] == '"' && field[len(field)-1] == '"' && !needsQuotes(field[1:len(field)-1], delimiter) {
		return field[1 : len(field)-1], true
	}
	return field, false
}

func needsQuotes(value, delimiter []byte) bool {
	for _, b := range value {
		if b == '"' || b == '\n' || b == '\r' || b == delimiter[0] {
			return true
		}
	}
	return string(value) == `\N` // Unquoted, that is a database's NULL.
}

// checkShuffled refuses a row that goes to the shuffle with no mapper, and would be torn there: the
// shuffle knows lines and separators, but no quotes.
func (f *feeder) checkShuffled(row []byte) ([]byte, error) {
	shuffle := f.format.Unmapped
	key := keyOf(row, shuffle.Key)
	switch {
	case len(key) < len(row) && f.endsInQuotes(key):
		return nil, f.stop(useCSVMapper, "has the key's separator inside quotes, in %.60q", row)
	case bytes.IndexByte(row, '\n') < 0:
		return row, nil
	case shuffle.Builtin == plan.Count && bytes.IndexByte(key, '\n') < 0:
		return key, nil
	default:
		return nil, f.tornRow(row)
	}
}

const useCSVMapper = "use a mapper that reads CSV, and prints each key with its value on one line"

func (f *feeder) tornRow(row []byte) error {
	return f.stop(useCSVMapper, "has a newline inside quotes, which would make two lines of %.60q", row)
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

func (f *feeder) endsInQuotes(start []byte) bool {
	_, size := f.cutCSV(start, true)
	return size == openQuote
}

// unhashEmptyEnds takes the hashes from each piece that ends in a row with no value. Whether that is a
// record depends on what follows the piece, so its own bytes do not identify it.
func (s *surveyor) unhashEmptyEnds(ctx context.Context, f *cutFile) error {
	const endBytes = 4 << 10
	if !s.format.CheckTables || s.declared.Kind != plan.CSVFormat {
		return nil
	}
	for i := range f.pieces {
		piece := &f.pieces[i]
		if err := s.openStored(ctx, max(piece.Start, piece.End-endBytes), piece.End); err != nil {
			return err
		}
		if err := s.fill(); err != nil {
			return err
		}
		end := bytes.TrimRight(s.window, " \t\r\n"+dosEndOfFile)
		lastRow := end[bytes.LastIndexAny(end, "\r\n")+1:]
		if len(bytes.Trim(lastRow, " \t"+string(s.comma))) == 0 {
			piece.Hashes = nil
		}
	}
	return nil
}
