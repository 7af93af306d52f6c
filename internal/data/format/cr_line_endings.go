package format

import (
	"bytes"
	"errors"

	"sluice/internal/plan"
)

// PrefixIsCREnded is IsCREnded for a stream that cannot be reopened. It looks at the first MiB and consumes nothing.
func (s *Scanner) PrefixIsCREnded(settings plan.Format) (bool, error) {
	const judgedBytes = 1 << 20
	for len(s.Window) < judgedBytes && !s.AtEOF {
		if err := s.Fill(); err != nil {
			return false, err
		}
	}
	defer func(whole Scanner) { *s = whole }(*s)
	s.Window, s.AtEOF = s.Window[:min(len(s.Window), judgedBytes)], true
	return s.IsCREnded(settings)
}

// MayBeCREnded is a quick test of the buffered text, which rules out CR line endings for most files.
func (s *Scanner) MayBeCREnded(settings plan.Format) bool {
	if settings.Delimiter != "" || settings.CREndsLine || settings.Kind == plan.SpansFormat {
		return false
	}
	if s.AtEOF && bytes.IndexByte(s.Window, '\r') < 0 {
		return false
	}
	first := NewSyntax(settings, false)
	first.rule = anyEnd
	if settings.TitleLines > 0 {
		first.Comma = nil
	}
	_, size := first.FindEnd(s.Window, s.AtEOF)
	if size <= 0 || s.Window[size-1] == '\n' {
		return size <= 0
	}
	// The first line ends in CR. A later LF with text after it means that lines do not end in CR after all, except in
	// CSV, where that LF may be inside quotes.
	lf := bytes.IndexByte(s.Window, '\n')
	return lf < 0 || first.Comma != nil || settings.Kind == plan.CSVFormat || len(bytes.Trim(s.Window[lf:], "\r\n")) == 0
}

// IsCREnded reports whether lines end in CR alone, as Excel for Mac saves them. It consumes the stream until a record ends
// in LF and another follows. LFs inside quotes, and one that an editor added at the very end, do not count.
func (s *Scanner) IsCREnded(settings plan.Format) (bool, error) {
	s.Syntax = NewSyntax(settings, false)
	s.rule = anyEnd
	// A CR counts as a line ending only once text follows it, because it may be the start of CR CR LF.
	sawCR, sawCRThenText, sawLF := false, false, false
	for n := 0; ; n++ {
		line, err := s.NextLine(n < settings.TitleLines)
		switch {
		case errors.Is(err, ErrEnd):
			return sawCR && !sawLF || sawCRThenText, nil
		case errors.Is(err, ErrOpenQuote): // The real scan will report an unclosed quote.
			return sawCR && !sawLF && bytes.IndexByte(s.Window, '\n') < 0, nil
		case err != nil:
			return false, err
		}
		sawCRThenText = sawCRThenText || sawCR && len(line.Text) > 0
		if sawLF && len(line.Text) > 0 || line.lastByte == '\n' && !sawCRThenText {
			return false, nil
		}
		sawCR, sawLF = sawCR || line.lastByte == '\r', sawLF || line.lastByte == '\n'
	}
}

// NextLine is Next, but ignores CSV quotes if the line is a title.
func (s *Scanner) NextLine(title bool) (RawRecord, error) {
	if title {
		defer func(comma []byte) { s.Comma = comma }(s.Comma)
		s.Comma = nil
	}
	return s.Next()
}
