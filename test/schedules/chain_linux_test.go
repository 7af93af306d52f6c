package schedules

import (
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"sluice/internal/protocol"
	"sluice/test/testbed"
)

const chainExample = "../../examples/chain"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(c *testbed.Cluster, name string) string {
	text, _ := os.ReadFile(c.Path(name)) // A missing file reads as empty.
	return string(text)
}

// The example's jobs start last first, with no coordinator.
func TestTheChainExampleStartsInAnyOrder(t *testing.T) {
	t.Parallel()
	c := testbed.New(t)
	must(t, os.CopyFS(c.Path("chain"), os.DirFS(chainExample)))
	must(t, os.RemoveAll(c.Path("chain/out")))
	weekly := c.Client("run", "chain/weekly.toml", "--at", "2026-12-28").Start()
	sessions := c.Client("backfill", "chain/sessions.toml", "--from", "2026-12-22", "--to", "2026-12-28").Start()
	c.Await("both to wait", func() bool {
		return strings.Contains(weekly.Stderr(), "waiting for input") && strings.Contains(sessions.Stderr(), "2026-12-22 is waiting for input")
	})
	c.Must("backfill", "chain/clean.toml", "--from", "2026-12-22", "--to", "2026-12-28")
	if sessions.Wait() != 0 || weekly.Wait() != 0 {
		t.Fatalf("a job failed:\n%s\n%s", sessions.Stderr(), weekly.Stderr())
	}
	if got, want := read(c, "chain/out/weekly/2026-W52.csv"), read(c, "chain/expected.csv"); strings.ReplaceAll(got, "\r", "") != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func clicks(random *rand.Rand) (text string) {
	for range 30 {
		text += fmt.Sprintf("%02d:%02d:00 user%d /page%d\n", 8+random.IntN(4), random.IntN(60), random.IntN(4), random.IntN(3))
	}
	return text
}

// waitingFor reports whether a job is waiting for an input whose name contains the given text.
func waitingFor(c *testbed.Cluster, name, input string) bool {
	type listed struct {
		Name       string
		WaitingFor string `json:"waiting_for"`
	}
	var jobs []listed
	c.Ask(&jobs, "jobs")
	return slices.ContainsFunc(jobs, func(job listed) bool { return job.Name == name && strings.Contains(job.WaitingFor, input) })
}

// outputs reads the data under a folder, by the path of each file.
func outputs(t *testing.T, folder string) map[string]string {
	files := map[string]string{}
	must(t, fs.WalkDir(os.DirFS(folder), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && strings.HasSuffix(path, ".sluice") { // A later run holds this while it waits.
			return fs.SkipDir
		}
		if err != nil || entry.IsDir() || strings.ContainsAny(entry.Name()[:1], "._") {
			return err
		}
		text, err := os.ReadFile(filepath.Join(folder, path))
		files[path] = string(text)
		return err
	}))
	return files
}

func TestTheChainOutlastsLateDataAFailureAndARestart(t *testing.T) {
	t.Parallel()
	c, random := testbed.New(t), rand.New(rand.NewPCG(1, 2))
	coordinator := c.Coordinator("main").Start()
	c.Executor("a", "--slots", "1").Start()
	c.AwaitNode("a", protocol.Live)

	// The schedules catch up from a past week to the present. Runs after that week wait for input that never comes.
	monday := time.Now().UTC().AddDate(0, 0, -1)
	for monday.Weekday() != time.Monday {
		monday = monday.AddDate(0, 0, -1)
	}
	day := func(n int) string { return monday.AddDate(0, 0, n-7).Format(time.DateOnly) }
	year, week := monday.AddDate(0, 0, -1).ISOWeek()
	report := fmt.Sprintf("live/out/weekly/%d-W%02d.csv", year, week)
	const lateDay, brokenDay, amendedDay = 2, 4, 1
	deliver := func(n int, name string) {
		text := clicks(random)
		c.Write("live/raw/"+day(n)+"/"+name, text)
		c.Write("fresh/raw/"+day(n)+"/"+name, text)
	}
	for n := range 7 {
		if n != lateDay {
			deliver(n, "web.log")
		}
	}
	c.Write("live/raw/"+day(brokenDay)+"/broken.log", "<html>\n<title>502</title>\n</html>\n")
	for _, name := range []string{"weekly", "sessions", "clean"} {
		for _, file := range []string{name + ".toml", name + ".awk"} {
			text, err := os.ReadFile(filepath.Join(chainExample, file))
			must(t, err)
			c.Write("live/"+file, string(text))
			c.Write("fresh/"+file, string(text))
		}
		c.Must("schedule", "add", "live/"+name+".toml", "--since", day(1))
	}

	allWaitFor := func(n int) func() bool {
		return func() bool {
			return waitingFor(c, "sessions", "clean/"+day(n)) && waitingFor(c, "weekly", "sessions/"+day(n))
		}
	}
	c.Await("the chain to wait for the late day", allWaitFor(lateDay))
	coordinator.Kill()
	coordinator.Start()
	c.Await("the chain to wait again", func() bool { return allWaitFor(lateDay)() && waitingFor(c, "clean", "raw/"+day(lateDay)) })
	deliver(lateDay, "web.log")

	c.Await("the alert", func() bool { return strings.HasSuffix(read(c, "live/alerts.jsonl"), "\n") })
	c.Await("the chain to wait for the broken day", allWaitFor(brokenDay))
	c.Await("the rest of the week to be cleaned", func() bool { return exists(c.Path("live/out/clean", day(6))) })
	var jobs []job
	c.Ask(&jobs, "jobs")
	failed := slices.DeleteFunc(jobs, func(j job) bool { return j.State != string(protocol.Failed) })
	if alerts := read(c, "live/alerts.jsonl"); len(failed) != 2 || strings.Count(alerts, "\n") != 1 || !strings.Contains(alerts, "clicks.bad is 3") {
		t.Errorf("one run and its retry should fail, with one alert; got %v and\n%s", failed, alerts)
	}
	must(t, os.Remove(c.Path("live/raw", day(brokenDay), "broken.log")))
	c.Must("backfill", "live/clean.toml", "--from", day(1), "--to", day(7))
	c.Await("the weekly report", func() bool { return strings.Contains(read(c, "live/alerts.jsonl"), "`weekly` succeeded") })
	before := read(c, report)

	deliver(amendedDay, "mobile.log")
	for _, name := range []string{"clean", "sessions"} {
		c.Ask(&jobs, "backfill", "live/"+name+".toml", "--from", day(1), "--to", day(7), "--if-exists", "update")
		redone := slices.DeleteFunc(jobs, func(j job) bool { return j.State == string(protocol.Skipped) })
		if len(redone) != 1 || filepath.Base(redone[0].Output) != day(amendedDay) || redone[0].State != string(protocol.Succeeded) {
			t.Errorf("the update of %s ran %v", name, redone)
		}
		c.Must("backfill", "fresh/"+name+".toml", "--from", day(1), "--to", day(7), "--cluster", "")
	}
	c.Must("run", "live/weekly.toml", "--at", day(7))
	c.Must("run", "fresh/weekly.toml", "--at", day(7), "--cluster", "")
	got, want := outputs(t, c.Path("live/out")), outputs(t, c.Path("fresh/out"))
	if !maps.Equal(got, want) || len(want) < 15 || read(c, report) == before {
		t.Errorf("the chain made\n%q\nand a run from nothing\n%q", got, want)
	}
}
