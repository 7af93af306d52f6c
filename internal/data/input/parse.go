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

// feedRows is feedWindow for a stream that has a RowParser. The parser appends straight to the emitter's buffer.
func (f *feeder) feedRows(end int64) (err error) {
	out, bulk := f.out, format.BulkParserOf(f.rows)
	if lines := f.WholeLines(end - f.Offset); bulk == nil && len(lines) > 0 && f.IsPlain(lines) {
		taken, err := f.feedPlainRows(lines)
		f.Advance(taken)
		if err != nil || taken == len(lines) && (f.AtEOF || f.Offset == end) {
			return err
		}
		if taken == len(lines) {
			return f.Fill()
		}
	}
	for stop := min(end, f.Offset+max(1, int64(len(f.Window)))); f.Offset < stop && err == nil; {
		if bulk != nil {
			lines, taken, rows := bulk(out.buffer, f.Window[:min(int64(len(f.Window)), end-f.Offset)])
			out.buffer, f.stats.Lines = lines, f.stats.Lines+int64(rows)
			f.Advance(taken)
			if f.Offset == end {
				return out.flushIfFull()
			}
		}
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

// feedPlainRows is the fast path for lines that are one record each. It returns how many bytes it consumed, and stops
// early at a row that cannot be judged without reading further.
func (f *feeder) feedPlainRows(lines []byte) (taken int, err error) {
	out := f.out
	for taken < len(lines) && err == nil {
		row := lines[taken : taken+bytes.IndexByte(lines[taken:], '\n')]
		line, rowErr := f.rows.AppendLine(out.buffer, row)
		if rowErr == nil {
			f.stats.Lines += int64(min(len(line)-len(out.buffer), 1))
			out.buffer = line
			err = out.flushIfFull()
		} else if bad, ok := errors.AsType[*format.RowError](rowErr); ok && bad.OnlyIfLast {
			break
		} else {
			err = f.skipMalformed(rowErr)
		}
		taken += len(row) + 1
	}
	return taken, err
}

// parseRow appends a row's line, and counts it. It keeps a copy of a malformed row in f.malformed.
func (f *feeder) parseRow(dst, row []byte) ([]byte, error) {
	line, err := f.rows.AppendLine(dst, row)
	if err == nil && f.SawUnterminated {
		err = format.CheckUnterminated(f.rows)
	}
	if err != nil {
		f.malformed = append(f.malformed[:0], row...) // Looking ahead may overwrite the scanner's buffer.
		isBad := true
		var readErr error
		if bad, ok := errors.AsType[*format.RowError](err); ok && bad.OnlyIfLast {
			isBad, readErr = f.skipTrailingEmptyRows()
		}
		if readErr != nil {
			return dst, readErr
		}
		if isBad {
			return dst, f.skipMalformed(err)
		}
	}
	f.stats.Lines += int64(min(len(line)-len(dst), 1))
	return line, nil
}

// skipMalformed counts a malformed row as left out if the settings allow one more, and otherwise returns its error.
func (f *feeder) skipMalformed(err error) error {
	if bad, ok := errors.AsType[*format.RowError](err); !ok || bad.Unskippable || f.stats.Malformed == int64(f.declared.MaxMalformed) {
		return err
	}
	f.stats.Lines++
	f.stats.Malformed++
	return nil
}

// visitRow is visitRecord for a stream that has a RowParser.
func (f *feeder) visitRow(at Record, visit func(Record) error) (err error) {
	before := f.stats.Malformed
	f.row, err = f.parseRow(f.row[:0], at.Text)
	cause, isBad := errors.AsType[*format.RowError](err)
	switch {
	case isBad:
		bad := &badRow{RowError: cause, piece: f.piece, line: at.Line, start: fmt.Sprintf("%.200q", f.malformed)}
		if f.Member != "" {
			bad.piece.File = f.MemberFile()
		}
		return bad
	case f.stats.Malformed > before && f.onMalformed != nil:
		at.Text = f.malformed
		return f.onMalformed(at)
	case err != nil || len(f.row) == 0:
		return err
	default:
		at.Text = f.row[:len(f.row)-1]
		if groups, ok := f.rows.(format.GroupParser); ok {
			at.Continues = groups.Continues()
		}
		return visit(at)
	}
}

// A badRow is a row that fails its task. It holds the row's piece, and the number of lines before it in that piece.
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
	case b.Unskippable, b.MayBeWholeFile:
		return failure.WithNext(b.Remedy)
	case b.Remedy == "":
		return failure.WithNext("correct the line, or " + skip)
	default:
		return failure.WithNext(b.Remedy + "; or " + skip)
	}
}
