package format

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"sluice/internal/data/input/charset"
	"sluice/internal/plan"
)

// ErrEnd follows the last record. It is distinct from io.EOF, which a store's error could wrap.
var ErrEnd = errors.New("no more records")

// Errors in a file's content. Their text is phrased to follow "the record at byte N".
var (
	ErrTooLong   = fmt.Errorf("is longer than the limit of %d MiB", plan.MaxRecordBytes>>20)
	ErrOpenQuote = errors.New("has a quote that is never closed")
)

// DOSEndOfFile is the Ctrl-Z that old programs append to text files.
const DOSEndOfFile = "\x1a"

// A RawRecord is a record as it is in the file. It is valid until its Scanner is next used.
type RawRecord struct {
	// Text lacks the terminator, which Size includes.
	Text         []byte
	Offset, Size int64
	lastByte     byte
	// Unterminated is set for a last record that has no terminator.
	Unterminated bool
}

// A Scanner divides a stream of text into records. Its Buffer grows to hold the longest. Callers may also read Window
// directly and Advance past it, to handle many lines at once.
type Scanner struct {
	Syntax
	Source io.Reader
	Buffer []byte
	// Window is the unconsumed part of Buffer, and Offset is its position in the stream.
	Window []byte
	Offset int64
	// AtEOF is set once Source has ended, and SawUnterminated once Next has returned a record with no terminator.
	AtEOF, SawUnterminated bool
	// DropFrom, if not zero, is a record size at or above which the caller discards the record, so that the text of
	// such a record need not be buffered.
	DropFrom int
	// MayHaveHole lets the Scanner skip a run of NULs that is longer than the record limit. See skipHole.
	MayHaveHole bool
}

// Reset starts on a new source, whose first byte has the given offset.
func (s *Scanner) Reset(source io.Reader, offset int64) {
	s.Source, s.Window, s.Offset, s.AtEOF, s.SawUnterminated = source, nil, offset, false, false
}

// Advance consumes n bytes of the window.
func (s *Scanner) Advance(n int) {
	s.Window, s.Offset = s.Window[n:], s.Offset+int64(n)
}

// Fill reads until the buffer is full or the source ends. It adds at least as many bytes as were already in the
// window, so a caller that searches the whole window after each call takes linear time overall.
func (s *Scanner) Fill() error {
	const slack = 2 << 20 // Room for a terminator, whose length the job file limits.
	if size := min(2*len(s.Buffer), plan.MaxRecordBytes+slack); len(s.Window) > len(s.Buffer)/2 && size > len(s.Buffer) {
		if size == plan.MaxRecordBytes {
			size += slack // Add the slack now, or the next call would allocate another buffer of almost the same size.
		}
		s.Buffer = make([]byte, size)
	}
	held := copy(s.Buffer, s.Window)
	var err error
	for held < len(s.Buffer) && err == nil {
		var n int
		n, err = s.Source.Read(s.Buffer[held:])
		held += n
	}
	s.Window, s.AtEOF = s.Buffer[:held], errors.Is(err, io.EOF)
	if s.AtEOF {
		return nil
	}
	return err
}

// StopAt makes the stream end at an offset.
func (s *Scanner) StopAt(end int64) {
	left := max(0, end-s.Offset)
	if held := int64(len(s.Window)); left > held {
		s.Source = io.LimitReader(s.Source, left-held)
	} else {
		s.Window, s.AtEOF = s.Window[:left], true
	}
}

