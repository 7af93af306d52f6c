package scheduler

import (
	"encoding/json"
	"testing"
	"time"

	"sluice/internal/plan"
	"sluice/internal/protocol"
)

func TestLeftOutLinesAreBoundedAndOutliveTheCoordinator(t *testing.T) {
	const lines = 250
	jobPlan := &plan.Job{Stages: make([]plan.Stage, 1)}
	s := New(Config{Epoch: 1})
	if err := s.Submit(time.Time{}, protocol.Submission{ID: "j"}, jobPlan); err != nil {
		t.Fatal(err)
	}
	s.Began(time.Time{}, "j", "staging")
	outcome := &protocol.AttemptOutcome{Listing: protocol.ListingResult{Sizes: []int64{1}}}
	for offset := range int64(lines) {
		outcome.Listing.LeftOut.Add(plan.LeftOutLine{File: "/log", Offset: offset, Bytes: 1})
	}
	beat := protocol.Heartbeat{Executor: "a", Sequence: 1, Machine: protocol.Machine{Slots: 1}}
	listing := s.Heartbeat(time.Time{}, beat).Start[0]
	beat.Sequence, beat.Attempts = 2, []protocol.AttemptReport{{AttemptID: listing.AttemptID, Outcome: outcome}}
	s.Heartbeat(time.Time{}, beat)

	for name, records := range map[string][]JournalRecord{"journal": s.Drain().Records, "snapshot": s.Snapshot(time.Time{})} {
		var stored []JournalRecord
		if err := json.Unmarshal(must(json.Marshal(records)), &stored); err != nil {
			t.Fatal(err)
		}
		restored := New(Config{Epoch: 2})
		if err := restored.Restore(time.Time{}, stored, map[string]*plan.Job{"": jobPlan}); err != nil {
			t.Fatal(err)
		}
		if got := restored.jobByID["j"].leftOut; len(got.Lines) != 100 || got.More != lines-100 || got.Lines[99].Offset != 99 {
			t.Errorf("%s: got %d lines and %d more", name, len(got.Lines), got.More)
		}
	}
}
