package splitter

import (
	"encoding/json"
	"strings"
	"testing"

	"sluice/internal/data/input"
	"sluice/internal/data/input/inputtest"
	"sluice/internal/plan"
)

var (
	must      = inputtest.Must
	tree      = inputtest.Tree
	write     = inputtest.Write
	jobOver   = inputtest.JobOver
	wantFault = inputtest.WantFault
	numbered  = inputtest.Numbered
)

// planLayout plans a job's first stage, and passes the layout through JSON to drop whatever is not stored.
func planLayout(t testing.TB, job *plan.Job, slots int) *plan.Layout {
	t.Helper()
	layout, err := (Planner{}).Plan(t.Context(), job, 0, slots)
	must(t, err)
	text, err := json.Marshal(layout)
	must(t, err)
	var travelled plan.Layout
	must(t, json.Unmarshal(text, &travelled))
	return &travelled
}

// feedAll returns what each map reads, and the total number of lines.
func feedAll(t testing.TB, job *plan.Job, layout *plan.Layout) (fed []string, lines int64, err error) {
	for _, split := range layout.Splits {
		var out strings.Builder
		stats, err := input.Feed(t.Context(), &out, job.Stages[0].Sources[split.Source].Format, split, nil)
		if err != nil {
			return nil, 0, err
		}
		fed, lines = append(fed, out.String()), lines+stats.Lines
	}
	return fed, lines, nil
}
