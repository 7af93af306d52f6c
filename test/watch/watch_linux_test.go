package watch

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"sluice/internal/protocol"
	"sluice/internal/storage/storagetest"
	"sluice/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// countJob needs an input line before it.
const countJob = `
output       = "out"
mapper       = "bash map.sh"
reducer      = "builtin:count"
reducers     = 1
min_interval = "10ms"
`

type site struct {
	*testbed.Cluster
	t     *testing.T
	watch *testbed.Process
}

func newSite(t *testing.T, settings string) *site {
	t.Parallel()
	s := &site{Cluster: testbed.New(t), t: t}
	s.Write("job.toml", strings.ReplaceAll(settings, "@", s.Dir)+countJob)
	s.Write("map.sh", "cat\n")
	return s
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) start(flags ...string) {
	s.watch = s.Client(append([]string{"run", "job.toml", "--watch", "--json"}, flags...)...).Start()
}

func (s *site) appendTo(name, text string) {
	file, err := os.OpenFile(s.Path(name), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	s.must(err)
	_, err = file.WriteString(text)
	s.must(err)
	s.must(file.Close())
}

// expect waits until the output has the given counts, written as "a=1 b=2".
func (s *site) expect(counts string) {
	s.t.Helper()
	want := strings.NewReplacer("=", "\t", " ", "\n").Replace(counts) + "\n"
	s.Await("the output "+counts, func() bool {
		if !s.watch.Running() {
			s.t.Fatalf("the watch ended: %s", s.watch.Stderr())
		}
		got, _ := os.ReadFile(s.Path("out/part-00000"))
		return string(got) == want
	})
}

func (s *site) awaitRuns(state string, count int) {
	s.Await(fmt.Sprint(count, " runs that ", state), func() bool { return s.runs(state) >= count })
}

func (s *site) runs(state string) (count int) {
	for line := range strings.Lines(s.watch.Stdout()) {
		var status struct{ State string }
		if json.Unmarshal([]byte(line), &status) == nil && status.State == state {
			count++
		}
	}
	return count
}

func TestARunningTotalFollowsAGrowingAndRotatingLog(t *testing.T) {
	s := newSite(t, `input = "logs"`)
	s.start()
	s.awaitRuns("failed", 1) // The input does not exist yet.
	s.Write("logs/app.log", "a\n")
	s.expect("a=1")
	s.appendTo("logs/app.log", "a\nb\n")
	s.expect("a=2 b=1")
	s.must(os.Rename(s.Path("logs/app.log"), s.Path("logs/app.log.1")))
	s.Write("logs/app.log", "c\n")
	s.expect("a=2 b=1 c=1")
	s.must(os.Remove(s.Path("logs/app.log.1")))
	s.expect("c=1")

	// A last line with no newline counts once its writer has closed the file.
	writer, err := os.OpenFile(s.Path("logs/app.log"), os.O_WRONLY|os.O_APPEND, 0)
	s.must(err)
	_, err = writer.WriteString("d\ne")
	s.must(err)
	s.expect("c=1 d=1")
	s.must(writer.Close())
	s.expect("c=1 d=1 e=1")

	if code := s.watch.Stop(); code != 130 {
		t.Errorf("the watch exited with %d", code)
	}
	s.start()
	s.awaitRuns("skipped", 1)
}

func TestAWatchOutlivesFailuresAndFollowsEdits(t *testing.T) {
	var posts atomic.Int32
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { posts.Add(1) }))
	defer receiver.Close()
	settings := fmt.Sprintf("input = 'log'\nattempts = 1\nnotify = { url = %q }", receiver.URL)
	s := newSite(t, settings)
	s.Write("log", "a\n")
	s.start()
	s.expect("a=1")

	s.appendTo("map.sh", "exit 3\n")
	s.awaitRuns("failed", 1)
	s.appendTo("log", "b\n")
	s.awaitRuns("failed", 2)
	s.expect("a=1")
	if got := posts.Load(); got != 1 {
		t.Errorf("two failures in a row sent %d notifications", got)
	}
	s.Write("map.sh", "tr a-z A-Z\n")
	s.expect("A=1 B=1")

	s.appendTo("job.toml", "reducres = 2\n")
	s.Await("the typo to be reported", func() bool { return strings.Contains(s.watch.Stderr(), "reducres") })
	s.Write("other", "z\n")
	s.Write("job.toml", strings.Replace(settings, "'log'", "['log', 'other']", 1)+countJob)
	s.expect("A=1 B=1 Z=1")
}

