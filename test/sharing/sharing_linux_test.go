package sharing

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"sluice/internal/protocol"
	"sluice/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// taskScript copies its input once the test lets it: a task waits until the file go/JOB exists, or it can take one of
// the files in tickets. While it runs, it locks its slot and its GPUs, and notes a clash if another task has them. It
// ignores SIGTERM, so that it is still dying for a while after it has been told to stop.
const taskScript = `#!/bin/bash
trap '' TERM
cd "$1"
for thing in "slot-$SLUICE_SLOT" $([ -z "$GPUS" ] || echo "${CUDA_VISIBLE_DEVICES//,/ }"); do
	exec {lock}>"locks/$MACHINE-$thing"
	flock -n "$lock" || echo "$SLUICE_STEP $SLUICE_TASK shares $thing" >>clashes
done
exec {lock}>"running/$SLUICE_STEP.$SLUICE_TASK.$SLUICE_ATTEMPT"
flock "$lock"
echo "$SLUICE_STEP $MACHINE cpus=$SLUICE_CPUS gpus=$CUDA_VISIBLE_DEVICES" >>started
until [ -e "go/$SLUICE_STEP" ]; do
	for ticket in tickets/*; do
		rm "$ticket" 2>/dev/null && break 2
	done
	sleep 0.1
done
cat
`

type cluster struct {
	*testbed.Cluster
	t           *testing.T
	coordinator *testbed.Process
	// ids and lines give each submitted job's ID and input, by name.
	ids   map[string]string
	lines map[string][]string
}

func start(t *testing.T, preemptAfter string) *cluster {
	t.Parallel()
	c := &cluster{Cluster: testbed.New(t), t: t, ids: map[string]string{}, lines: map[string][]string{}}
	for _, folder := range []string{"locks", "running", "go", "tickets"} {
		c.must(os.Mkdir(c.Path(folder), 0o755))
	}
	c.Write("task.sh", taskScript)
	c.Write("head.toml", "[coordinator]\npools = { ads = 3, research = 1 }\n")
	c.coordinator = c.Coordinator("main", "--config", "head.toml", "--preempt-after", preemptAfter).Start()
	return c
}

func (c *cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) executor(name string, flags ...string) {
	c.Env = append(c.Env, "MACHINE="+name)
	c.Executor(name, flags...).Start()
	c.AwaitNode(name, protocol.Live)
}

func (c *cluster) read(name string) string {
	text, _ := os.ReadFile(c.Path(name)) // A missing file reads as empty.
	return string(text)
}

// submit submits a job with so many maps, and any further keys.
func (c *cluster) submit(name string, maps int, keys string) {
	for i := range maps {
		c.lines[name] = append(c.lines[name], fmt.Sprintf("%s-%04d", name, i))
	}
	if strings.Contains(keys, "task_gpus") {
		keys += "\nenv = { GPUS = 'reserved' }"
	}
	c.Write(name+".txt", strings.Join(c.lines[name], "\n")+"\n")
	c.Write(name+".toml", fmt.Sprintf("name = %q\ninput = '%[1]s.txt'\noutput = 'out/%[1]s'\nlines_per_task = 1\nspeculate = false\n"+
		"pass_env = ['MACHINE']\nfiles = ['task.sh']\nmapper = 'bash task.sh %s'\n%s\n", name, c.Dir, keys))
	c.ids[name] = strings.TrimSpace(c.Must("submit", name+".toml"))
}

type status struct {
	State       protocol.State
	Owner, Pool string
	WaitingFor  string `json:"waiting_for"`
	Reserved    protocol.Resources
	Steps       []protocol.StepStatus
}

func (c *cluster) status(name string) status {
	answer := status{Steps: make([]protocol.StepStatus, 1)}
	c.Ask(&answer, "status", c.ids[name])
	return answer
}

// running counts the job's commands that are alive, by their locks.
func (c *cluster) running(name string) (alive int) {
	paths, err := filepath.Glob(c.Path("running", name+".*"))
	c.must(err)
	for _, path := range paths {
		file, err := os.Open(path)
		c.must(err)
		if syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) != nil {
			alive++
		}
		c.must(file.Close())
	}
	return alive
}

