package incremental

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"sluice/internal/protocol"
	"sluice/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// job counts the days of a window. Its commands note each run in NOTES/ran, and the last waits
// for a reader if NOTES/hold is a FIFO. It depends on neither file, as it only writes to them.
const job = `
input       = "logs/{{date-3d..date:%%d}}"
output      = "out"
if_exists   = "replace"
incremental = true
env         = { NOTES = %q }

[[step]]
name     = "count"
mapper   = "tee -a $NOTES/ran"
reducer  = "builtin:count"
reducers = 2

[[step]]
name     = "last"
reducer  = "bash last.sh"
reducers = 1
`

const lastScript = "echo last >> $NOTES/ran; echo > $NOTES/hold; cat\n"

type site struct {
	*testbed.Cluster
	t *testing.T
}

func newSite(t *testing.T) site {
	t.Parallel()
	c := testbed.New(t)
	if err := os.Mkdir(c.Path("logs"), 0o777); err != nil {
		t.Fatal(err)
	}
	for day := 11; day < 20; day++ {
		c.Write(fmt.Sprint("logs/", day), fmt.Sprintln(day))
	}
	c.Write("job.toml", fmt.Sprintf(job, c.Dir))
	c.Write("last.sh", lastScript)
	return site{c, t}
}

func (s site) executor(name string) *testbed.Process {
	process := s.Executor(name, "--slots", "2").Start()
	s.AwaitNode(name, protocol.Live)
	return process
}

func (s site) read(name string) string {
	text, _ := os.ReadFile(s.Path(name)) // What is missing fails the comparison.
	return string(text)
}

func (s site) start(day int) *testbed.Process {
	s.Write("ran", "")
	return s.Client("run", "job.toml", "--at", fmt.Sprint("2026-12-", day), "--json").Start()
}

// finish checks the answer for a day, and that exactly the given commands ran.
func (s site) finish(client *testbed.Process, day int, ran string) {
	s.t.Helper()
	if code := client.Wait(); code != 0 {
		s.t.Fatalf("exit code %d: %s", code, client.Stderr())
	}
	var status struct{ Counters map[string]int64 }
	if lines := strings.Split(strings.TrimSpace(client.Stdout()), "\n"); json.Unmarshal([]byte(lines[len(lines)-1]), &status) != nil || status.Counters["input.lines"] != 4 {
		s.t.Errorf("the job ended as %s", client.Stdout())
	}
	if got, want := s.read("out/part-00000"), fmt.Sprintf("%d\t1\n%d\t1\n%d\t1\n%d\t1\n", day-3, day-2, day-1, day); got != want {
		s.t.Errorf("the output is\n%s\nwant\n%s", got, want)
	}
	if got := strings.Join(slices.Sorted(strings.FieldsSeq(s.read("ran"))), " "); got != ran {
		s.t.Errorf("for day %d, %q ran; want %q", day, got, ran)
	}
}

func (s site) run(day int, ran string) {
	s.t.Helper()
	s.finish(s.start(day), day, ran)
}

func TestExecutorsReuseEachOthersWork(t *testing.T) {
	s := newSite(t)
	s.Coordinator("main").Start()
	first := s.executor("a")
	s.run(14, "11 12 13 14 last")
	first.Kill()
	first.Start()
	s.executor("b")
	s.executor("c")
	s.run(14, "")
	s.run(15, "15 last")
	s.Write("last.sh", lastScript+"true\n")
	s.run(15, "last")

	var caches []protocol.CacheUsage
	if !s.Ask(&caches, "cache") || len(caches) != 3 || caches[0].Executor != "a" || caches[0].Entries == 0 {
		t.Fatalf("the caches are %+v", caches)
	}
	for _, held := range caches {
		entries, _ := filepath.Glob(filepath.Join(held.Folder, "*"))
		for _, entry := range entries {
			if err := os.Truncate(entry, 40); err != nil && !errors.Is(err, syscall.EISDIR) {
				t.Fatal(err)
			}
		}
	}
	s.run(15, "12 13 14 15 last")
	s.run(16, "16 last")
	s.Must("cache", "clear")
	s.run(16, "13 14 15 16 last")
}

func TestWhatALostExecutorHeldIsMadeAgain(t *testing.T) {
	s := newSite(t)
	s.Coordinator("main", "--lost-after", "2s").Start()
	first := s.executor("a")
	s.run(14, "11 12 13 14 last")
	first.Kill()
	s.AwaitNode("a", protocol.Lost)
	s.executor("b")
	s.run(15, "12 13 14 15 last")
	if client := s.Client("cache").Start(); client.Wait() != 1 || !strings.Contains(client.Stderr(), "executor a is out of reach") {
		t.Errorf("with an executor lost, sluice cache said %s", client.Stderr())
	}
}

func TestARestartedCoordinatorKeepsAReusedStepAndCachesTheNext(t *testing.T) {
	s := newSite(t)
	coordinator := s.Coordinator("main").Start()
	s.executor("a")
	s.run(14, "11 12 13 14 last")
	s.Write("last.sh", lastScript+"true\n")
	if err := errors.Join(os.Remove(s.Path("hold")), syscall.Mkfifo(s.Path("hold"), 0o666)); err != nil {
		t.Fatal(err)
	}
	client := s.start(14)
	s.Await("the last step", func() bool { return s.read("ran") != "" })
	coordinator.Kill()
	coordinator.Start()
	s.read("hold")
	if err := os.Remove(s.Path("hold")); err != nil {
		t.Fatal(err)
	}
	s.finish(client, 14, "last")
	s.run(14, "")
}
