package splitter

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"sluice/internal/data/format"
	"sluice/internal/data/input"
	"sluice/internal/data/input/charset"
	"sluice/internal/data/input/filename"
	"sluice/internal/plan"
)

// checkContents checks the encodings and CSV quoting of a stage's files.
func checkContents(ctx context.Context, sets []fileSet, sides [][]plan.SideFile) error {
	for _, set := range sets {
		if err := set.checkEncodings(ctx); err != nil {
			return err
		}
	}
	return decideQuoting(ctx, sets, sides)
}

// checkEncodings refuses a UTF-8 file that the source's encoding setting would garble.
func (d fileSet) checkEncodings(ctx context.Context) error {
	named, _ := charset.Lookup(d.Format.Encoding) // checkFormat has validated the name.
	if named.Encoding == nil || !named.ExtendsASCII() || !d.Format.ByContent() {
		return nil
	}
	return d.eachFile(ctx, func(ctx context.Context, _ *input.Inspector, i int) error {
		if !named.WouldGarble(input.ReadPrefix(ctx, d.files[i])) {
			return nil
		}
		return format.Errorf(d.files[i].Location, "read it in a [[source]] of its own with no encoding, and exclude it from this one; or remove encoding if all files are like it",
			"is in UTF-8, which encoding = %q would garble", d.Format.Encoding)
	})
}

// checkColumns refuses files whose headers differ if the mapper will not see the headers, because it would confuse
// their columns. Extra columns at the end are allowed. If each file has its own task, the mapper may tell files apart
// by name, so then only files with the same columns in a different order are refused.
func (d fileSet) checkColumns(files []input.FileSplit) error {
	isBlind := d.Format.Header == plan.RepeatHeader && input.TreatsHeaderAsData(d.Mapper)
	if d.Format.Header != plan.SkipHeader && !isBlind {
		return nil
	}
	seen := map[string]*input.TableHeader{}
	for _, file := range files {
		for _, table := range file.Tables {
			group := ""
			if isBlind || !d.Splitting.Pack && d.Mapper != nil {
				group = strings.Join(slices.Sorted(slices.Values(table.Names)), "\x00")
			}
			earlier := cmp.Or(seen[group], table)
			if shared := min(len(earlier.Names), len(table.Names)); !slices.Equal(earlier.Names[:shared], table.Names[:shared]) {
				return format.Errorf(table.File, `set header = "repeat" and let the mapper find columns by name; or, if only the names differ, `+
					"drop the line unread with title_lines in place of header"+input.UseColumns,
					"has the header %.100q, but %s has %.100q", table.Row, filename.Printable(earlier.File), earlier.Row)
			}
			if len(table.Names) >= len(earlier.Names) {
				seen[group] = table
			}
		}
	}
	return nil
}

// decideQuoting marks the CSV files whose needless quotes are to be dropped, by each source's plan.QuoteRule. It refuses a
// source whose quotes can neither be kept nor dropped safely.
func decideQuoting(ctx context.Context, sets []fileSet, sides [][]plan.SideFile) error {
	if !slices.ContainsFunc(sets, func(set fileSet) bool { return set.Format.Quotes != "" && len(set.tables()) > 0 }) {
		return nil
	}
	othersQuote, err := othersHaveQuotes(ctx, sets, sides)
	if err != nil {
		return err
	}
	for _, set := range sets {
		rule := set.Format.Quotes
		if rule == "" {
			continue
		}
		if othersQuote {
			rule = plan.RefuseMixedQuotes
		}
		if rule != plan.DropQuotes {
			mixed, err := set.findMixedQuotes(ctx)
			switch {
			case err != nil:
				return err
			case mixed == nil:
				continue
			case rule == plan.RefuseMixedQuotes:
				return mixed.refusal()
			}
		}
		for _, i := range set.tables() {
			set.files[i].Reading.Unquoted = true
		}
	}
	return nil
}

