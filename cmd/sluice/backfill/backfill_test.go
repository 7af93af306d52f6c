package backfill

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"sluice/internal/fault"
	"sluice/internal/frontend/calendar"
	"sluice/internal/frontend/template"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func planRuns(zoneName, input, output, from, to, every string) []Run {
	zone, params := must(time.LoadLocation(zoneName)), template.NewParams()
	source := plan.Source{Inputs: []plan.Input{{Base: "/job", Pattern: must(params.Expand(input, template.Input))}}}
	job := &plan.Job{
		Timezone: zoneName, Output: plan.Output{Location: "/job/" + must(params.Expand(output, template.Path))},
		Stages: []plan.Stage{{Sources: []plan.Source{source}}},
	}
	return must(Plan(job, must(calendar.Parse(from, zone)), must(calendar.Parse(to, zone)), every))
}

func labels(runs []Run) string {
	var all []string
	for _, run := range runs {
		all = append(all, Label(run.At))
	}
	return strings.Join(all, " ")
}

func TestTimes(t *testing.T) {
	for _, c := range [][4]string{
		{"2026-10-24", "2026-10-26", "day", "2026-10-24 2026-10-25 2026-10-26"},
		{"2026-03-28T02:15", "2026-03-30T02:15", "day", "2026-03-28T02:15 2026-03-29T03:15 2026-03-30T02:15"},
		{"2026-03-29T01", "2026-03-29T04", "hour", "2026-03-29T01:00 2026-03-29T03:00 2026-03-29T04:00"},
		{"2026-01-31", "2026-03-31", "month", "2026-01-31 2026-02-28 2026-03-31"},
		{"2026-01-01", "2026-01-14", "week", "2026-01-01 2026-01-08"},
	} {
		if got := labels(planRuns("Europe/Berlin", "in", "{{date:%s}}", c[0], c[1], c[2])); got != c[3] {
			t.Errorf("%v: got %v", c, got)
		}
	}
}

func TestTheHourThatRepeats(t *testing.T) {
	for _, c := range [][4]string{
		{"Europe/Berlin", "2026-10-25", "{{date:%s}}", "01:00 02:00 02:00+01:00 03:00 04:00"},
		{"Europe/Berlin", "2026-10-25", "{{date-1h:%H%z}}", "01:00 02:00 02:00+01:00 03:00 04:00"},
		{"Europe/Berlin", "2026-10-25", "{{date:%H}}", "01:00 02:00 03:00 04:00"},
		{"Europe/Berlin", "2026-10-25", "{{date-1h:%H}}", "01:00 02:00 03:00 04:00"},
		{"Europe/Berlin", "2026-10-25", "{{date-2h:%H}}", "01:00 02:00 02:00+01:00 04:00"},
		{"Australia/Lord_Howe", "2026-04-05", "{{date:%H}}", "01:00 02:00 03:00 04:00"},
	} {
		got := labels(planRuns(c[0], "in", c[2], c[1]+"T01", c[1]+"T04", "hour"))
		if got = strings.ReplaceAll(got, c[1]+"T", ""); got != c[3] {
			t.Errorf("%v: got %v", c, got)
		}
	}
}

func TestARunNeedsThoseThatItReads(t *testing.T) {
	for input, want := range map[string][]int{
		"in/{{date}}": nil, "*.log": nil, "out/{{date-2d}}/part-*": {1}, "out/{{date-2d..-1d}}": {1, 2}, "out/*/part-*": {2}, "out/**": {2},
	} {
		runs := planRuns("UTC", input, "out/{{date}}", "2026-01-01", "2026-01-04", "day")
		if !slices.Equal(runs[3].Needs, want) {
			t.Errorf("%s: got %v, want %v", input, runs[3].Needs, want)
		}
	}
}

func TestAFailureStopsOnlyTheRunsThatNeedIt(t *testing.T) {
	runs := planRuns("UTC", "out/{{date-2d}}", "out/{{date}}", "2026-01-01", "2026-01-05", "day")
	results := RunAll(t.Context(), "job", runs, 5, func(at time.Time) protocol.Status {
		if at.Day() == 1 {
			return protocol.Status{State: protocol.Failed, Error: fault.New(fault.Failed, "crashed")}
		}
		return protocol.Status{State: protocol.Succeeded}
	})
	var states []protocol.State
	for _, result := range results {
		states = append(states, result.Status.State)
	}
	if want := []protocol.State{protocol.Failed, protocol.Succeeded, protocol.Failed, protocol.Succeeded, protocol.Failed}; !slices.Equal(states, want) {
		t.Errorf("got %v", states)
	}
}

func TestRunsGoTogetherAndStopWithoutACluster(t *testing.T) {
	var together sync.WaitGroup
	together.Add(3) // A fourth run would take it below zero.
	results := RunAll(t.Context(), "job", planRuns("UTC", "in", "{{date}}", "2026-01-01", "2026-01-09", "day"), 3, func(time.Time) protocol.Status {
		together.Done()
		together.Wait()
		return protocol.Status{State: protocol.Failed, Error: fault.New(fault.Unreachable, "no answer")}
	})
	failure := fault.From(Failure(t.Context(), results, 9))
	if len(results) != 3 || failure.Class != fault.Unreachable || failure.Message != "9 of 9 runs did not succeed; 2026-01-01: no answer" {
		t.Errorf("got %+v after %d runs", failure, len(results))
	}
}
