package scheduler

import (
	"encoding/json"
	"fmt"
	"os"
	"testing"
	"time"

	"sluice/internal/plan"
	"sluice/internal/protocol"
)

func TestWarningsAreBounded(t *testing.T) {
	var w warnings
	for i := range maxWarnings + 5 {
		w.add(fmt.Sprint(i), "0")
	}
	if list := w.list(); len(list) != maxWarnings+1 || list[1] != "1" || list[maxWarnings] != "and 5 more" {
		t.Errorf("got %q", list)
	}
}

func TestALongMapLogComesInPages(t *testing.T) {
	const mapTasks = pageEntries + 10
	s := New(Config{Epoch: 1})
	if err := s.Submit(time.Time{}, protocol.Submission{ID: "j"}, &plan.Job{Stages: make([]plan.Stage, 1)}); err != nil {
		t.Fatal(err)
	}
	s.Began(time.Time{}, "j", "staging")
	beat := protocol.Heartbeat{Executor: "a", Machine: protocol.Machine{Slots: mapTasks}}
	// exchange sends a heartbeat that finishes the given attempts.
	exchange := func(finished []protocol.Assignment) protocol.HeartbeatReply {
		beat.Sequence++
		beat.Attempts = nil
		outcome := &protocol.AttemptOutcome{Listing: protocol.ListingResult{Sizes: make([]int64, mapTasks), Reducers: 1}}
		for _, a := range finished {
			beat.Attempts = append(beat.Attempts, protocol.AttemptReport{AttemptID: a.AttemptID, Outcome: outcome})
		}
		return s.Heartbeat(time.Time{}, beat)
	}

	first := exchange(exchange(exchange(nil).Start).Start)
	if first.Start[0].Kind != protocol.Reduce || len(first.Pages[0].Entries) != pageEntries || !first.More {
		t.Fatalf("the first page has %d entries, more: %v", len(first.Pages[0].Entries), first.More)
	}
	beat.Stages = []protocol.StageCursor{{StageID: first.Start[0].StageID, Cursor: pageEntries}}
	second := exchange(nil)
	if entries := second.Pages[0].Entries; len(entries) != 10 || entries[0].Map != pageEntries || second.More {
		t.Errorf("the second page is %v, more: %v", entries, second.More)
	}
}

// The file has a snapshot of a loop in its second round, and the records that followed.
func TestStoredRecordsRestore(t *testing.T) {
	stored, err := os.ReadFile("testdata/records-1.json")
	if err != nil {
		t.Fatal(err)
	}
	var records []JournalRecord
	if err := json.Unmarshal(stored, &records); err != nil {
		t.Fatal(err)
	}
	plans := map[string]*plan.Job{"j": {Attempts: 4, Stages: []plan.Stage{{Repeat: &plan.Repeat{Max: 3}}}}}
	for _, c := range []struct {
		plans map[string]*plan.Job
		want  string
	}{
		{plans, "running, round 2, 2 maps done, 1 retry, 7 rows"},
		{nil, "failed: the job's plan was lost"},
	} {
		s := New(Config{Epoch: 2})
		if err := s.Restore(time.Time{}, records, c.plans); err != nil {
			t.Fatal(err)
		}
		status, _ := s.Status(time.Time{}, "j")
		got := fmt.Sprintf("%s: %v", status.State, status.Error)
		for _, step := range status.Steps {
			got = fmt.Sprintf("%s, round %d, %d maps done, %d retry, %d rows", status.State, step.Round, step.Map.Done, step.Retries, status.Counters.Flat()["user.rows"])
		}
		if got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
