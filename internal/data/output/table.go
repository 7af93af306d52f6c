package output

import (
	"context"
	"io"

	"sluice/internal/counter"
	"sluice/internal/data/table"
	"sluice/internal/data/table/parquetwriter"
	"sluice/internal/fault"
	"sluice/internal/plan"
)

const (
	defaultTableMemory = 32 << 20
	// openFolderParts is how many parts a task that divides its output into folders writes at once.
	openFolderParts = 4
)

type tableMemoryKey struct{}

// WithTableMemory returns a context in which an Attempt's open Parquet parts buffer about this many bytes in all.
func WithTableMemory(ctx context.Context, bytes int64) context.Context {
	return context.WithValue(ctx, tableMemoryKey{}, bytes)
}

// A tablePart takes lines, and stores them in a part in the sink's table format.
type tablePart struct {
	*table.Writer
	part    *measuredPart
	attempt *Attempt
}

func (t tablePart) Close() error {
	if err := t.Writer.Close(); err != nil {
		return err
	}
	counters := counter.Set{counter.OutputBytes: t.part.bytes}
	if unseen := t.UnseenColumns(); unseen != nil {
		counters[counter.JSONMaps(counter.OutputTable)] = 1
		for _, column := range unseen {
			counters[counter.MapsWithoutColumn(counter.OutputTable, column)] = 1
		}
	}
	t.attempt.tableMu.Lock()
	t.attempt.tableCounters.Add(counters)
	t.attempt.tableMu.Unlock()
	return t.part.Close()
}

type measuredPart struct {
	io.WriteCloser
	bytes int64
}

func (m *measuredPart) Write(p []byte) (int, error) {
	m.bytes += int64(len(p))
	return m.WriteCloser.Write(p)
}

// TableCounters returns output.bytes for the attempt's parts in the sink's table format, and counts the columns that they lacked.
// Call it once they are closed.
func (a *Attempt) TableCounters() counter.Set { return a.tableCounters }

func (a *Attempt) asTable(file io.WriteCloser) (_ io.WriteCloser, err error) {
	var lines *table.Writer
	part := &measuredPart{WriteCloser: file}
	switch settings := a.sink.Table; settings.Format {
	case "":
		lines, err = table.NewChecker(settings, part)
	case plan.CSVTable:
		lines, err = table.NewWriter(settings, table.NewCSV(part, settings))
	case plan.JSONLTable:
		lines, err = table.NewWriter(settings, table.NewJSONL(part, settings))
	case plan.ParquetTable:
		memory, ok := a.ctx.Value(tableMemoryKey{}).(int64)
		if !ok {
			memory = defaultTableMemory
		}
		if a.sink.FolderSeparator != "" {
			memory /= openFolderParts
		}
		var rows table.RowWriter
		if rows, err = parquetwriter.New(part, settings.Columns, a.sink.Codec, memory); err == nil {
			lines, err = table.NewWriter(settings, rows)
		}
	default:
		err = fault.New(fault.Final, "this version cannot write the output format %q", settings.Format)
	}
	return tablePart{lines, part, a}, err
}
