package main

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"sluice/internal/protocol"
	"sluice/test/testbed"
)

// A site is a cluster of this test binary's own sluice.
type site struct {
	*testbed.Cluster
	t *testing.T
}

var useOwnBinary = sync.OnceValue(func() error {
	path, err := exec.LookPath("sluice")
	if err != nil {
		return err
	}
	return os.Setenv("SLUICE_TEST_BINARY", path)
})

func newSite(t *testing.T) site {
	t.Parallel()
	s := site{testbed.New(t), t}
	s.check(useOwnBinary())
	s.Env = []string{"SLUICE_CONFIG=" + os.DevNull, "SITE=" + s.Dir}
	s.Write("in", "b\na\nc\na\n")
	return s
}

func (s site) check(err error) {
	if s.t.Helper(); err != nil {
		s.t.Fatal(err)
	}
}

// job writes a job with one map for each input line. The map for line c logs, and then waits for the file NAME.go.
// Each attempt at a map adds a line to NAME.runs.
func (s site) job(name string) string {
	s.Write("map.sh", `read -r word; echo "$word" >>"$SITE/$1.runs"; echo "saw $word" >&2
if [ "$word" = c ]; then until [ -e "$SITE/$1.go" ]; do sleep 0.05; done; fi
echo "$word"`)
	s.Write(name+".toml", fmt.Sprintf(`input = "in"
output = "%s"
mapper = "sh map.sh %[1]s"
reducer = "builtin:count"
reducers = 2
lines_per_task = 1
speculate = false
pass_env = "SITE"`, name))
	return name + ".toml"
}

// awaitThreeMaps waits until every map but the one for line c has finished.
func (s site) awaitThreeMaps() {
	s.Await("three maps", func() bool {
		var job struct{ Steps []protocol.StepStatus }
		return s.Ask(&job, "status", "last") && job.Steps[0].Map.Done == 3 && job.Steps[0].Map.Running == 1
	})
}

func (s site) expectCounts(name string) {
	s.t.Helper()
	counts, err := exec.Command("sh", "-c", `test -e "$0/_SUCCESS" && sort "$0"/part-*`, s.Path(name)).Output()
	runs, _ := os.ReadFile(s.Path(name + ".runs"))
	if err != nil || string(counts) != "a\t2\nb\t1\nc\t1\n" || len(runs) != len("b\na\nc\na\n") {
		s.t.Errorf("%s holds %q (%v), after the maps of %q", name, counts, err, runs)
	}
}

// expectExit runs a process to its end, and looks for a text in all that it printed.
func (s site) expectExit(p *testbed.Process, code int, text string) {
	s.t.Helper()
	if got := p.Start().Wait(); got != code || !strings.Contains(p.Stdout()+p.Stderr(), text) {
		s.t.Errorf("%q exited with %d, want %d and %q:\n%s%s", p.Argv[1:], got, code, text, p.Stdout(), p.Stderr())
	}
}

func (s site) awaitLog(p *testbed.Process, text string) {
	s.t.Helper()
	s.Await(p.Name+" to log "+text, func() bool { return strings.Contains(p.Stderr(), text) })
}