// Next returns the next record, or ErrEnd.
func (s *Scanner) Next() (RawRecord, error) {
	if s.SpanBegin != nil {
		if err := s.SeekSpan(); err != nil {
			return RawRecord{}, err
		}
	}
	start := s.Offset
	for {
		length, size := s.FindEnd(s.Window, s.AtEOF)
		switch {
		case size > 0:
			return s.take(start, length, size)
		case s.AtEOF:
			return s.takeUnterminated(start, size == openQuote)
		case s.DropFrom > 0 && len(s.Window) >= s.DropFrom+len(s.Delimiter) && s.Comma == nil && s.SpanBegin == nil:
			s.Advance(len(s.Window) - len(s.Delimiter)) // Keep the bytes that may begin a terminator.
		case len(s.Window) > plan.MaxRecordBytes && s.MayHaveHole && s.Window[0] == 0:
			if err := s.skipHole(); err != nil {
				return RawRecord{}, err
			}
			continue
		case len(s.Window) > plan.MaxRecordBytes+len(s.Delimiter) && size == openQuote:
			return RawRecord{}, s.errorAt(start, fmt.Errorf("%w, or %w", ErrOpenQuote, ErrTooLong))
		case len(s.Window) > plan.MaxRecordBytes+len(s.Delimiter):
			return RawRecord{}, s.errorAt(start, ErrTooLong)
		}
		if err := s.Fill(); err != nil {
			return RawRecord{}, err
		}
	}
}

// skipHole skips the NULs at the start of a log that was truncated while its writer had it open.
func (s *Scanner) skipHole() error {
	for {
		s.Advance(len(s.Window) - len(bytes.TrimLeft(s.Window, "\x00")))
		if len(s.Window) > 0 || s.AtEOF {
			return nil
		}
		if err := s.Fill(); err != nil {
			return err
		}
	}
}

func (s *Scanner) take(start int64, length, size int) (RawRecord, error) {
	text, final := s.Window[:length], s.Window[size-1]
	if length > plan.MaxRecordBytes && s.MayHaveHole {
		text = bytes.TrimLeft(text, "\x00")
	}
	if len(text) > plan.MaxRecordBytes && (s.DropFrom == 0 || size < s.DropFrom) {
		return RawRecord{}, s.errorAt(start, ErrTooLong)
	}
	for s.normalize && bytes.HasPrefix(text, []byte(charset.UTF8BOM)) {
		text = text[len(charset.UTF8BOM):]
	}
	for s.normalize && s.rule == lfOrCRLF && len(text) > 0 && text[len(text)-1] == '\r' {
		text = text[:len(text)-1]
	}
	s.Advance(size)
	return RawRecord{Text: text, Offset: start, Size: s.Offset - start, lastByte: final}, nil
}

// takeUnterminated returns the text after the last terminator as a record.
func (s *Scanner) takeUnterminated(start int64, quoted bool) (RawRecord, error) {
	length := len(s.Window)
	switch {
	case quoted:
		return RawRecord{}, s.errorAt(start, ErrOpenQuote)
	case length == 0, s.SpanBegin != nil, s.normalize && (string(s.Window) == charset.UTF8BOM || string(s.Window) == DOSEndOfFile):
		return RawRecord{}, ErrEnd
	case s.rule == lfOrCRLF && s.Window[length-1] == '\r':
		length--
	}
	tail, err := s.take(start, length, len(s.Window))
	tail.Unterminated, s.SawUnterminated = true, true
	return tail, err
}

// SeekSpan moves to the next SpanBegin marker.
func (s *Scanner) SeekSpan() error {
	for {
		at, found := findMarker(s.Window, s.SpanBegin)
		s.Advance(at)
		if found {
			return nil
		}
		if s.AtEOF {
			return ErrEnd
		}
		if err := s.Fill(); err != nil {
			return err
		}
	}
}

// WholeLines returns the complete LF-terminated lines that lie in the given number of bytes at the start of the
// window. It does not consume them.
func (s *Scanner) WholeLines(within int64) []byte {
	if !s.endsInLF() {
		return nil
	}
	lines := s.Window[:min(int64(len(s.Window)), within, plan.MaxRecordBytes)]
	return lines[:bytes.LastIndexByte(lines, '\n')+1]
}

func (s *Scanner) errorAt(offset int64, what error) error {
	return fmt.Errorf("the record at byte %d %w", offset, what)
}
