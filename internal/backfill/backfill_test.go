package backfill

import (
	"strings"
	"sync"
	"testing"
	"time"

	"sluice/internal/calendar"
	"sluice/internal/fault"
	"sluice/internal/wire"
)

func berlinTimes(t *testing.T, from, to, every string) []time.Time {
	zone, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	first, _ := calendar.Parse(from, zone)
	last, _ := calendar.Parse(to, zone)
	times, err := Times(first, last, every)
	if err != nil {
		t.Fatal(err)
	}
	return times
}

func TestTimes(t *testing.T) {
	for _, c := range [][4]string{
		{"2026-10-24", "2026-10-26", "day", "2026-10-24 2026-10-25 2026-10-26"},
		{"2026-03-28T02:15", "2026-03-30T02:15", "day", "2026-03-28T02:15 2026-03-29T03:15 2026-03-30T02:15"},
		{"2026-10-25T01", "2026-10-25T03", "hour", "2026-10-25T01:00 2026-10-25T02:00 2026-10-25T03:00"},
		{"2026-01-31", "2026-03-31", "month", "2026-01-31 2026-02-28 2026-03-31"},
		{"2026-01-01", "2026-01-14", "week", "2026-01-01 2026-01-08"},
	} {
		var got []string
		for _, at := range berlinTimes(t, c[0], c[1], c[2]) {
			got = append(got, Label(at))
		}
		if strings.Join(got, " ") != c[3] {
			t.Errorf("%v: got %v", c, got)
		}
	}
}

func TestRunsGoTogetherAndStopWithoutACluster(t *testing.T) {
	var together sync.WaitGroup
	together.Add(3) // A fourth run would take it below zero.
	results := Run(t.Context(), berlinTimes(t, "2026-01-01", "2026-01-09", "day"), 3, func(time.Time) wire.Status {
		together.Done()
		together.Wait()
		return wire.Status{State: wire.Failed, Error: fault.New(fault.Unreachable, "no answer")}
	})
	failure := fault.From(Failure(t.Context(), results, 9))
	if len(results) != 3 || failure.Class != fault.Unreachable || failure.Message != "9 of 9 runs did not succeed; 2026-01-01: no answer" {
		t.Errorf("got %+v after %d runs", failure, len(results))
	}
}
