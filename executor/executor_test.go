package executor

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sluice/internal/cluster/history"
	"sluice/internal/counter"
	"sluice/internal/protocol"
)

type reply = protocol.HeartbeatReply

// blocks is a mapper that runs until it is stopped.
const blocks = "exec tail -f /dev/null"

func TestRunsAMapAndAReduce(t *testing.T) {
	c := startExecutor(t)
	c.submit("tr a-z A-Z")
	mapper, reducer := c.assign(protocol.Map), c.assign(protocol.Reduce)
	c.run(reducer, reply{}, inPhase(protocol.PhaseCopying))
	mapped := c.run(mapper, reply{}, ended).Outcome
	if mapped.Error != nil || mapped.Result.Counters[counter.InputLines] != 2 {
		t.Fatalf("the map gave %+v", mapped)
	}

	page := protocol.MapLogPage{StageCursor: protocol.StageCursor{StageID: mapper.StageID}, Entries: []protocol.MapOutput{{ID: mapper.ID}}}
	reduced := c.run(reducer, reply{Pages: []protocol.MapLogPage{page}}, ended).Outcome
	if reduced.Error != nil {
		t.Fatal(reduced.Error)
	}
	text, err := os.ReadFile(filepath.Join(reducer.Staging, reduced.Result.Parts[0].Staged))
	if string(text) != "A\nB\n" {
		t.Errorf("the part holds %q (%v)", text, err)
	}
	if beat := c.answer(reply{}); !slices.Contains(beat.Stages, protocol.StageCursor{StageID: mapper.StageID, Cursor: 1}) {
		t.Errorf("after a repeated page of one entry, the cursors are %v", beat.Stages)
	}
	if counts := c.executor.Counts(); counts.Succeeded != 2 || counts.Active != 0 {
		t.Errorf("the counts are %+v", counts)
	}
}

func TestStopsAnAttemptThatAReplyOmits(t *testing.T) {
	c := startExecutor(t)
	c.submit(blocks)
	a := c.assign(protocol.Map)
	c.run(a, reply{}, inPhase(protocol.PhaseRunning))
	var report protocol.AttemptReport
	c.until("it has stopped", func() bool {
		report, _ = reportOf(c.exchange(func(protocol.Heartbeat) reply { return reply{} }), a)
		return ended(report)
	})
	if !report.Stopping || report.Outcome.Error == nil || c.executor.Counts().Stopped != 1 || len(c.workFiles()) > 0 {
		t.Errorf("got %+v with counts %+v and files %v", report, c.executor.Counts(), c.workFiles())
	}
}

func TestRecallStopsOnlyAttemptsWithoutASlot(t *testing.T) {
	c := startExecutor(t)
	c.submit(blocks)
	running, waiting := c.assign(protocol.Map), c.assign(protocol.Map)
	c.run(running, reply{}, inPhase(protocol.PhaseRunning))
	c.run(waiting, reply{}, inPhase(protocol.PhaseWaiting))
	if report := c.run(waiting, reply{Recall: []string{running.ID, waiting.ID}}, ended); !report.Stopping {
		t.Errorf("the waiting attempt gave %+v", report)
	}
	if report, found := reportOf(c.answer(reply{}), running); !found || report.Stopping {
		t.Errorf("the running attempt gave %+v", report)
	}
}

func TestARepeatedStartRunsTheAttemptOnce(t *testing.T) {
	c := startExecutor(t)
	c.submit(blocks)
	a := c.assign(protocol.Map)
	c.run(a, reply{Start: []protocol.Assignment{a, a}}, inPhase(protocol.PhaseRunning))
	c.answer(reply{})
	if counts := c.executor.Counts(); counts != (Counts{Active: 1}) {
		t.Errorf("the counts are %+v", counts)
	}
}

