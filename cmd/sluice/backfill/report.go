package backfill

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"sluice/cmd/sluice/display"
	"sluice/internal/counter"
	"sluice/internal/protocol"
	"sluice/internal/storage"
)

// MarshalJSON encodes the job's status, with the run's time added as the field "at".
func (r Result) MarshalJSON() ([]byte, error) {
	job, err := json.Marshal(r.Status)
	if err != nil {
		return nil, err
	}
	return fmt.Appendf(nil, `{"at":%q,%s`, r.At.Format(time.RFC3339), job[1:]), nil
}

// WriteTable writes a row for each result, with paths relative to folder.
func WriteTable(w io.Writer, results []Result, folder string) error {
	return display.Table(w, "DATE STATE JOB LINES OUTPUT_OR_ERROR", len(results), func(i int) []string {
		status := results[i].Status
		lines, outcome := "", storage.Shorten(folder, status.Output)
		if status.State == protocol.Succeeded {
			lines = fmt.Sprint(status.Counters[counter.OutputLines])
		}
		if status.Error != nil {
			outcome, _, _ = strings.Cut(status.Error.Message, "\n")
		}
		return []string{Label(results[i].At), string(status.State), fmt.Sprintf("%.8s", status.ID), lines, outcome}
	})
}

// Warnings returns each distinct warning of the runs, prefixed with the first date that had it, followed by the
// general ones. It omits those for which shown returns false.
func Warnings(results []Result, general []string, shown func(warning string) bool) (warnings []string) {
	seen := map[string]bool{}
	add := func(label string, texts []string) {
		for _, warning := range texts {
			if !seen[warning] && shown(warning) {
				warnings, seen[warning] = append(warnings, label+warning), true
			}
		}
	}
	for _, result := range results {
		add(Label(result.At)+": ", result.Status.Warnings)
	}
	add("", general)
	return warnings
}