func TestChangesDuringARunLeadToOneMore(t *testing.T) {
	s := newSite(t, "input = 'logs'\nenv = { NOTES = '@/notes' }")
	s.Write("logs/1", "a\n")
	release := s.hold()
	for _, name := range []string{"b", "c", "d"} {
		s.Write("logs/"+name, name+"\n")
	}
	release()
	s.expect("a=1 b=1 c=1 d=1")
	s.awaitRuns("succeeded", 2)
	s.watch.Stop()
	if got := s.runs("succeeded"); got != 2 {
		t.Errorf("there were %d runs", got)
	}
}

func TestRunsStartAtLeastMinIntervalApart(t *testing.T) {
	s := newSite(t, `input = "log"`)
	s.Write("log", "a\n")
	started := time.Now()
	s.start("--min-interval", "1500ms")
	s.expect("a=1")
	s.appendTo("log", "a\n")
	s.expect("a=2")
	if took := time.Since(started); took < 1500*time.Millisecond {
		t.Errorf("two runs ended within %s", took)
	}
}

func TestAWindowSlidesAsTimePasses(t *testing.T) {
	s := newSite(t, "input = 'logs/{{date:%s}}'\nallow_missing = true")
	s.Write("map.sh", "cat\n")
	// Each second has its file, for longer than the test can take.
	now := time.Now().Unix()
	for second := now; second < now+int64(2*testbed.Patience.Seconds()); second++ {
		s.Write(fmt.Sprint("logs/", second), fmt.Sprintln(second))
	}
	s.start()
	seen := map[string]bool{}
	s.Await("the output of two different seconds", func() bool {
		if text, _ := os.ReadFile(s.Path("out/part-00000")); strings.Count(string(text), "\n") == 1 {
			seen[string(text)] = true
		}
		return len(seen) >= 2
	})
}

func TestAWatchOnS3(t *testing.T) {
	bucket := storagetest.NewFakeS3(t, storagetest.Quirks{})
	s := newSite(t, fmt.Sprintf(`input = "s3://%s/logs"`, bucket.Bucket))
	s.Env = bucket.Env
	bucket.Put("logs/1", "a\n", "")
	s.start()
	s.expect("a=1")
	bucket.Put("logs/2", "b\n", "")
	s.expect("a=1 b=1")
	bucket.Put("logs/1", "c\n", "")
	s.expect("b=1 c=1")
}

func TestAWatchOfNodesOutlastsTheCoordinatorAndKeepsTheCachesSmall(t *testing.T) {
	s := newSite(t, "")
	s.Write("job.toml", fmt.Sprintf("input = 'node://a%s'", s.Path("logs"))+countJob)
	s.Write("logs/app.log", "a\n")
	coordinator := s.Coordinator("main").Start()
	s.Executor("a", "--slots", "1", "--share", s.Path("logs")).Start()
	s.Executor("b", "--slots", "1").Start()
	s.AwaitNode("a", protocol.Live)
	s.AwaitNode("b", protocol.Live)
	s.start()
	s.expect("a=1")
	coordinator.Kill()
	s.appendTo("logs/app.log", "a\n")
	coordinator.Start()
	s.expect("a=2")

	entries := func() (sum int) {
		var caches []protocol.CacheUsage
		s.Await("the caches' sizes", func() bool { return s.Ask(&caches, "cache") })
		for _, cache := range caches {
			sum += cache.Entries
		}
		return sum
	}
	// Each update replaces the file whole, and would leave a map, a part and a result behind.
	const updates = 12
	before := entries()
	for i := range updates {
		s.Write("new", fmt.Sprintln(i))
		s.must(os.Rename(s.Path("new"), s.Path("logs/app.log")))
		s.expect(fmt.Sprint(i, "=1"))
	}
	if after := entries(); after >= before+updates {
		t.Errorf("the caches grew from %d to %d entries", before, after)
	}
}