func TestIgnoresRefusalsAndRepliesOfAnEarlierEpoch(t *testing.T) {
	c := startExecutor(t)
	c.submit(blocks)
	kept, unwanted := c.assign(protocol.Map), c.assign(protocol.Map)
	c.run(kept, reply{Epoch: 5}, inPhase(protocol.PhaseRunning))
	for _, ignored := range []reply{{Epoch: 4}, {Epoch: 9, Refusal: "not yet"}} {
		ignored.Start, ignored.Exit = []protocol.Assignment{unwanted}, true
		before := c.exchange(func(protocol.Heartbeat) reply { return ignored })
		after := c.answer(reply{Epoch: 5})
		if len(after.Attempts) != 1 || after.Attempts[0].Stopping || after.Epoch != 5 || after.Sequence <= before.Sequence {
			t.Errorf("after %+v came %+v", ignored, after)
		}
	}
	select {
	case <-c.executor.Drained():
		t.Error("an ignored reply drained the executor")
	default:
	}
	c.until("a later epoch is adopted", func() bool { return c.answer(reply{Epoch: 6}).Epoch == 6 })
}

func TestRepeatsAnOutcomeUntilItIsAcknowledged(t *testing.T) {
	c := startExecutor(t)
	c.submit("exit 3")
	a := c.assign(protocol.Map)
	// Only a heartbeat without the attempt is accepted, to start it.
	refuse := func(beat protocol.Heartbeat) reply {
		if len(beat.Attempts) == 0 {
			return reply{Start: []protocol.Assignment{a}}
		}
		return reply{Refusal: "busy"}
	}
	c.until("it has ended", func() bool {
		report, _ := reportOf(c.exchange(refuse), a)
		return ended(report)
	})
	report, _ := reportOf(c.answer(reply{}), a)
	if !ended(report) || !strings.HasSuffix(report.Outcome.Error.Command, "exit status 3") || c.executor.Counts().Failed != 1 {
		t.Fatalf("after a refusal came %+v, with counts %+v", report, c.executor.Counts())
	}
	c.until("it is forgotten", func() bool { return len(c.answer(reply{}).Attempts) == 0 })
}

func TestReleaseDeletesMapOutputOnceNoAttemptUsesTheStage(t *testing.T) {
	c := startExecutor(t)
	c.submit("cat")
	mapper, reducer := c.assign(protocol.Map), c.assign(protocol.Reduce)
	c.run(mapper, reply{}, ended)
	output := c.workFiles()
	if len(output) == 0 {
		t.Fatal("the map left no output")
	}
	release := reply{Release: []protocol.StageID{mapper.StageID, protocol.WholeJob(mapper.Job)}}
	c.run(reducer, reply{}, inPhase(protocol.PhaseCopying))
	c.answer(release)
	if beat := c.answer(reply{}); len(beat.Stages) != 2 || !slices.Contains(c.workFiles(), output[0]) {
		t.Fatalf("with a reduce running, the stages are %v and the files %v", beat.Stages, c.workFiles())
	}
	c.until("all is deleted", func() bool {
		return len(c.exchange(func(protocol.Heartbeat) reply { return release }).Stages) == 0 && len(c.workFiles()) == 0
	})
}

func TestLoopInvariantOutputOutlivesItsRound(t *testing.T) {
	c := startExecutor(t)
	c.submit("cat")
	mapper := c.assign(protocol.Map)
	mapper.LoopInvariant = true
	c.run(mapper, reply{}, ended)
	c.until("the round is released", func() bool { return len(c.answer(reply{Release: []protocol.StageID{mapper.StageID}}).Stages) == 2 })

	reducer := c.assign(protocol.Reduce)
	reducer.Round = 2
	page := protocol.MapLogPage{StageCursor: protocol.StageCursor{StageID: reducer.StageID}, Entries: []protocol.MapOutput{{ID: mapper.ID}}}
	if outcome := c.run(reducer, reply{Pages: []protocol.MapLogPage{page}}, ended).Outcome; outcome.Result.Counters[counter.ReduceInputLines] != 2 {
		t.Fatalf("the next round's reduce gave %+v", outcome)
	}
	c.until("the output is deleted", func() bool {
		c.answer(reply{Release: []protocol.StageID{mapper.AllRounds()}})
		return len(c.workFiles()) == 0
	})
}