func TestAJobsLifeOnACluster(t *testing.T) {
	s := newSite(t)
	coordinator := s.Coordinator("main", "--lost-after", "5m")
	s.expectExit(s.Client("submit", s.job("first"), "--reattach", "1s"), 3, "cannot reach the cluster")
	a := s.Executor("a", "--slots", "2", "--rack", "r1").Start()
	s.awaitLog(a, "waiting for the cluster")
	coordinator.Start()
	s.Executor("b", "--slots", "2").Start()
	s.AwaitNode("a", protocol.Live)
	s.AwaitNode("b", protocol.Live)
	s.expectExit(s.Client("nodes"), 0, " r1 ")
	s.expectExit(s.Client("coordinator", "--data", s.Data("main"), "--listen", "127.0.0.1:0"), 2, "another coordinator is using")
	s.expectExit(s.Client("executor", "--data", s.Data("a")), 2, "another executor is using")

	id := strings.TrimSpace(s.Must("submit", "first.toml"))
	s.awaitThreeMaps()
	s.Await("a running attempt's log", func() bool { return strings.Contains(s.Must("logs", id[:8], "map-2"), "running <==\nsaw c") })
	s.expectExit(s.Client("submit", "first.toml"), 4, "another run is writing")
	waiting := s.Client("wait", id, "--json").Start()
	s.Write("first.go", "")
	if code := waiting.Wait(); code != 0 || !strings.Contains(waiting.Stdout(), `"state":"succeeded"`) {
		t.Errorf("wait exited with %d: %s", code, waiting.Stdout())
	}
	s.expectCounts("first")
	s.expectExit(s.Client("logs", id), 0, "succeeded <==\nsaw c")
	s.expectExit(s.Client("submit", "first.toml"), 2, "exists")
	s.expectExit(s.Client("run", "first.toml", "--output", "-"), 0, "a\t2\n")

	s.Must("submit", s.job("killed"))
	s.awaitThreeMaps()
	s.expectExit(s.Client("kill", "last", "--json"), 0, `"state":"killed"`)
	s.expectExit(s.Client("wait", "last"), 130, "was killed")
	s.expectExit(s.Client("logs", "last", "map-00002"), 0, "saw c")

	following := s.Client("run", s.job("interrupted")).Start()
	s.Await("the job", func() bool { return strings.Contains(s.Must("jobs"), "interrupted") })
	if following.Signal(syscall.SIGINT); following.Wait() != 130 {
		t.Errorf("Ctrl-C gave %d", following.Wait())
	}
	s.expectExit(s.Client("status", "last"), 0, "job interrupted: killed")
	for _, pattern := range []string{"killed", "interrupted", ".*sluice*"} {
		if left, _ := filepath.Glob(s.Path(pattern)); len(left) > 0 {
			t.Errorf("%q are left", left)
		}
	}

	s.expectExit(s.Client("drain", "nobody"), 2, "no executor")
	s.expectExit(s.Client("drain", "a", "--json"), 0, `"state":"drained"`)
	if code, nodes := a.Wait(), s.Nodes(); code != 0 || len(nodes) != 1 {
		t.Errorf("the drained executor exited with %d, and left %v", code, nodes)
	}
}

func TestStoppingTheCoordinatorAbortsNothing(t *testing.T) {
	s := newSite(t)
	coordinator := s.Coordinator("main", "--lost-after", "5m").Start()
	s.Executor("a", "--slots", "2").Start()
	s.AwaitNode("a", protocol.Live)
	following := s.Client("run", s.job("job")).Start()
	s.awaitThreeMaps()
	impatient := s.Client("wait", "last", "--reattach", "1s").Start()
	s.awaitLog(impatient, "running")
	if code := coordinator.Stop(); code != 0 {
		t.Errorf("the coordinator exited with %d", code)
	}
	if code := impatient.Wait(); code != 3 || !strings.Contains(impatient.Stderr(), "goes on when the cluster is back") {
		t.Errorf("wait exited with %d: %s", code, impatient.Stderr())
	}
	s.Write("job.go", "")
	coordinator.Start()
	if code := following.Wait(); code != 0 {
		t.Fatalf("the run exited with %d", code)
	}
	s.expectCounts("job")

	coordinator.Kill()
	coordinator.Argv = append(coordinator.Argv, "--keep", "1s")
	coordinator.Start()
	s.Await("the job to expire", func() bool {
		var jobs []json.RawMessage
		return s.Ask(&jobs, "jobs") && len(jobs) == 0
	})
	s.Await("its map output and logs to go", func() bool {
		left := false
		_ = filepath.WalkDir(s.Path("data", "a", "sluice-executor"), func(path string, entry fs.DirEntry, err error) error {
			left = left || err == nil && !entry.IsDir() && !strings.Contains(path, "/bundles/") && !strings.Contains(path, "/sluice-shims-")
			return nil
		})
		return !left
	})
}

func TestHadoopsCommandLineReachesTheCluster(t *testing.T) {
	s := newSite(t)
	s.Coordinator("main", "--lost-after", "5m").Start()
	s.Write("disk/words", "b\na\n")
	s.Executor("a", "--share", s.Path("disk")).Start()
	s.AwaitNode("a", protocol.Live)
	s.Write("map.sh", "#!/bin/sh\ncat; echo \"token=${SLUICE_TOKEN-unset}\"")
	hadoop := s.Client("jar", "hadoop-streaming.jar", "-files", "map.sh", "-input", "in", "-output", "out", "-mapper", "map.sh", "-reducer", "uniq")
	var err error
	hadoop.Argv[0], err = exec.LookPath("hadoop")
	s.check(err)
	s.expectExit(hadoop, 0, "")
	s.expectExit(s.Client("fs", "cat", "out/part-00000"), 0, "a\t\nb\t\nc\t\ntoken=unset\t\n")
	s.expectExit(s.Client("jobs"), 0, "succeeded")
	s.expectExit(s.Client("fs", "cat", "node://a"+s.Path("disk", "words")), 0, "b\na\n")
}
