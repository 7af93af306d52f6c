package output

import (
	"io"

	"sluice/internal/data/table"
	"sluice/internal/fault"
	"sluice/internal/plan"
)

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

func (a *Attempt) asTable(part io.WriteCloser) (_ io.WriteCloser, err error) {
	var lines io.WriteCloser
	switch settings := a.sink.Table; settings.Format {
	case "":
		lines, err = table.NewChecker(settings, part)
	case plan.CSVTable:
		lines, err = table.NewWriter(settings, table.NewCSV(part, settings))
	case plan.JSONLTable:
		lines, err = table.NewWriter(settings, table.NewJSONL(part, settings))
	default:
		err = fault.New(fault.Final, "this version cannot write the output format %q", settings.Format)
	}
	return tablePart{lines, part}, err
}