func TestReportsAFetchFailure(t *testing.T) {
	c := startExecutor(t)
	c.submit("cat")
	reducer, lost := c.assign(protocol.Reduce), protocol.MapOutput{ID: "lost"}
	c.run(reducer, reply{}, inPhase(protocol.PhaseCopying))
	page := protocol.MapLogPage{StageCursor: protocol.StageCursor{StageID: reducer.StageID}, Entries: []protocol.MapOutput{lost}}
	var failures []protocol.FetchFailure
	c.until("it is reported", func() bool {
		failures = c.answer(reply{Pages: []protocol.MapLogPage{page}}).FetchFailures
		return len(failures) > 0
	})
	if failure := failures[0]; failure.Attempt != reducer.ID || failure.Output != lost || !failure.Gone {
		t.Errorf("got %+v", failure)
	}
}

func TestDrainsAndLeavesWithoutReportingFailures(t *testing.T) {
	c := startExecutor(t)
	c.submit(blocks)
	c.run(c.assign(protocol.Map), reply{}, inPhase(protocol.PhaseRunning))
	c.until("it is drained", func() bool {
		c.answer(reply{Exit: true})
		select {
		case <-c.executor.Drained():
			return true
		default:
			return false
		}
	})
	go c.closeExecutor()
	c.until("it leaves", func() bool {
		beat := c.answer(reply{})
		if slices.ContainsFunc(beat.Attempts, ended) {
			t.Errorf("the shutdown was reported as a failure: %+v", beat.Attempts)
		}
		return beat.Leaving
	})
	c.closeExecutor()
	if left := c.workFiles(); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func logName(a protocol.Assignment) string {
	return protocol.Attempt{Stage: a.Stage, Round: a.Round, Kind: a.Kind, Index: a.Index, Number: a.Number}.LogName()
}

func TestServesLogsWithoutAHistory(t *testing.T) {
	c := startExecutor(t)
	c.submit("cat; echo note >&2")
	a := c.assign(protocol.Map)
	c.run(a, reply{}, ended)
	for path, want := range map[string]string{
		a.Job + "/":              `["` + logName(a) + `"]` + "\n",
		a.Job + "/" + logName(a): "note\n",
		a.Job + "/other":         "404 page not found\n",
		"other/" + logName(a):    "404 page not found\n",
	} {
		response, err := http.Get(c.url + protocol.LogsPath + path)
		must(t, err)
		text, err := io.ReadAll(response.Body)
		must(t, response.Body.Close())
		if string(text) != want {
			t.Errorf("%s gave %q (%v), want %q", path, text, err, want)
		}
	}
}

func TestMovesLogsToTheHistory(t *testing.T) {
	store := history.InFolder(t.TempDir())
	t.Cleanup(store.Close)
	var leftover protocol.Assignment
	leftover.Job, leftover.Round, leftover.Kind, leftover.Number = "01936f2a-0000-7000-8000-000000000000", 1, protocol.Map, 1
	c := startExecutor(t, func(options *Options) {
		options.History = store
		must(t, os.Mkdir(filepath.Join(options.LogDir, leftover.Job), 0o700))
		must(t, os.WriteFile(filepath.Join(options.LogDir, leftover.Job, logName(leftover)), []byte("note\n"), 0o600))
	})
	c.submit("cat; echo note >&2")
	a := c.assign(protocol.Map)
	c.run(a, reply{}, ended)
	c.until("no log is left on the executor", func() bool {
		c.answer(reply{})
		left, err := filepath.Glob(filepath.Join(c.executor.options.LogDir, "*", "*"))
		return err == nil && len(left) == 0
	})
	for _, a := range []protocol.Assignment{a, leftover} {
		if text, err := store.Log(t.Context(), a.Job, logName(a)); string(text) != "note\n" {
			t.Errorf("job %s has the log %q (%v)", a.Job, text, err)
		}
	}
}
