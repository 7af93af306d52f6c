package local_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"sluice/cmd/sluice/local"
	"sluice/executor/machine"
	"sluice/internal/cluster/client"
	"sluice/internal/counter"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// waitForGate holds a command until the test opens the gate.
const waitForGate = `until [ -e "$DIR/gate" ]; do sleep 0.01; done`

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t testing.TB, scratch string) *local.Cluster {
	t.Helper()
	cluster, err := local.Start(t.Context(), local.Options{Resources: machine.Resources{Slots: 2, Memory: 64 << 20}, Scratch: scratch})
	check(t, err)
	t.Cleanup(func() { check(t, cluster.Close()) })
	return cluster
}

// newJob makes a job with a map for each text. Its commands find the job's folder in $DIR.
func newJob(t testing.TB, mapper string, reducers int, texts ...string) *plan.Job {
	t.Helper()
	dir := t.TempDir()
	check(t, os.Mkdir(filepath.Join(dir, "in"), 0o777))
	for i, text := range texts {
		check(t, os.WriteFile(filepath.Join(dir, "in", fmt.Sprintf("%04d", i)), []byte(text), 0o666))
	}
	stage := plan.Stage{Name: "main", Sources: []plan.Source{{
		Inputs:  []plan.Input{{Pattern: "in", Base: dir}},
		Listing: plan.Listing{AllowEmptyFolders: true},
		Mapper:  &plan.Command{Script: mapper},
	}}}
	if reducers > 0 {
		stage.Shuffle = &plan.Shuffle{Reducers: reducers, Key: plan.Key{Separator: "\t", Fields: 1}}
	}
	return &plan.Job{
		Version: plan.Version, Name: "test", Folder: dir, Stages: []plan.Stage{stage}, Attempts: 2,
		Output:      plan.Output{Location: filepath.Join(dir, "out")},
		Environment: plan.Environment{Values: map[string]string{"DIR": dir}},
	}
}

func submit(t testing.TB, c *client.Client, job *plan.Job) string {
	t.Helper()
	id, err := c.Submit(t.Context(), job, nil)
	check(t, err)
	return id
}

func expectEnd(t testing.TB, c *client.Client, id string, state protocol.State) protocol.Status {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	status, err := c.Follow(ctx, id, nil)
	if err != nil || status.State != state {
		t.Fatalf("want %s, got %+v, %+v, %v", state, status, status.Error, err)
	}
	return status
}

