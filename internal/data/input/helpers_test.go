package input_test

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	"sluice/internal/data/input"
	"sluice/internal/data/input/inputtest"
	"sluice/internal/data/input/splitter"
	"sluice/internal/plan"
)

const feedBytes, inspectBytes = input.FeedBytes, input.InspectBytes

var (
	must      = inputtest.Must
	tree      = inputtest.Tree
	write     = inputtest.Write
	jobOver   = inputtest.JobOver
	wantFault = inputtest.WantFault
	numbered  = inputtest.Numbered
)

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// planLayout plans a job's first stage, and passes the layout through JSON to drop whatever is not stored.
func planLayout(t testing.TB, job *plan.Job, slots int) *plan.Layout {
	t.Helper()
	layout, err := (splitter.Planner{}).Plan(t.Context(), job, 0, slots)
	must(t, err)
	text, err := json.Marshal(layout)
	must(t, err)
	var travelled plan.Layout
	must(t, json.Unmarshal(text, &travelled))
	return &travelled
}

// feedAll returns what each map reads, and the total number of lines.
func feedAll(t testing.TB, job *plan.Job, layout *plan.Layout, bufferBytes int) (fed []string, lines int64, err error) {
	for _, split := range layout.Splits {
		var out strings.Builder
		stats, err := input.FeedWithBuffer(t.Context(), &out, job.Stages[0].Sources[split.Source].Format, split, nil, bufferBytes)
		if err != nil {
			return nil, 0, err
		}
		fed, lines = append(fed, out.String()), lines+stats.Lines
	}
	return fed, lines, nil
}
