package web

import (
	"fmt"
	"testing"
	"time"

	"sluice/internal/protocol"
)

func TestPartitionsAreMeasuredInTheLatestRoundWhetherOrNotTheyFinished(t *testing.T) {
	reduce := func(round, index int, state protocol.AttemptState, lines int64, key string) protocol.Attempt {
		return protocol.Attempt{
			Step: "s", Round: round, Kind: protocol.Reduce, Index: index, State: state,
			Lines: lines, HotKey: protocol.KeyCount{Key: key, Records: lines / 2}, Estimated: state != protocol.AttemptSucceeded,
		}
	}
	sample := reduce(2, 2, protocol.AttemptSucceeded, 9000, "sampled")
	sample.Sample, sample.Executor = true, "Node-A"
	site := newSite(t, protocol.FullStatus{State: protocol.Killed, Steps: []protocol.StepStatus{{Name: "s", Round: 2, Reduce: protocol.PhaseStatus{Total: 3}}}},
		[]protocol.Attempt{
			sample, reduce(1, 2, protocol.AttemptSucceeded, 5000, "earlier"), reduce(2, 0, protocol.AttemptSucceeded, 20, "light"),
			reduce(2, 0, protocol.AttemptStopped, 25, "speculative"), reduce(2, 1, protocol.AttemptStopped, 121, "heavy"),
		})
	var steps []stepDetail
	get(t, site, "/steps", &steps)
	p := steps[0].Partitions
	if p.Measured != 2 || p.Finished != 1 || p.Estimated != 1 || p.MedianLines != 70 || p.Heaviest[0].Heaviest.Key != "heavy" || p.Bars[2].Measured {
		t.Errorf("the partitions are %+v", p)
	}
	var found []listedAttempt
	if get(t, site, "/attempts?q=nODE-a", &found); len(found) != 1 || !found[0].Sample {
		t.Errorf("a search in another case finds %+v", found)
	}
}

func TestAScheduleHasItsOwnRunsOneForEachTime(t *testing.T) {
	tokyo, err := time.LoadLocation("Asia/Tokyo")
	check(t, err)
	job := func(id int, version, name string, day int, state protocol.State, output string) protocol.Job {
		return protocol.Job{Status: protocol.FullStatus{
			ID: fmt.Sprintf("%08d-0000-%s000", id, version), Name: name, RunTime: submitted.AddDate(0, 0, day), State: state, Output: output,
		}}
	}
	expired := &protocol.ScheduledRun{At: submitted.In(tokyo), ID: "00000000", State: protocol.Failed, Error: "it broke"}
	runs := runsOf(protocol.Schedule{Name: "report", Last: expired}, tokyo, []protocol.Job{
		job(6, "5", "report", 2, protocol.Failed, "2"), job(5, "4", "report", 4, protocol.Succeeded, "by hand"), job(4, "5", "report-nightly", 4, protocol.Succeeded, ""),
		job(3, "5", "report", 3, protocol.Succeeded, "shared"), job(2, "5", "report", 2, protocol.Failed, "2"), job(1, "5", "report", 1, protocol.Failed, "shared"),
	})
	got := ""
	for _, run := range runs {
		got += fmt.Sprintln(run.At.Format("02 15:04"), run.ID[7:8], len(run.Earlier), run.Superseded, run.Expired, run.Error)
	}
	if want := "27 09:00 3 0 false false \n26 09:00 6 1 false false \n25 09:00 1 0 true false \n24 09:00 0 0 false true it broke\n"; got != want {
		t.Errorf("the runs are\n%swant\n%s", got, want)
	}
}
