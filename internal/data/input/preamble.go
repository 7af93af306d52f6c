package input

import (
	"context"
	"errors"

	"sluice/internal/data/format"
	"sluice/internal/plan"
)

// openWhole opens the file's first stream at its start, and detects its line endings.
func (r *reader) openWhole(ctx context.Context, how scanMode) error {
	if err := r.openStart(ctx, r.File.Size, how); err != nil {
		return err
	}
	return r.chooseSyntax(ctx, how)
}

// chooseSyntax detects whether the stream that has just been opened has CR line endings, and sets the scanner's Syntax.
func (r *reader) chooseSyntax(ctx context.Context, how scanMode) (err error) {
	switch {
	case !r.MayBeCREnded(r.settings):
		r.crEnded = false
	case r.IsArchive:
		r.crEnded, err = r.PrefixIsCREnded(r.settings)
	default:
		r.crEnded, err = r.IsCREnded(r.settings)
		if err == nil {
			err = r.openStart(ctx, r.File.Size, how)
		}
	}
	r.Syntax = format.NewSyntax(r.settings, r.crEnded)
	return err
}

// skipPreamble skips what precedes the data: title lines, a table's "sep=" line, blank rows above a header, and the header.
// It returns the header if there is one.
func (r *reader) skipPreamble() (header *format.RawRecord, err error) {
	r.preambleLines = 0
	if r.settings.TitleLines == 0 && r.isTable() {
		err = r.skipSeparatorLine()
	}
	for n := 0; n < r.settings.TitleLines && err == nil; n++ {
		_, err = r.NextLine(true)
		r.preambleLines++
	}
	if err == nil && r.searchesForHeader() {
		return nil, r.searchForHeader()
	}
	passesBlanks := r.isTable() || r.settings.CheckTables && r.settings.TitleLines == 0
	for r.settings.Header != plan.NoHeader && err == nil {
		var first format.RawRecord
		first, err = r.Next()
		r.preambleLines += LineCount(r.settings, first.Text)
		if err == nil && (!passesBlanks || !format.IsBlankRow(first.Text)) {
			return &first, nil
		}
	}
	if errors.Is(err, format.ErrEnd) {
		return nil, nil
	}
	return nil, err
}

// searchesForHeader reports whether the current stream's rows cannot be read until its header has been found.
func (r *reader) searchesForHeader() bool {
	return r.settings.Columns != nil && r.settings.Kind == plan.CSVFormat
}

func (r *reader) searchForHeader() error {
	search := format.HeaderSearch{Name: r.Name(), Settings: r.settings, Charset: r.undecodedCharset, JSONRows: r.jsonRows, IsPartial: r.isPartial}
	search.IsPublished = r.File.Reading.Published
	rows, lines, err := search.Run(&r.Scanner)
	r.rows, r.preambleLines = rows, r.preambleLines+lines
	return err
}
