// Package table converts the lines that a step prints into typed rows, and writes those as CSV or JSON lines. A line
// that does not fit the plan's columns is an error that quotes it.
//
// NewWriter takes the lines, and passes each row to a RowWriter: one from NewCSV or NewJSONL, or the Parquet writer.
// The caller owns the file and its compression.
package table

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"time"
	_ "time/tzdata" // The host may have no time zone database.

	"sluice/internal/data/format/columns"
	"sluice/internal/data/record"
	"sluice/internal/data/record/scan"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/spill"
)

// A Value is one cell of a row. Unless it is Null, Text and the field for its column's type are set.
type Value struct {
	Null bool
	// Text is the value in its standard spelling, as valid UTF-8 without escapes.
	Text  []byte
	Int   int64
	Float float64
	Bool  bool
	// Time is an instant, or midnight UTC for a date.
	Time time.Time
}

// A RowWriter writes rows in one file format.
type RowWriter interface {
	// WriteRow must not keep row or its Text. It returns a ValueError for a value that the format cannot store.
	WriteRow(row []Value) error
	// Close completes the file, even one without rows. It does not close the destination.
	Close() error
}

// A ValueError says why a line does not fit, and what to do about it.
type ValueError struct{ Problem, Remedy string }

func (e ValueError) Error() string { return e.Problem }

// A Writer parses lines into rows. A write may end in the middle of a line.
type Writer struct {
	lines record.Writer
	table *plan.Table
	rows  RowWriter
	// unconverted, if set, gets each valid line unchanged, and no rows are written.
	unconverted io.Writer

	zone   *time.Location
	picker *columns.JSONPicker
	row    []Value
	// scratch holds each column's text where that differs from what was printed.
	scratch [][]byte
}

// NewWriter returns a writer that parses lines, which may span writes, and writes a row for each. Its Close also
// closes rows.
func NewWriter(table *plan.Table, rows RowWriter) (*Writer, error) {
	return newWriter(&Writer{table: table, rows: rows})
}

// NewChecker returns a Writer that checks lines against a table and copies them to dst unchanged.
func NewChecker(table *plan.Table, dst io.Writer) (*Writer, error) {
	return newWriter(&Writer{table: table, unconverted: dst})
}

func newWriter(w *Writer) (_ *Writer, err error) {
	if w.zone, err = time.LoadLocation(w.table.Timezone); err != nil {
		return nil, err
	}
	names := w.table.Names()
	if w.table.FromJSON && len(names) > 0 {
		w.picker = columns.NewJSONPicker(names)
	}
	w.row, w.scratch = make([]Value, len(names)), make([][]byte, len(names))
	w.lines = record.SplitLines(scan.NewKeyFinder("\t", 1), w.writeLines)
	return w, nil
}

func (w *Writer) Write(p []byte) (int, error) { return w.lines.Write(p) }

// UnseenColumns returns the indexes of the columns that no JSON object has had, or nil if none were picked from JSON.
func (w *Writer) UnseenColumns() []int {
	if w.picker == nil {
		return nil
	}
	return w.picker.Unseen()
}

// Close writes a last line that has no newline, and closes the RowWriter.
func (w *Writer) Close() error {
	if err := w.lines.Close(); err != nil || w.rows == nil {
		return err
	}
	return w.rows.Close()
}

func (w *Writer) writeLines(batch spill.Batch) error {
	for _, bounds := range batch.Records {
		// A CR in a value must be escaped, so one that ends the line is part of a CRLF.
		line := bytes.TrimSuffix(batch.Data[bounds.Key:bounds.End-1], []byte("\r"))
		if err := w.writeLine(line); err != nil {
			return explain(err, line)
		}
	}
	if w.unconverted == nil {
		return nil
	}
	_, err := w.unconverted.Write(batch.Data)
	return err
}

func (w *Writer) writeLine(line []byte) (err error) {
	switch {
	case !w.table.FromJSON:
		err = w.parseFields(line)
	case len(bytes.TrimSpace(line)) == 0:
		return nil
	case w.picker == nil:
		return w.copyObject(line)
	default:
		err = w.parseObject(line)
	}
	if err != nil || w.rows == nil {
		return err
	}
	return w.rows.WriteRow(w.row)
}

// explain quotes the line in an error about its content. Other errors are the destination's.
func explain(err error, line []byte) error {
	misfit, ok := errors.AsType[ValueError](err)
	if !ok {
		return err
	}
	failure := fault.New(fault.Final, "the output line %s %s", quote(line), misfit.Problem)
	failure.Next = misfit.Remedy
	return failure
}

func quote(text []byte) string {
	const most = 200
	if len(text) > most {
		return fmt.Sprintf("%q…", bytes.ToValidUTF8(text[:most], nil))
	}
	return fmt.Sprintf("%q", text)
}
