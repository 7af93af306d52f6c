package backfill

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"sluice/internal/counter"
	"sluice/internal/frontend/terminal"
	"sluice/internal/protocol"
	"sluice/internal/storage"
)

// MarshalJSON gives the job's object, with the run's time as one more field.
func (r Result) MarshalJSON() ([]byte, error) {
	job, err := json.Marshal(r.Status)
	if err != nil {
		return nil, err
	}
	return fmt.Appendf(nil, `{"at":%q,%s`, r.At.Format(time.RFC3339), job[1:]), nil
}

// WriteTable writes a row for each result, with paths relative to folder.
func WriteTable(w io.Writer, results []Result, folder string) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "DATE\tSTATE\tJOB\tLINES\tOUTPUT OR ERROR")
	for _, result := range results {
		status, id, lines := result.Status, "-", "-"
		if status.ID != "" {
			id = status.ID
		}
		if status.State == protocol.Succeeded {
			lines = fmt.Sprint(status.Counters[counter.OutputLines])
		}
		outcome := storage.Shorten(folder, status.Output)
		if status.Error != nil {
			outcome, _, _ = strings.Cut(status.Error.Message, "\n")
		}
		fmt.Fprintf(table, "%s\t%s\t%.8s\t%s\t%s\n", Label(result.At), status.State, id, lines, strings.ReplaceAll(terminal.Escape(outcome), "\t", " "))
	}
	return table.Flush()
}

// Warnings gives each different warning of the runs once, after the first date that had it, and then
// the general ones. It leaves out those that are not shown.
func Warnings(results []Result, general []string, shown func(warning string) bool) (warnings []string) {
	told := map[string]bool{}
	add := func(label string, texts []string) {
		for _, warning := range texts {
			if !told[warning] && shown(warning) {
				warnings, told[warning] = append(warnings, label+warning), true
			}
		}
	}
	for _, result := range results {
		add(Label(result.At)+": ", result.Status.Warnings)
	}
	add("", general)
	return warnings
}
