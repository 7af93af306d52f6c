package task

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"sluice/executor/task/bisect"
	"sluice/internal/data/input"
	"sluice/internal/data/record"
	"sluice/internal/plan"
)

// An inputCopy is an indexed copy of a command's input on disk. It is divided into units, which are records
// for a mapper and keys for a reducer, so that any selection of them can be fed again.
type inputCopy struct {
	// index holds a position for each unit, and a final one for the end of the data.
	data, index *os.File
	units       int64
	// header is the length of the header line before the first unit, or 0.
	header int64
	// read holds the statistics of a mapper's input. They count malformed rows, which are not in the copy.
	read input.Stats

	// pieces are the files and archive members that positions refer to. runEachPiece sets them.
	pieces []plan.Piece

	dataBuffer, indexBuffer *bufio.Writer
	size                    int64
}

// A position is where a unit starts: its offset in the copy, and its piece and line in the split.
type position struct{ Offset, Piece, Line int64 }

const positionBytes = 3 * 8

// newInputCopy creates a copy in dir, and calls fill to add the units.
func newInputCopy(dir string, fill func(*inputCopy) error) (s *inputCopy, err error) {
	s = &inputCopy{}
	if s.data, err = os.Create(filepath.Join(dir, "input")); err != nil {
		return nil, err
	}
	if s.index, err = os.Create(filepath.Join(dir, "input.index")); err == nil {
		s.dataBuffer, s.indexBuffer = bufio.NewWriterSize(s.data, 64<<10), bufio.NewWriterSize(s.index, 64<<10)
		err = fill(s)
	}
	if err == nil {
		s.addPosition(0, 0)
		err = errors.Join(s.dataBuffer.Flush(), s.indexBuffer.Flush())
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// close closes the files, which are deleted with the attempt's folder.
func (s *inputCopy) close() { _, _ = s.data.Close(), s.index.Close() }

func (s *inputCopy) startUnit(piece, line int64) {
	s.addPosition(piece, line)
	s.units++
}

func (s *inputCopy) addPosition(piece, line int64) {
	text := s.indexBuffer.AvailableBuffer()
	for _, field := range [...]int64{s.size, piece, line} {
		text = binary.LittleEndian.AppendUint64(text, uint64(field))
	}
	_, _ = s.indexBuffer.Write(text) // Flush reports any error.
}

func (s *inputCopy) addLine(text []byte) error {
	s.size += int64(len(text)) + 1
	_, _ = s.dataBuffer.Write(text) // WriteByte reports any error.
	return s.dataBuffer.WriteByte('\n')
}

// addRecords makes a unit of each record of a split.
func (s *inputCopy) addRecords(ctx context.Context, format plan.Format, split plan.Split) (err error) {
	s.read, err = input.EachRecord(ctx, format, split, func(next input.Record) error {
		if next.Header {
			s.header = int64(len(next.Text)) + 1
			return s.addLine(next.Text)
		}
		if !next.Continues {
			s.startUnit(int64(next.Piece), next.Line)
		}
		return s.addLine(next.Text)
	})
	return err
}

// addKeys makes a unit of each group of consecutive lines with the same key.
func (s *inputCopy) addKeys(ctx context.Context, key plan.Key, feed func(io.Writer) error) error {
	keyOf := record.KeyOf(key)
	var current, held []byte
	var line int64
	return feed(writerFunc(func(p []byte) (int, error) {
		for text := range bytes.Lines(p) {
			held = append(held, text...)
			if held[len(held)-1] != '\n' {
				break
			}
			text, held = held[:len(held)-1], held[:0]
			if next := keyOf(text); line == 0 || !bytes.Equal(next, current) {
				current = append(current[:0], next...)
				s.startUnit(0, line)
			}
			line++
			if err := s.addLine(text); err != nil {
				return 0, err
			}
		}
		return len(p), ctx.Err()
	}))
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func (s *inputCopy) position(unit int64) (e position, err error) {
	err = binary.Read(io.NewSectionReader(s.index, unit*positionBytes, positionBytes), binary.LittleEndian, &e)
	return e, err
}

// extent returns the byte range of some units.
func (s *inputCopy) extent(units bisect.Span) (plan.Extent, error) {
	start, startErr := s.position(units.Start)
	end, endErr := s.position(units.End)
	return plan.Extent{Start: start.Offset, End: end.Offset}, errors.Join(startErr, endErr)
}

// eachUnit calls visit with the lines of each unit in turn, until it returns false.
func (s *inputCopy) eachUnit(visit func(unit int64, lines []byte) bool) error {
	data := bufio.NewReader(io.NewSectionReader(s.data, s.header, s.size-s.header))
	ends := bufio.NewReader(io.NewSectionReader(s.index, positionBytes, s.units*positionBytes))
	var entry [positionBytes]byte
	var lines []byte
	for unit, start := int64(0), s.header; unit < s.units; unit++ {
		if _, err := io.ReadFull(ends, entry[:]); err != nil {
			return err
		}
		size := int(int64(binary.LittleEndian.Uint64(entry[:])) - start)
		lines, start = slices.Grow(lines[:0], size)[:size], start+int64(size)
		if _, err := io.ReadFull(data, lines); err != nil || !visit(unit, lines) {
			return err
		}
	}
	return nil
}

// feed writes the header and then the units, without any skipped lines.
func (s *inputCopy) feed(w io.Writer, spans []bisect.Span, bad *skipped) error {
	err := s.copyTo(w, plan.Extent{End: s.header})
	for i := 0; i < len(spans) && err == nil; i++ {
		var extent plan.Extent
		if extent, err = s.extent(spans[i]); err == nil {
			err = s.copyTo(bad.filter(w, extent.Start), extent)
		}
	}
	return err
}

func (s *inputCopy) copyTo(w io.Writer, extent plan.Extent) error {
	size := extent.End - extent.Start
	// Hide w's ReadFrom method from io.CopyN. A record.Writer treats one call of ReadFrom as the whole stream, and
	// here more ranges follow.
	_, err := io.CopyN(writerFunc(w.Write), io.NewSectionReader(s.data, extent.Start, size), size)
	return err
}

// excerpt returns the start of a unit, short enough for an error message.
func (s *inputCopy) excerpt(unit int64) (string, error) {
	const maxBytes, maxLines = 500, 4
	extent, err := s.extent(bisect.Span{Start: unit, End: unit + 1})
	if err != nil {
		return "", err
	}
	size := extent.End - extent.Start - 1
	text := make([]byte, min(size, maxBytes))
	if _, err := s.data.ReadAt(text, extent.Start); err != nil {
		return "", err
	}
	if lines := bytes.SplitAfterN(text, []byte{'\n'}, maxLines+1); len(lines) > maxLines {
		text = text[:len(text)-len(lines[maxLines])]
	}
	if int64(len(text)) < size {
		text = append(text, "..."...)
	}
	return escapeInvalidUTF8(text), nil
}