func TestCommandsWaitForACoordinatorThatIsRestarting(t *testing.T) {
	s := newSite(t, "input = 'log'\nif_exists = 'replace'")
	s.Write("log", "a\n")
	coordinator := s.Coordinator("main").Start()
	s.Executor("a", "--slots", "1").Start()
	s.AwaitNode("a", protocol.Live)
	s.Must("run", "job.toml")
	id := strings.TrimSpace(s.Must("submit", "job.toml", "--output", "first"))

	coordinator.Stop()
	clients := []*testbed.Process{s.Client("run", "job.toml"), s.Client("submit", "job.toml", "--output", "second"), s.Client("wait", id)}
	for _, client := range clients {
		client.Start()
	}
	for _, client := range clients {
		s.Await("the client to wait", func() bool { return strings.Contains(client.Stderr(), "does not answer; trying for 15s") })
	}
	coordinator.Start()
	for _, client := range clients {
		if code := client.Wait(); code != 0 {
			t.Errorf("%v exited with %d: %s", client.Argv, code, client.Stderr())
		}
	}

	s.Write("wrong", "wrong")
	refused := s.Client("run", "job.toml", "--token-file", "wrong").Start()
	if code := refused.Wait(); code != 3 || !strings.Contains(refused.Stderr(), "refused the token") || strings.Contains(refused.Stderr(), "trying") {
		t.Errorf("with a wrong token, exit code %d: %s", code, refused.Stderr())
	}
}

// hold writes a mapper that stops at the line "a" until the returned function is called, and starts the watch.
func (s *site) hold(flags ...string) (release func()) {
	s.Write("notes/started", "")
	s.must(syscall.Mkfifo(s.Path("notes/gate"), 0o600))
	s.Write("map.sh", `read -r line; echo "$line"; [ "$line" != a ] || { echo >> "$NOTES/started"; echo > "$NOTES/gate"; }; cat`)
	s.start(flags...)
	s.Await("the mapper", func() bool { info, err := os.Stat(s.Path("notes/started")); return err == nil && info.Size() > 0 })
	return func() {
		gate, err := os.OpenFile(s.Path("notes/gate"), os.O_RDWR, 0)
		s.must(err)
		s.t.Cleanup(func() { _ = gate.Close() })
	}
}

func TestARotationDuringARunRaisesNoAlert(t *testing.T) {
	var posts atomic.Int32
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { posts.Add(1) }))
	defer receiver.Close()
	s := newSite(t, fmt.Sprintf("input = 'logs'\nenv = { NOTES = '@/notes' }\nnotify = { url = %q }", receiver.URL))
	s.Write("logs/1", "a\n")
	s.Write("logs/2", "b\n")
	release := s.hold("--slots", "1")
	s.must(os.Rename(s.Path("logs/2"), s.Path("logs/2.old")))
	s.Write("logs/2", "c\nc\n")
	release()
	s.expect("a=1 b=1 c=2")
	if failed := s.runs("failed"); failed != 1 || posts.Load() > 0 {
		t.Errorf("%d runs failed, with %d notifications", failed, posts.Load())
	}
}

func TestADateThatHasEndedGetsAClosingRun(t *testing.T) {
	s := newSite(t, "")
	s.Write("job.toml", strings.Replace("input = 'log'"+countJob, `"out"`, `"out/{{date:%s}}"`, 1))
	s.Write("log", "a\n")
	s.start()
	s.awaitRuns("succeeded", 1)
	var first struct{ Output string }
	line, _, _ := strings.Cut(s.watch.Stdout(), "\n")
	s.must(json.Unmarshal([]byte(line), &first))
	// The input never changes, so a second run for the first output can only be its closing run.
	s.Await("a closing run", func() bool {
		outputs := map[string]int{}
		for line := range strings.Lines(s.watch.Stdout()) {
			var status struct{ Output string }
			if json.Unmarshal([]byte(line), &status) == nil {
				outputs[status.Output]++
			}
		}
		return outputs[first.Output] > 1
	})
}
