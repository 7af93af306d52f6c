package input

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"sluice/internal/data/format"
	"sluice/internal/data/input/filename"
	"sluice/internal/fault"
	"sluice/internal/plan"
)

// This file feeds the streams whose records go through a format.RowParser: JSON lines, and any text under columns.

// feedRows is feedWindow for such a stream. The parser appends straight to the emitter's buffer.
func (f *feeder) feedRows(end int64) (err error) {
	out := f.out
	if lines := f.WholeLines(end - f.Offset); len(lines) > 0 && f.IsPlain(lines) {
		f.Advance(len(lines))
		for len(lines) > 0 && err == nil {
			length := bytes.IndexByte(lines, '\n')
			out.buffer, err = f.parseRow(out.buffer, lines[:length])
			lines = lines[length+1:]
			if err == nil && len(out.buffer) >= flushBytes {
				err = out.flush()
			}
		}
		if err != nil || f.AtEOF || f.Offset == end {
			return err
		}
		return f.Fill()
	}
	for stop := min(end, f.Offset+max(1, int64(len(f.Window)))); f.Offset < stop && err == nil; {
		var next format.RawRecord
		next, err = f.Next()
		if err == nil {
			out.buffer, err = f.parseRow(out.buffer, next.Text)
		}
		if err == nil {
			err = out.flushIfFull()
		}
	}
	return err
}

// parseRow appends a row's line, and counts it. A malformed row is left out if the settings allow one more.
func (f *feeder) parseRow(dst, row []byte) ([]byte, error) {
	line, err := f.rows.AppendLine(dst, row)
	if err == nil {
		f.stats.Lines += int64(min(len(line)-len(dst), 1))
		return line, nil
	}
	if bad, ok := errors.AsType[*format.RowError](err); !ok || bad.Unskippable || f.stats.Malformed == int64(f.declared.MaxMalformed) {
		return dst, err
	}
	f.stats.Lines++
	f.stats.Malformed++
	return dst, nil
}

// visitRow is visitRecord for such a stream.
func (f *feeder) visitRow(at Record, visit func(Record) error) (err error) {
	malformed := f.stats.Malformed
	f.row, err = f.parseRow(f.row[:0], at.Text)
	if cause, ok := errors.AsType[*format.RowError](err); ok {
		const quotedBytes = 200
		bad := &badRow{RowError: cause, piece: f.piece, line: at.Line, start: fmt.Sprintf("%.*q", quotedBytes, at.Text)}
		if f.Member != "" {
			bad.piece.File = f.MemberFile()
		}
		return bad
	}
	switch {
	case f.stats.Malformed > malformed && f.onMalformed != nil:
		return f.onMalformed(at)
	case len(f.row) == 0:
		return err
	default:
		at.Text = f.row[:len(f.row)-1]
		if groups, ok := f.rows.(format.GroupParser); ok {
			at.Continues = groups.Continues()
		}
		return visit(at)
	}
}

// A badRow is a row that fails its task, with its position: the number of lines before it in a piece of one stream.
type badRow struct {
	*format.RowError
	piece plan.Piece
	line  int64
	start string
}

// describe returns the job's failure, with the row's file and line. It may read the file up to the row's piece.
func (b *badRow) describe(ctx context.Context, settings plan.Format) error {
	first, err := FirstLine(ctx, settings, b.piece)
	if err != nil {
		return err
	}
	failure := fault.New(fault.Final, "input %s, line %d, %s: %s", filename.Printable(b.piece.File.Path()), first+b.line, b.Problem, b.start)
	skip := "set skip_bad_lines to leave such lines out"
	if settings.MaxMalformed > 0 {
		skip = fmt.Sprintf("raise skip_bad_lines, which allows only %d such lines", settings.MaxMalformed)
	}
	switch {
	case b.Unskippable:
		return failure.WithNext(b.Remedy)
	case b.Remedy == "":
		return failure.WithNext("correct the line, or " + skip)
	default:
		return failure.WithNext(b.Remedy + "; or " + skip)
	}
}
