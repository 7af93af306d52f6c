package input

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"sluice/internal/data/codec"
	"sluice/internal/plan"
)

// checkContents holds a stage's files to what the job says of their text.
func checkContents(ctx context.Context, sets []dataSet, sides [][]plan.SideFile) error {
	for _, set := range sets {
		if err := set.checkEncodings(ctx); err != nil {
			return err
		}
	}
	return settleQuotes(ctx, sets, sides)
}

// settleQuotes marks the files of each source that is to lose its needless quotes, where that depends
// on what the stage's files hold. It refuses a source that can neither keep nor lose them.
func settleQuotes(ctx context.Context, sets []dataSet, sides [][]plan.SideFile) error {
	if !slices.ContainsFunc(sets, func(set dataSet) bool { return set.Format.Quotes != "" && len(set.tables()) > 0 }) {
		return nil
	}
	othersQuote, err := holdQuotedFields(ctx, sets, sides)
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

// tables gives the indexes of the files that are, or may hold, CSV.
func (d dataSet) tables() (indexes []int) {
	for i, file := range d.files {
		if formatFor(file.Location, d.Format).Kind == plan.CSVFormat || isArchive(file.Location) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// holdQuotedFields reports whether a side, or the start of a file that keeps its quotes, has a quoted
// field, which a field of CSV may be meant to match.
func holdQuotedFields(ctx context.Context, sets []dataSet, sides [][]plan.SideFile) (bool, error) {
	for _, file := range slices.Concat(sides...) {
		if !codec.MayBeTable(string(file.Name)) {
			continue
		}
		finder := &codec.QuoteFinder{}
		if err := CopySide(ctx, finder, file); finder.Found {
			return true, nil
		} else if err != nil {
			return false, err
		}
	}
	for _, set := range sets {
		for _, file := range set.files {
			if len(sets) == 1 || set.Format.Quotes != "" && formatFor(file.Location, set.Format).Kind == plan.CSVFormat {
				continue
			}
			finder := &codec.QuoteFinder{}
			_, _ = finder.Write(ReadPrefix(ctx, file)) // It fails only once it has found one.
			if finder.Found {
				return true, nil
			}
		}
	}
	return false, nil
}

// A valueShape is a kind of value that writers of CSV quote either always or never within a column.
type valueShape int

const (
	numberShape valueShape = iota
	wordShape
	spacedShape
	otherShape
	shapes
)

// nullWords stand bare among quoted text in what R, databases and Python write.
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

// A sample is a field as it is written, and its file.
type sample struct{ file, field string }

// A spelling has the first bare value of a kind, and the first that was quoted without need.
type spelling struct {
	column       int
	bare, quoted sample
}

func (s *spelling) isMixed() bool { return s.bare.field != "" && s.quoted.field != "" }

func (s *spelling) refusal() error {
	return stopFor(s.quoted.file, "save all rows with the same quoting, or use a mapper that reads CSV; or, if the job allows for both, remove format",
		"has %.60s in column %d, where %s has %.60s without quotes, and the job's commands or other files depend on quotes",
		printable(s.quoted.field), s.column+1, printable(s.bare.file), printable(s.bare.field))
}

// spellings has those of each column, by shape.
type spellings [][shapes]spelling

func (s *spellings) of(column int, shape valueShape) *spelling {
	for len(*s) <= column {
		*s = append(*s, [shapes]spelling{})
	}
	found := &(*s)[column][shape]
	found.column = column
	return found
}

func (s *spellings) addRow(file string, row, delimiter []byte) {
	const judgedColumns = 1000
	column := -1
	for field := range fields(row, delimiter) {
		if column++; column == judgedColumns {
			return
		}
		value, isQuoted := withoutNeedlessQuotes(field, delimiter)
		found := s.of(column, shapeOf(value))
		first := &found.bare
		if isQuoted {
			first = &found.quoted
		}
		if first.field == "" && bytes.IndexByte(value, '"') < 0 && !slices.Contains(nullWords, string(value)) {
			*first = sample{file, string(field[:min(len(field), 100)])}
		}
	}
}

// findMixedQuotes reads the source's CSV through, and gives a kind of value that it has both ways, or nil.
// Rows with no quote are taken apart only in a second pass, if any value has needless quotes at all.
func (d dataSet) findMixedQuotes(ctx context.Context) (*spelling, error) {
	var hasBareRows atomic.Bool
	all, err := d.readSpellings(ctx, func(rows []byte) bool {
		isBare := bytes.IndexByte(rows, '"') < 0
		if isBare && !hasBareRows.Load() {
			hasBareRows.Store(true)
		}
		return isBare
	})
	isQuoted := func(s *spelling) bool { return s.quoted.field != "" }
	if err == nil && hasBareRows.Load() && all.find(isQuoted) != nil && all.find((*spelling).isMixed) == nil {
		all, err = d.readSpellings(ctx, func([]byte) bool { return false })
	}
	return all.find((*spelling).isMixed), err
}

func (s *spellings) find(matches func(*spelling) bool) *spelling {
	for _, column := range *s {
		for _, found := range column {
			if matches(&found) {
				return &found
			}
		}
	}
	return nil
}

// readSpellings passes over the rows for which skips is true.
func (d dataSet) readSpellings(ctx context.Context, skips func(rows []byte) bool) (spellings, error) {
	var mu sync.Mutex
	var all spellings
	tables := d.tables()
	err := d.eachFile(ctx, func(ctx context.Context, s *surveyor, i int) error {
		if _, isTable := slices.BinarySearch(tables, i); !isTable {
			return nil
		}
		var own spellings
		err := s.with(d.files[i], func() error { return s.readSpellingsOfFile(ctx, &own, skips) })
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

func (r *reader) readSpellingsOfFile(ctx context.Context, found *spellings, skips func([]byte) bool) error {
	err := r.openStart(ctx, r.file.Size, decoded)
	for more := true; more && err == nil; more, err = r.nextText(ctx) {
		if err := r.readSpellingsOfText(ctx, found, skips); err != nil && !errors.Is(err, errEnd) {
			return err
		}
	}
	return err
}

func (r *reader) readSpellingsOfText(ctx context.Context, found *spellings, skips func([]byte) bool) error {
	if err := r.chooseCutter(ctx, decoded); err != nil || r.comma == nil {
		return err
	}
	header, err := r.skipPreamble()
	if err != nil {
		return err
	}
	name, headerText := r.textName(), ""
	if header != nil {
		headerText = string(header.text)
	}
	for tried := int64(0); ; {
		if r.offset >= tried {
			lines := r.wholeLines(surveyBytes)
			tried = r.offset + int64(len(lines))
			if len(lines) > 0 && skips(lines) {
				r.advance(len(lines))
			}
		}
		next, err := r.next()
		if err != nil {
			return err
		}
		if string(next.text) != headerText {
			found.addRow(name, next.text, r.comma)
		}
	}
}
