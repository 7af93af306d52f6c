package table

import (
	"bufio"
	"fmt"
	"io"
	"math"

	"sluice/internal/data/format/columns"
	"sluice/internal/plan"
)

type jsonlWriter struct {
	out     *bufio.Writer
	columns []plan.Column
	// prefixes holds what comes before each value: {"first": and then ,"second": and so on.
	prefixes [][]byte
}

// NewJSONL returns a RowWriter that writes each row as a JSON object on a line. If the table has no columns, a row is
// one value, which is the whole object.
func NewJSONL(dst io.Writer, table *plan.Table) RowWriter {
	w := &jsonlWriter{out: bufio.NewWriterSize(dst, bufferBytes), columns: table.Columns}
	before := byte('{')
	for _, column := range table.Columns {
		w.prefixes = append(w.prefixes, append(columns.AppendJSONString([]byte{before}, []byte(column.Name)), ':'))
		before = ','
	}
	return w
}

func (w *jsonlWriter) WriteRow(row []Value) error {
	line := w.out.AvailableBuffer()
	for i, column := range w.columns {
		line = append(line, w.prefixes[i]...)
		switch v := &row[i]; {
		case v.Null:
			line = append(line, "null"...)
		case column.Type == plan.StringColumn || column.Type == plan.DateColumn || column.Type == plan.TimestampColumn:
			line = columns.AppendJSONString(line, v.Text)
		case math.IsNaN(v.Float) || math.IsInf(v.Float, 0):
			return ValueError{
				fmt.Sprintf("has %s in column %s, which JSON cannot represent", v.Text, column.Name),
				"print nothing for null, or write CSV or Parquet",
			}
		default:
			line = append(line, v.Text...)
		}
	}
	if len(w.columns) == 0 {
		line = append(line, row[0].Text...)
	} else {
		line = append(line, '}')
	}
	_, err := w.out.Write(append(line, '\n'))
	return err
}

func (w *jsonlWriter) Close() error { return w.out.Flush() }