func await(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func awaitFile(t testing.TB, job *plan.Job, name string) {
	t.Helper()
	await(t, name, func() bool { return slices.Contains(names(t, job.Folder), name) })
}

func openGate(t testing.TB, job *plan.Job) {
	check(t, os.WriteFile(filepath.Join(job.Folder, "gate"), nil, 0o666))
}

func names(t testing.TB, dir string) (names []string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	check(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func expectNames(t testing.TB, dir string, want ...string) {
	t.Helper()
	if got := names(t, dir); !slices.Equal(got, want) {
		t.Errorf("%s holds %q, want %q", dir, got, want)
	}
}

func parts(t testing.TB, job *plan.Job) (parts []string) {
	t.Helper()
	for _, name := range names(t, job.Output.Location) {
		if strings.HasPrefix(name, "part-") {
			data, err := os.ReadFile(filepath.Join(job.Output.Location, name))
			check(t, err)
			parts = append(parts, string(data))
		}
	}
	return parts
}

func expectParts(t testing.TB, job *plan.Job, want ...string) {
	t.Helper()
	if got := parts(t, job); !slices.Equal(got, want) {
		t.Errorf("the parts are %.200q, want %.200q", got, want)
	}
}

func TestWordCount(t *testing.T) {
	scratch := t.TempDir()
	cluster := start(t, scratch)
	job := newJob(t, `tr ' ' '\n'`, 1, "b a b\n", "c a\n", "b\n")
	job.Stages[0].Shuffle.Reducer = &plan.Command{Script: `uniq -c | awk '{ print $2, $1 }'`}

	status := expectEnd(t, cluster.Client(), submit(t, cluster.Client(), job), protocol.Succeeded)
	expectParts(t, job, "a 2\nb 3\nc 1\n")
	for name, want := range map[string]int64{counter.InputFiles: 3, counter.MapTasks: 3, counter.ReduceTasks: 1, counter.OutputLines: 3} {
		if got := status.Counters[name]; got != want {
			t.Errorf("%s is %d, want %d", name, got, want)
		}
	}
	check(t, cluster.Close())
	expectNames(t, scratch)
	expectNames(t, job.Folder, "in", "out")
}

func TestEmptyInput(t *testing.T) {
	c := start(t, t.TempDir()).Client()
	job := newJob(t, "cat", 2)
	expectEnd(t, c, submit(t, c, job), protocol.Succeeded)
	expectParts(t, job, "", "")
}

func TestOnlyTheWinningAttemptCounts(t *testing.T) {
	c := start(t, t.TempDir()).Client()
	job := newJob(t, `cat; echo reporter:counter:seen,lines,1 >&2; [ "$SLUICE_ATTEMPT" = 2 ]`, 0, "a\n", "b\n")
	status := expectEnd(t, c, submit(t, c, job), protocol.Succeeded)
	expectParts(t, job, "a\n", "b\n")
	if seen, retries := status.Counters[counter.UserKey("seen", "lines")], status.Steps[0].Retries; seen != 2 || retries != 2 {
		t.Errorf("counted %d lines and %d retries, want 2 of each", seen, retries)
	}
}

func TestAFailureIsReportedOnce(t *testing.T) {
	c := start(t, t.TempDir()).Client()
	job := newJob(t, "echo cannot parse >&2; exit 3", 1, "a\n")
	failure := expectEnd(t, c, submit(t, c, job), protocol.Failed).Error
	if !strings.HasPrefix(failure.Message, "map-00000 failed 2 times (") ||
		!strings.Contains(failure.Command, "exit status 3") || !strings.Contains(failure.Stderr, "cannot parse") {
		t.Errorf("got %#v", failure)
	}
	expectNames(t, job.Folder, "in")
}

func TestAResultLargerThanAMessage(t *testing.T) {
	c := start(t, t.TempDir()).Client()
	job := newJob(t, `awk 'BEGIN { for (i = 0; i < 1000; i++) printf "reporter:counter:g,%01200d,1\n", i }' >&2; cat`, 0, "a\n")
	users := 0
	for key := range expectEnd(t, c, submit(t, c, job), protocol.Succeeded).Counters {
		if strings.Contains(key, ",") {
			users++
		}
	}
	if users != 1000 {
		t.Errorf("got %d counters", users)
	}
}

func TestAnExistingOutput(t *testing.T) {
	c := start(t, t.TempDir()).Client()
	job := newJob(t, `touch "$DIR/started"; `+waitForGate+"; cat", 0, "a\n")
	first := submit(t, c, job)
	awaitFile(t, job, "started")
	if failure := expectEnd(t, c, submit(t, c, job), protocol.Failed).Error; failure.Class != fault.Locked {
		t.Errorf("while another job writes it: got %#v", failure)
	}
	openGate(t, job)
	expectEnd(t, c, first, protocol.Succeeded)
	if err := c.Kill(t.Context(), first); !errors.Is(err, client.ErrTooLate) {
		t.Errorf("killing a finished job: got %v", err)
	}

	if failure := expectEnd(t, c, submit(t, c, job), protocol.Failed).Error; failure.Class != fault.Refused {
		t.Errorf("once it is there: got %#v", failure)
	}
	job.Output.IfExists = plan.Skip
	expectEnd(t, c, submit(t, c, job), protocol.Skipped)
}

func TestAJobThatIsCutShortLeavesNothing(t *testing.T) {
	newHangingJob := func(t *testing.T) *plan.Job { return newJob(t, `cat; touch "$DIR/started"; sleep 600`, 0, "a\n") }
	t.Run("kill", func(t *testing.T) {
		c, job := start(t, t.TempDir()).Client(), newHangingJob(t)
		id := submit(t, c, job)
		awaitFile(t, job, "started")
		check(t, c.Kill(t.Context(), id))
		expectEnd(t, c, id, protocol.Killed)
		expectNames(t, job.Folder, "in", "started")
	})
	t.Run("close", func(t *testing.T) {
		scratch := t.TempDir()
		cluster, job := start(t, scratch), newHangingJob(t)
		submit(t, cluster.Client(), job)
		awaitFile(t, job, "started")
		check(t, cluster.Close())
		expectNames(t, job.Folder, "in", "started")
		expectNames(t, scratch)
	})
	t.Run("timeout", func(t *testing.T) {
		c, job := start(t, t.TempDir()).Client(), newJob(t, "sleep 600", 0, "a\n")
		job.Timeout = time.Millisecond
		if failure := expectEnd(t, c, submit(t, c, job), protocol.Failed).Error; !strings.HasPrefix(failure.Message, "timed out after 1ms") {
			t.Errorf("got %#v", failure)
		}
		expectNames(t, job.Folder, "in")
	})
}

func TestFollowShowsProgress(t *testing.T) {
	c := start(t, t.TempDir()).Client()
	job := newJob(t, "echo reporter:status:waiting >&2; "+waitForGate+"; cat", 0, "a\n")
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	var last protocol.Status
	_, err := c.Follow(ctx, submit(t, c, job), func(status protocol.Status) {
		if last = status; status.Steps[0].Message == "waiting" && status.Steps[0].Map.Running == 1 {
			openGate(t, job)
		}
	})
	if err != nil || last.State != protocol.Succeeded || last.Progress != 1 {
		t.Errorf("the last update was %+v, with %v", last, err)
	}
}

func TestRefusals(t *testing.T) {
	c := start(t, t.TempDir()).Client()
	for want, spoil := range map[string]func(*plan.Job){
		"version 99":      func(job *plan.Job) { job.Version = 99 },
		"no steps":        func(job *plan.Job) { job.Stages = nil },
		"not valid UTF-8": func(job *plan.Job) { job.Output.Location += "\xe9" },
	} {
		job := newJob(t, "cat", 0)
		spoil(job)
		_, err := c.Submit(t.Context(), job, nil)
		if err == nil || fault.From(err).Class != fault.Refused || !strings.Contains(err.Error(), want) {
			t.Errorf("want a refusal with %q, got %v", want, err)
		}
	}
	if _, err := c.Follow(t.Context(), "no such > job", nil); err == nil || !strings.Contains(err.Error(), "there is no job") {
		t.Errorf("following an unknown job: got %v", err)
	}
}

func TestOnlyDeadRunsLoseTheirScratch(t *testing.T) {
	scratch := t.TempDir()
	start(t, scratch)
	check(t, os.Mkdir(filepath.Join(scratch, "sluice-run-notes"), 0o777))
	kept := names(t, scratch)
	readOnly := filepath.Join(scratch, "sluice-run-5a0c9f1e-7d55-4b0e-9d0a-3f1f6c2b8e47", "work")
	check(t, os.MkdirAll(filepath.Join(readOnly, "left"), 0o700))
	check(t, os.Chmod(readOnly, 0o500))

	check(t, start(t, scratch).Close())
	expectNames(t, scratch, kept...)
}

// BenchmarkTinyJob is a whole run, from starting the cluster to closing it.
func BenchmarkTinyJob(b *testing.B) {
	job := newJob(b, "cat", 1, "b\na\n")
	job.Stages[0].Shuffle.Reducer = &plan.Command{Script: "cat"}
	job.Output.IfExists = plan.Replace
	for b.Loop() {
		cluster := start(b, "")
		expectEnd(b, cluster.Client(), submit(b, cluster.Client(), job), protocol.Succeeded)
		check(b, cluster.Close())
	}
}

// BenchmarkOneLineTasks is 500 maps that do next to nothing.
func BenchmarkOneLineTasks(b *testing.B) {
	c := start(b, "").Client()
	job := newJob(b, "cat", 1, slices.Repeat([]string{"a\n"}, 500)...)
	job.Output.IfExists = plan.Replace
	for b.Loop() {
		expectEnd(b, c, submit(b, c, job), protocol.Succeeded)
	}
}
