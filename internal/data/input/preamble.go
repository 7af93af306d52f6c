package input

import (
	"bytes"
	"context"
	"errors"

	"sluice/internal/plan"
)

// openWhole scans the file's first text from its start.
func (r *reader) openWhole(ctx context.Context, how view) error {
	if err := r.openStart(ctx, r.file.Size, how); err != nil {
		return err
	}
	return r.chooseCutter(ctx, how)
}

// chooseCutter learns whether the text that the scanner is at the start of is CR-ended.
func (r *reader) chooseCutter(ctx context.Context, how view) (err error) {
	switch {
	case !r.mayBeCREnded():
		r.crEnded = false
	case r.isArchive:
		r.crEnded, err = r.startLacksLF()
	default:
		if r.crEnded, err = r.lacksLF(); err == nil {
			err = r.openStart(ctx, r.file.Size, how)
		}
	}
	r.cutter = newCutter(r.format, r.crEnded)
	return err
}

// startLacksLF is lacksLF for a member of an archive, which cannot be opened again. It goes by the first MiB.
func (r *reader) startLacksLF() (bool, error) {
	const judgedBytes = 1 << 20
	for len(r.window) < judgedBytes && !r.last {
		if err := r.fill(); err != nil {
			return false, err
		}
	}
	defer func(whole scanner) { r.scanner = whole }(r.scanner)
	r.window, r.last = r.window[:min(len(r.window), judgedBytes)], true
	return r.lacksLF()
}

// mayBeCREnded settles from the first bytes that most files are not.
func (r *reader) mayBeCREnded() bool {
	if r.format.Delimiter != "" || r.format.CREndsLine || r.format.Kind == plan.SpansFormat {
		return false
	}
	if r.last && bytes.IndexByte(r.window, '\r') < 0 {
		return false
	}
	first := newCutter(r.format, false)
	first.rule = anyEnd
	if r.format.TitleLines > 0 {
		first.comma = nil
	}
	_, size := first.cut(r.window, r.last)
	if size <= 0 || r.window[size-1] == '\n' {
		return size <= 0
	}
	// A CR ends the first line. An LF with more after it still settles the matter, outside CSV.
	lf := bytes.IndexByte(r.window, '\n')
	return lf < 0 || first.comma != nil || r.format.Kind == plan.CSVFormat || len(bytes.Trim(r.window[lf:], "\r\n")) == 0
}

// lacksLF reads until a record ends in LF and another follows. Excel's CR-ended CSV has LFs inside
// quotes, and an editor adds one at the very end; neither counts.
func (r *reader) lacksLF() (bool, error) {
	r.cutter = newCutter(r.format, false)
	r.rule = anyEnd
	// A CR that only a blank line follows may be the first of CR CR LF.
	sawCR, sawCRThenText, sawLF := false, false, false
	for n := 0; ; n++ {
		line, err := r.nextLine(n < r.format.TitleLines)
		switch {
		case errors.Is(err, errEnd):
			return sawCR && !sawLF || sawCRThenText, nil
		case errors.Is(err, errOpenQuote): // The proper scan reports it, if it is one.
			return sawCR && !sawLF && bytes.IndexByte(r.window, '\n') < 0, nil
		case err != nil:
			return false, err
		}
		sawCRThenText = sawCRThenText || sawCR && len(line.text) > 0
		if sawLF && len(line.text) > 0 || line.final == '\n' && !sawCRThenText {
			return false, nil
		}
		sawCR, sawLF = sawCR || line.final == '\r', sawLF || line.final == '\n'
	}
}

// nextLine is next, but for a title, in which quotes mean nothing.
func (r *reader) nextLine(title bool) (record, error) {
	if title {
		defer func(comma []byte) { r.comma = comma }(r.comma)
		r.comma = nil
	}
	return r.next()
}

// skipPreamble passes over the title lines and the header, and returns the header if there is one.
// A table's "sep=" line and blank rows above a header go too.
func (r *reader) skipPreamble() (header *record, err error) {
	r.preambleLines = 0
	if r.format.TitleLines == 0 && r.isTable() {
		err = r.skipSeparatorLine()
	}
	for n := 0; n < r.format.TitleLines && err == nil; n++ {
		_, err = r.nextLine(true)
		r.preambleLines++
	}
	passesBlanks := r.isTable() || r.format.CheckTables && r.format.TitleLines == 0
	for r.format.Header != plan.NoHeader && err == nil {
		var first record
		first, err = r.next()
		r.preambleLines += LineCount(r.format, first.text)
		if err == nil && (!passesBlanks || !isBlankRow(first.text)) {
			return &first, nil
		}
	}
	if errors.Is(err, errEnd) {
		return nil, nil
	}
	return nil, err
}
