package input

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"sluice/internal/data/format"
	"sluice/internal/data/input/filename"
	"sluice/internal/plan"
	"sluice/internal/storage"
)

// This file checks each table's first rows against the job's settings for its delimiter, titles and header.

// UseColumns is appended to errors about a file whose delimiter, titles or header do not match the job's settings.
const UseColumns = `; or name the fields to read in columns = ["…"], which reads a table however it was saved`

// checkedRows is enough to get past the titles that spreadsheets put above a table.
const checkedRows = 20

// isTable reports whether the current stream is checked as delimited text: the format is CSV, or header is set and the
// file has a suffix such as .tsv or is named like a job's part.
func (r *reader) isTable() bool {
	if !r.settings.CheckTables || r.settings.Kind == plan.CSVFormat {
		return r.settings.CheckTables
	}
	name := r.Name()
	return r.settings.Header != plan.NoHeader &&
		(slices.Contains(filename.TableSuffixes, filename.TypeSuffix(name)) || strings.HasPrefix(storage.Name(name), "part-"))
}

func (r *reader) skipSeparatorLine() error {
	declared := format.SeparatorLine(r.Window)
	if declared == "" {
		return nil
	}
	if r.declared.Kind == plan.CSVFormat && declared != string(r.Comma) {
		return r.wrongDelimiter(declared)
	}
	r.preambleLines++
	_, err := r.NextLine(true)
	return err
}

func (r *reader) wrongDelimiter(found string) error {
	return r.Errorf(fmt.Sprintf("set csv_delimiter = %q, in a source of its own if other files differ; or remove format if it is one column"+UseColumns, found),
		"has %q between its fields, not %q", found, r.Comma)
}

// firstRows returns the next few complete records in the buffer, without consuming them.
func (r *reader) firstRows() (rows []string) {
	ahead := r.Scanner
	ahead.AtEOF = true
	for len(rows) < checkedRows {
		next, err := ahead.Next()
		if err != nil || next.Unterminated && !r.AtEOF {
			break
		}
		rows = append(rows, string(next.Text))
	}
	return rows
}

// A TableHeader is the header row of one table, with its column names in lower case.
type TableHeader struct {
	File, Row string
	Names     []string
}

// checkTable checks the delimiter and titles of a table whose preamble has been skipped. It returns nil if there is no
// header.
func (r *reader) checkTable(header *format.RawRecord) (*TableHeader, error) {
	rows := r.firstRows()
	if header != nil {
		rows = slices.Insert(rows, 0, string(header.Text))
	}
	filled := slices.DeleteFunc(slices.Clone(rows), func(row string) bool { return format.IsBlankRow([]byte(row)) })
	if len(filled) == 0 {
		return nil, nil
	}
	isDeclared, delimiter := r.declared.Kind == plan.CSVFormat, string(r.Comma)
	if !isDeclared {
		delimiter = cmp.Or(map[string]string{".csv": ",", ".psv": "|"}[filename.TypeSuffix(r.Name())], "\t")
	}
	found := cmp.Or(format.OtherDelimiter(filled, delimiter, header != nil), delimiter)
	if isDeclared && found != delimiter {
		return nil, r.wrongDelimiter(found)
	}
	titles := format.TitleRows(rows, found, header != nil)
	if titles == 0 && isDeclared && len(filled) > 3 && format.CountFields(filled[len(filled)-1], found) == 1 { // Title rows may have hidden the real delimiter.
		if other := format.OtherDelimiter(filled[len(filled)/2:], delimiter, false); other != "" {
			return nil, r.wrongDelimiter(other)
		}
	}
	if titles > 0 && (isDeclared || header != nil) && (titles > 1 || !r.isNarrowRow(rows, found)) {
		above := r.preambleLines
		if header != nil {
			above -= LineCount(r.settings, header.Text)
		}
		otherwise := map[plan.Header]string{
			plan.NoHeader:     "remove format",
			plan.SkipHeader:   fmt.Sprintf("set title_lines = %d in place of header", above+1),
			plan.RepeatHeader: "give it a name for each column",
		}[r.settings.Header]
		return nil, r.Errorf(fmt.Sprintf("set title_lines = %d; or, if that is no title, %s", above+int64(titles), otherwise)+UseColumns,
			"starts with %.60q, which is narrower than the table below it", rows[0])
	}
	if header == nil {
		return nil, nil
	}
	return &TableHeader{File: r.Name(), Row: rows[0], Names: format.Cells(strings.ToLower(rows[0]), found)}, nil
}

// isNarrowRow reports whether a first row that has fewer fields than the second belongs to the table, and is not a
// title. It does if it is a header to skip that has data right below it. In a table with no header, it does if it
// resembles the values below it.
func (r *reader) isNarrowRow(rows []string, delimiter string) bool {
	first, second := format.Cells(rows[0], delimiter), format.Cells(rows[1], delimiter)
	isNumber := func(cell string) bool {
		_, err := strconv.ParseFloat(cell, 64)
		return err == nil
	}
	switch r.settings.Header {
	case plan.SkipHeader: // Columns may have numbers as names, but the first rarely does.
		return len(second) > 0 && (isNumber(second[0]) || strings.HasPrefix(rows[0], "#") && slices.ContainsFunc(second, isNumber))
	case plan.NoHeader:
		hasNumbers := slices.ContainsFunc(rows[1:], func(row string) bool { return slices.ContainsFunc(format.Cells(row, delimiter), isNumber) })
		return isNumber(first[0]) || !hasNumbers && (!strings.Contains(first[0], " ") || strings.Contains(strings.Join(rows[1:], ""), first[0]))
	default:
		return false
	}
}
