package input

import (
	"bytes"
	"context"
	"errors"

	"sluice/internal/plan"
)

// openWhole scans the whole file, and reports whether it is CR-ended.
func (r *reader) openWhole(ctx context.Context, how view) (crEnded bool, err error) {
	if err := r.openStart(ctx, r.file.Size, how); err != nil {
		return false, err
	}
	if r.mayBeCREnded() {
		if crEnded, err = r.lacksLF(); err != nil {
			return false, err
		}
		err = r.openStart(ctx, r.file.Size, how)
	}
	r.cutter = newCutter(r.format, crEnded)
	return crEnded, err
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
	if first.comma == nil {
		return bytes.IndexByte(r.window, '\n') < 0
	}
	if first.rule = anyEnd; r.format.TitleLines > 0 {
		first.comma = nil
	}
	_, size := first.cut(r.window, r.last)
	return size <= 0 || r.window[size-1] != '\n'
}

// lacksLF reads until a record ends in LF. Excel's CR-ended CSV has LFs inside quotes, which do not count.
func (r *reader) lacksLF() (bool, error) {
	r.cutter = newCutter(r.format, false)
	r.rule = anyEnd
	sawCR := false
	for n := 0; ; n++ {
		line, err := r.nextLine(n < r.format.TitleLines)
		switch {
		case errors.Is(err, errEnd):
			return sawCR, nil
		case errors.Is(err, errOpenQuote): // The proper scan reports it, if it is one.
			return sawCR && bytes.IndexByte(r.window, '\n') < 0, nil
		case err != nil:
			return false, err
		}
		if line.final == '\n' {
			return false, nil
		}
		sawCR = sawCR || line.final == '\r'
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
func (r *reader) skipPreamble() (header *record, err error) {
	for n := 0; n < r.format.TitleLines && err == nil; n++ {
		_, err = r.nextLine(true)
	}
	if r.format.Header != plan.NoHeader && err == nil {
		var first record
		if first, err = r.next(); err == nil {
			return &first, nil
		}
	}
	if errors.Is(err, errEnd) {
		return nil, nil
	}
	return nil, err
}
