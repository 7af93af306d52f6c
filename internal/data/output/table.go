package output

import (
	"context"
	"io"
	"sync/atomic"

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
	io.WriteCloser
	part io.Closer
}

func (t tablePart) Close() error {
	if err := t.WriteCloser.Close(); err != nil {
		return err
	}
	return t.part.Close()
}

// A measuredPart adds the bytes written to it to a total.
type measuredPart struct {
	io.WriteCloser
	total *atomic.Int64
}

func (m measuredPart) Write(p []byte) (int, error) {
	m.total.Add(int64(len(p)))
	return m.WriteCloser.Write(p)
}

// TableBytes returns the size of the attempt's parts in the sink's table format, before a whole part is compressed.
func (a *Attempt) TableBytes() int64 { return a.tableBytes.Load() }

func (a *Attempt) asTable(part io.WriteCloser) (_ io.WriteCloser, err error) {
	var lines io.WriteCloser
	part = measuredPart{part, &a.tableBytes}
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
	return tablePart{lines, part}, err
}
