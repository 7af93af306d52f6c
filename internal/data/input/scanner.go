package input

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"sluice/internal/plan"
)

// errEnd follows the last record. It is not io.EOF, which a store's failure could wrap.
var errEnd = errors.New("no more records")

// Faults in a file's content. Each reads on from "the record at byte N".
var (
	errTooLong   = fmt.Errorf("is longer than the limit of %d MiB", plan.MaxRecordBytes>>20)
	errOpenQuote = errors.New("has a quote that is never closed")
)

const dosEndOfFile = "\x1a"

// A record is a view that is valid until its scanner is next used.
type record struct {
	// text lacks the terminator, which size counts.
	text         []byte
	offset, size int64
	// final is the last byte that size counts.
	final byte
	// unended is set for a last record that has no terminator.
	unended bool
}

// A scanner cuts a stream into records. Its buffer grows to hold the longest.
type scanner struct {
	cutter
	source io.Reader
	buffer []byte
	// window is the part of buffer that is yet to be cut, and offset its position in the file.
	window []byte
	offset int64
	// last is set once the source has ended, and tookTail once it has given a record with no terminator.
	last, tookTail bool
	// dropFrom is the size from which a record's text is not wanted, or zero.
	dropFrom int
	// mayHaveHole lets a run of NULs that is too long for a record be passed over.
	mayHaveHole bool
}

func (s *scanner) reset(source io.Reader, offset int64) {
	s.source, s.window, s.offset, s.last, s.tookTail = source, nil, offset, false, false
}

func (s *scanner) advance(n int) {
	s.window, s.offset = s.window[n:], s.offset+int64(n)
}

// fill reads until the buffer is full or the source ends. It adds at least as many bytes as it
// keeps, so that searching the window again after each fill takes linear time.
func (s *scanner) fill() error {
	const slack = 2 << 20 // For a terminator, which a job file bounds.
	if size := min(2*len(s.buffer), plan.MaxRecordBytes+slack); len(s.window) > len(s.buffer)/2 && size > len(s.buffer) {
		if size == plan.MaxRecordBytes {
			size += slack // One large buffer, not two in turn.
		}
		s.buffer = make([]byte, size)
	}
	held := copy(s.buffer, s.window)
	var err error
	for held < len(s.buffer) && err == nil {
		var n int
		n, err = s.source.Read(s.buffer[held:])
		held += n
	}
	if s.window, s.last = s.buffer[:held], errors.Is(err, io.EOF); s.last {
		return nil
	}
	return err
}

// stopAt makes the text end at an offset.
func (s *scanner) stopAt(end int64) {
	left := max(0, end-s.offset)
	if held := int64(len(s.window)); left > held {
		s.source = io.LimitReader(s.source, left-held)
	} else {
		s.window, s.last = s.window[:left], true
	}
}

// next returns the next record, or errEnd.
func (s *scanner) next() (record, error) {
	if s.spanBegin != nil {
		if err := s.seekSpan(); err != nil {
			return record{}, err
		}
	}
	start := s.offset
	for {
		length, size := s.cut(s.window, s.last)
		switch {
		case size > 0:
			return s.take(start, length, size)
		case s.last:
			return s.takeTail(start, size == openQuote)
		case s.dropFrom > 0 && len(s.window) >= s.dropFrom+len(s.delimiter) && s.comma == nil && s.spanBegin == nil:
			s.advance(len(s.window) - len(s.delimiter)) // What is left may begin a terminator.
		case len(s.window) > plan.MaxRecordBytes && s.mayHaveHole && s.window[0] == 0:
			if err := s.skipHole(); err != nil {
				return record{}, err
			}
			continue
		case len(s.window) > plan.MaxRecordBytes+len(s.delimiter) && size == openQuote:
			return record{}, s.fault(start, fmt.Errorf("%w, or %w", errOpenQuote, errTooLong))
		case len(s.window) > plan.MaxRecordBytes+len(s.delimiter):
			return record{}, s.fault(start, errTooLong)
		}
		if err := s.fill(); err != nil {
			return record{}, err
		}
	}
}

// skipHole passes over the NULs that a log starts with after it was truncated under its writer.
func (s *scanner) skipHole() error {
	for {
		s.advance(len(s.window) - len(bytes.TrimLeft(s.window, "\x00")))
		if len(s.window) > 0 || s.last {
			return nil
		}
		if err := s.fill(); err != nil {
			return err
		}
	}
}

func (s *scanner) take(start int64, length, size int) (record, error) {
	text, final := s.window[:length], s.window[size-1]
	if length > plan.MaxRecordBytes && s.mayHaveHole {
		text = bytes.TrimLeft(text, "\x00")
	}
	if len(text) > plan.MaxRecordBytes && (s.dropFrom == 0 || size < s.dropFrom) {
		return record{}, s.fault(start, errTooLong)
	}
	for s.tidies && bytes.HasPrefix(text, []byte(utf8Mark)) {
		text = text[len(utf8Mark):]
	}
	for s.tidies && s.rule == lfOrCRLF && len(text) > 0 && text[len(text)-1] == '\r' {
		text = text[:len(text)-1]
	}
	s.advance(size)
	return record{text: text, offset: start, size: s.offset - start, final: final}, nil
}

// takeTail makes a record of what follows the last terminator.
func (s *scanner) takeTail(start int64, quoted bool) (record, error) {
	length := len(s.window)
	switch {
	case quoted:
		return record{}, s.fault(start, errOpenQuote)
	case length == 0, s.spanBegin != nil, s.tidies && (string(s.window) == utf8Mark || string(s.window) == dosEndOfFile):
		return record{}, errEnd
	case s.rule == lfOrCRLF && s.window[length-1] == '\r':
		length--
	}
	tail, err := s.take(start, length, len(s.window))
	tail.unended, s.tookTail = true, true
	return tail, err
}

// seekSpan moves to the start of the next span.
func (s *scanner) seekSpan() error {
	for {
		at, found := findMark(s.window, s.spanBegin)
		if s.advance(at); found {
			return nil
		}
		if s.last {
			return errEnd
		}
		if err := s.fill(); err != nil {
			return err
		}
	}
}

// wholeLines gives the LF-ended lines within the window's first bytes, without taking them.
func (s *scanner) wholeLines(within int64) []byte {
	if !s.endsInLF() {
		return nil
	}
	lines := s.window[:min(int64(len(s.window)), within, plan.MaxRecordBytes)]
	return lines[:bytes.LastIndexByte(lines, '\n')+1]
}

func (s *scanner) fault(offset int64, what error) error {
	return fmt.Errorf("the record at byte %d %w", offset, what)
}