func (c *cluster) awaitRunning(name string, tasks int) {
	c.t.Helper()
	c.Await(fmt.Sprint(tasks, " tasks of ", name), func() bool { return c.running(name) == tasks })
}

func (c *cluster) awaitReason(name string, reason protocol.WaitReason) {
	c.t.Helper()
	c.Await(fmt.Sprint(name, " to wait for ", reason), func() bool { return c.status(name).Steps[0].WaitReason == reason })
}

// finish lets the jobs end, and checks that each published its input, uncharged for any attempt, and that no two tasks
// shared anything.
func (c *cluster) finish(names ...string) {
	c.t.Helper()
	for _, name := range names {
		c.Write("go/"+name, "")
	}
	for _, name := range names {
		c.Must("wait", c.ids[name])
		parts, err := filepath.Glob(c.Path("out", name, "part-*"))
		c.must(err)
		var got []string
		for _, part := range parts {
			got = append(got, strings.Fields(c.read(filepath.Join("out", name, filepath.Base(part))))...)
		}
		if retries := c.status(name).Steps[0].Retries; !slices.Equal(got, c.lines[name]) || retries > 0 {
			c.t.Errorf("%s published %q, with %d retries", name, got, retries)
		}
	}
	if clashes := c.read("clashes"); clashes != "" {
		c.t.Error(clashes)
	}
}

func (c *cluster) expectMetrics(patterns ...string) {
	c.t.Helper()
	base := regexp.MustCompile(`(\S+)/signin`).FindStringSubmatch(c.coordinator.Stderr())[1]
	request, err := http.NewRequestWithContext(c.t.Context(), http.MethodGet, base+"/metrics", nil)
	c.must(err)
	request.Header.Set("Authorization", "Bearer "+testbed.Token)
	c.Await(fmt.Sprint("the metrics ", patterns), func() bool {
		response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
		c.must(err)
		text, err := io.ReadAll(response.Body)
		c.must(err)
		c.must(response.Body.Close())
		return !slices.ContainsFunc(patterns, func(pattern string) bool { return !regexp.MustCompile("(?m)^" + pattern + "$").Match(text) })
	})
}

func TestGPUsAreNeverSharedThroughARestartAndPreemption(t *testing.T) {
	c := start(t, "1s")
	c.executor("plain", "--slots", "2", "--gpus", "none")
	c.executor("big", "--slots", "4", "--gpus", "3,5")
	c.submit("train", 5, "task_gpus = 1")
	c.awaitRunning("train", 2)
	c.awaitReason("train", protocol.WaitGPUs)

	c.coordinator.Kill()
	c.coordinator.Start()
	c.submit("urgent", 1, "task_gpus = 2\ntask_cpus = 3\npriority = 100")
	c.awaitRunning("urgent", 1)
	if train := c.status("train"); c.running("train") != 0 || train.WaitingFor != "a free GPU" || train.Steps[0].Preempted != 2 {
		t.Errorf("while the urgent job runs, the other is %+v", train)
	}
	c.expectMetrics(`sluice_gpus\{state="used"\} 2`, `sluice_step_waiting\{id=".*",name="train",owner=".+",pool=".+",reason="gpus",step="train"\} 1`)
	c.finish("urgent", "train")
	for line := range strings.Lines(c.read("started")) {
		if !regexp.MustCompile(`^(train big cpus=\d gpus=[35]|urgent big cpus=3 gpus=3,5)\n`).MatchString(line) {
			t.Errorf("a task started as %q", line)
		}
	}
}

func TestMemoryIsReservedAndAnUnmetNeedWaitsForItsExecutor(t *testing.T) {
	c := start(t, "1h")
	c.executor("a", "--slots", "4", "--memory-for-tasks", "5GiB")
	c.submit("fast", 1, "needs = ['ssd']")
	c.submit("fat", 4, "task_memory = '2GiB'")
	c.awaitRunning("fat", 2)
	c.awaitReason("fat", protocol.WaitMemory)
	c.awaitReason("fast", protocol.WaitUnmet)
	if shown := c.Must("status", c.ids["fast"]); !strings.Contains(shown, "an executor with the label ssd") || strings.Contains(shown, "running") {
		t.Errorf("the status is\n%s", shown)
	}
	if running := c.running("fat"); running != 2 {
		t.Errorf("%d tasks of 2 GiB run in 5", running)
	}
	c.executor("b", "--slots", "1", "--label", "ssd")
	c.finish("fat", "fast")
	if started := c.read("started"); !strings.Contains(started, "fast b ") {
		t.Errorf("the tasks started as\n%s", started)
	}
}