// tables returns the indexes of the files that are CSV, or are archives that may contain it.
func (d fileSet) tables() (indexes []int) {
	for i, file := range d.files {
		if input.SettingsFor(file.Location, d.Format).Kind == plan.CSVFormat || filename.IsArchive(file.Location) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// othersHaveQuotes reports whether a side input, or the start of a file whose quotes are kept, has a quoted field. The
// job may compare CSV fields with that one, and would find no match if their quotes were dropped.
func othersHaveQuotes(ctx context.Context, sets []fileSet, sides [][]plan.SideFile) (bool, error) {
	for _, file := range slices.Concat(sides...) {
		if !filename.MayBeTable(string(file.Name)) {
			continue
		}
		finder := &format.QuoteFinder{}
		if err := input.CopySide(ctx, finder, file); finder.Found {
			return true, nil
		} else if err != nil {
			return false, err
		}
	}
	for _, set := range sets {
		for _, file := range set.files {
			if len(sets) == 1 || set.Format.Quotes != "" && input.SettingsFor(file.Location, set.Format).Kind == plan.CSVFormat {
				continue
			}
			finder := &format.QuoteFinder{}
			_, _ = finder.Write(input.ReadPrefix(ctx, file)) // Write fails only to report a quote.
			if finder.Found {
				return true, nil
			}
		}
	}
	return false, nil
}

// A valueShape is a class of CSV value, such as numbers. Within one column, a CSV writer quotes either all values of a
// class or none.
type valueShape int

const (
	numberShape valueShape = iota
	wordShape
	spacedShape
	otherShape
	shapes
)

// nullWords are written unquoted even in quoted columns by R, databases and Python.
var nullWords = []string{"", "NA", "NULL", "null", "None", "NaN", "nan", "Inf", "TRUE", "FALSE", "True", "False", "true", "false", `\N`}

func shapeOf(value []byte) valueShape {
	hasLetter, hasOther := false, false
	for _, b := range value {
		switch {
		case b == ' ' || b == '\t':
			return spacedShape
		case b >= utf8.RuneSelf || b|0x20 >= 'a' && b|0x20 <= 'z':
			hasLetter = true
		case (b < '0' || b > '9') && b != '.' && b != '-':
			hasOther = true
		}
	}
	switch {
	case hasOther:
		return otherShape
	case hasLetter:
		return wordShape
	default:
		return numberShape
	}
}

// A fieldExample is a field as it is written, with its file's name.
type fieldExample struct{ file, field string }

// A quoteExamples holds two examples from one CSV column and one valueShape: the first unquoted value, and the first
// needlessly quoted one.
type quoteExamples struct {
	column       int
	bare, quoted fieldExample
}

func (s *quoteExamples) isMixed() bool { return s.bare.field != "" && s.quoted.field != "" }

func (s *quoteExamples) refusal() error {
	return format.Errorf(s.quoted.file, "save all rows with the same quoting, or use a mapper that reads CSV; or, if the job allows for both, remove format"+input.UseColumns,
		"has %.60s in column %d, where %s has %.60s without quotes, and the job's commands or other files depend on quotes",
		filename.Printable(s.quoted.field), s.column+1, filename.Printable(s.bare.file), filename.Printable(s.bare.field))
}

// A quoteExampleTable is indexed by column and valueShape.
type quoteExampleTable [][shapes]quoteExamples

func (s *quoteExampleTable) of(column int, shape valueShape) *quoteExamples {
	for len(*s) <= column {
		*s = append(*s, [shapes]quoteExamples{})
	}
	found := &(*s)[column][shape]
	found.column = column
	return found
}

func (s *quoteExampleTable) addRow(file string, row, delimiter []byte) {
	const judgedColumns = 1000
	column := -1
	for field := range format.Fields(row, delimiter) {
		column++
		if column == judgedColumns {
			return
		}
		value, isQuoted := format.TrimNeedlessQuotes(field, delimiter)
		found := s.of(column, shapeOf(value))
		first := &found.bare
		if isQuoted {
			first = &found.quoted
		}
		if first.field == "" && bytes.IndexByte(value, '"') < 0 && !slices.Contains(nullWords, string(value)) {
			*first = fieldExample{file, string(field[:min(len(field), 100)])}
		}
	}
}

// findMixedQuotes reads all the source's CSV, and looks for a column that has similar values both with and without
// quotes. It returns examples, or nil. For speed, the first pass parses only rows that have quotes, and a second pass
// parses the rest only if the first found needless ones.
func (d fileSet) findMixedQuotes(ctx context.Context) (*quoteExamples, error) {
	var hasBareRows atomic.Bool
	all, err := d.readQuoting(ctx, func(rows []byte) bool {
		isBare := bytes.IndexByte(rows, '"') < 0
		if isBare && !hasBareRows.Load() {
			hasBareRows.Store(true)
		}
		return isBare
	})
	isQuoted := func(s *quoteExamples) bool { return s.quoted.field != "" }
	if err == nil && hasBareRows.Load() && all.find(isQuoted) != nil && all.find((*quoteExamples).isMixed) == nil {
		all, err = d.readQuoting(ctx, func([]byte) bool { return false })
	}
	return all.find((*quoteExamples).isMixed), err
}

func (s *quoteExampleTable) find(matches func(*quoteExamples) bool) *quoteExamples {
	for _, column := range *s {
		for _, found := range column {
			if matches(&found) {
				return &found
			}
		}
	}
	return nil
}

// readQuoting collects the quoting of all rows, except runs of lines for which skips returns true.
func (d fileSet) readQuoting(ctx context.Context, skips func(rows []byte) bool) (quoteExampleTable, error) {
	var mu sync.Mutex
	var all quoteExampleTable
	tables := d.tables()
	err := d.eachFile(ctx, func(ctx context.Context, s *input.Inspector, i int) error {
		if _, isTable := slices.BinarySearch(tables, i); !isTable {
			return nil
		}
		var own quoteExampleTable
		err := s.EachCSVRow(ctx, d.files[i], skips, own.addRow)
		mu.Lock()
		defer mu.Unlock()
		for column := range own {
			for shape, found := range own[column] {
				merged := all.of(column, valueShape(shape))
				merged.bare, merged.quoted = cmp.Or(merged.bare, found.bare), cmp.Or(merged.quoted, found.quoted)
			}
		}
		return err
	})
	return all, err
}
