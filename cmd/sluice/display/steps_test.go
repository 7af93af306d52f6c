package display

import (
	"strings"
	"testing"
	"time"

	"sluice/internal/protocol"
)

func pipeline() protocol.Status {
	two := protocol.PhaseStatus{Done: 1, Total: 2, Progress: 0.5}
	return protocol.Status{Name: "rank", State: protocol.Running, Progress: 0.4, Elapsed: time.Minute, Steps: []protocol.StepStatus{
		{Name: "parse", State: protocol.Succeeded, Map: two},
		{Name: "spread", State: protocol.Running, Map: two, Round: 3, MaxRounds: 20},
		{Name: "report", State: protocol.Queued},
	}}
}

func TestBarsShowOnlyRunningSteps(t *testing.T) {
	expect(t, strings.Join(frame(pipeline(), 44), "\n"), ` 40%  1m0s  rank  (1 of 3 steps done)
 step spread, round 3 of at most 20
  map    [###########............]  50%  1/2`)
}

func TestPlainLinesNameTheStep(t *testing.T) {
	var out strings.Builder
	progress, status := NewPlainProgress(&out), pipeline()
	progress.Update(status)
	status.Progress, status.Elapsed = 0.6, 2*time.Minute
	progress.Update(status)
	expect(t, out.String(), "sluice: job rank running: 3 steps\nsluice: job rank 60% after 2m0s: step spread, round 3 of at most 20\n")
}

func TestSummaryOfSteps(t *testing.T) {
	expect(t, taskSummary(pipeline().Steps[:2]), "  steps    parse: 2 maps\n           spread: 3 rounds; in the last, 2 maps\n")
}