func TestAFullClusterGivesANamedPoolItsShareAndKeepsIt(t *testing.T) {
	c := start(t, "1s")
	c.executor("a", "--slots", "4")
	c.executor("b", "--slots", "4")
	c.submit("study", 16, "pool = 'research'")
	c.awaitRunning("study", 8)
	began := time.Now()
	c.submit("clicks", 20, "pool = 'ads'")
	c.Await("a task of the second pool", func() bool { return c.running("clicks") > 0 })
	if waited := time.Since(began); waited < time.Second {
		t.Errorf("tasks gave way after only %s", waited)
	}
	for turn := range 3 { // Tasks end, and whichever they are, the shares return.
		c.Await("shares of 6 and 2", func() bool {
			tickets, err := os.ReadDir(c.Path("tickets"))
			c.must(err)
			ads, research := c.status("clicks"), c.status("study")
			ended := ads.Steps[0].Map.Done + research.Steps[0].Map.Done
			return len(tickets) == 0 && ended == 3*turn && ads.Reserved.CPUs == 6 && c.running("clicks") == 6 && c.running("study") == 2
		})
		if turn == 0 {
			c.expectMetrics(`sluice_pool_cpus\{pool="ads"\} 6`, `sluice_pool_preempted_attempts\{pool="research"\} 6`, `sluice_waiting_steps\{reason="cpus"\} 2`)
		}
		for i := range 3 {
			c.Write(fmt.Sprint("tickets/", turn, i), "")
		}
	}
	c.finish("clicks", "study")
	if study := c.status("study"); study.Pool != "research" || study.Owner == "" || study.Steps[0].Preempted != 6 {
		t.Errorf("the first job ended as %+v", study)
	}
}

func TestALargeTaskGetsPastAStreamOfSmallOnes(t *testing.T) {
	c := start(t, "1h")
	c.executor("a", "--slots", "4")
	const stream = 400
	c.submit("small", stream, "")
	c.awaitRunning("small", 4)
	c.submit("large", 1, "task_cpus = 4")
	c.awaitReason("large", protocol.WaitCPUs)
	// Small tasks end one at a time, so the four slots are never free together unless they are held.
	for ended := 0; c.running("large") == 0; ended++ {
		if ended == stream/4 {
			t.Fatalf("%d small tasks have ended, and the large one still waits", ended)
		}
		c.Write(fmt.Sprint("tickets/", ended), "")
		c.Await("a task to end", func() bool {
			return c.status("small").Steps[0].Map.Done > ended || c.running("large") > 0 || c.status("large").State.Ended()
		})
		if c.status("large").State.Ended() { // It took the ticket.
			break
		}
	}
	c.finish("large")
	c.Await("the small tasks to fill the slots again", func() bool { return c.running("small") == 4 })
	c.Must("kill", c.ids["small"])
}

func TestAnUnknownPoolIsRefusedWithItsLine(t *testing.T) {
	c := start(t, "1h")
	c.Write("in", "x\n")
	c.Write("job.toml", "input = 'in'\noutput = 'out/{{date}}'\npool = 'adds'\nmapper = 'cat'\n[schedule]\ncron = '@daily'\n")
	c.Await("the coordinator", func() bool { return c.Ask(&[]protocol.Node{}, "nodes") })
	for _, command := range []string{"plan", "run", "submit", "schedule add", "backfill --from 2026-01-01 --to 2026-01-03"} {
		client := c.Client(append(strings.Fields(command), "job.toml")...).Start()
		if code := client.Wait(); code != 2 || strings.Count(client.Stderr(), `job.toml:3: the cluster has no pool "adds"; its pools are ads, research`) != 1 {
			t.Errorf("sluice %s: exit code %d\n%s", command, code, client.Stderr())
		}
	}
	var refused []status
	c.Ask(&refused, "jobs")
	if len(refused) == 0 || slices.ContainsFunc(refused, func(job status) bool { return job.Owner == "" || job.Pool != "adds" }) {
		t.Errorf("the refused jobs are listed as %+v", refused)
	}
}
