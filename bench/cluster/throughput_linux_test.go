package cluster

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/zeebo/xxh3"

	"sluice/internal/protocol"
	"sluice/test/testbed"
)

var (
	executors = flag.Int("executors", 256, "SpeedUp: executors, of one slot each")
	waves     = flag.Int("waves", 4, "SpeedUp: tasks for each executor")
	nap       = flag.Duration("sleep", 10*time.Second, "SpeedUp: how long each mapper sleeps")
	tasks     = flag.Int("tasks", 2000, "TinyTasks: tasks")
	megabytes = flag.Int("mb", 1000, "Sort: megabytes of input")
	slots     = flag.Int("slots", 2, "TinyTasks and Sort: slots in all, shared by two executors on the cluster")
)

func TestMain(m *testing.M) { testbed.Main(m) }

const replacing = "input = 'in'\noutput = 'out'\nif_exists = 'replace'\n"

// startExecutors starts executors, waits until all are live, and returns them by name.
func startExecutors(c *testbed.Cluster, count int, flags ...string) map[string]*testbed.Process {
	started := map[string]*testbed.Process{}
	for i := range count {
		name := fmt.Sprint("node-", i)
		started[name] = c.Executor(name, flags...)
		started[name].Env = []string{"NODE=" + name}
		started[name].Start()
	}
	c.Await("the executors to join", func() bool {
		live := 0
		for _, state := range c.Nodes() {
			if state == protocol.Live {
				live++
			}
		}
		return live == count
	})
	return started
}

func numbers(count int) string {
	var lines strings.Builder
	for i := range count {
		fmt.Fprintln(&lines, i)
	}
	return lines.String()
}

// timeJob runs job.toml, and returns its seconds and a hash of its parts in order.
func timeJob(b *testing.B, c *testbed.Cluster, flags ...string) (seconds float64, hash uint64) {
	began := time.Now()
	c.Must(append([]string{"run", "--quiet", "job.toml"}, flags...)...)
	seconds = time.Since(began).Seconds()
	parts, _ := filepath.Glob(c.Path("out", "part-*"))
	hasher := xxh3.New()
	for _, part := range parts {
		data, err := os.ReadFile(part)
		must(b, err)
		_, _ = hasher.Write(data)
	}
	must(b, os.RemoveAll(c.Path("out")))
	return seconds, hasher.Sum64()
}

func must(b *testing.B, err error) {
	if err != nil {
		b.Helper()
		b.Fatal(err)
	}
}

// means adds up figures over a benchmark's iterations.
type means map[string]float64

func (m means) report(b *testing.B) {
	b.ReportMetric(0, "ns/op")
	for unit, sum := range m {
		b.ReportMetric(sum/float64(b.N), unit)
	}
}

// BenchmarkSpeedUp compares the wall time of `sluice run` with the time that its mappers sleep.
func BenchmarkSpeedUp(b *testing.B) {
	c := testbed.New(b)
	input := numbers(*executors * *waves)
	c.Write("in", input)
	c.Write("job.toml", replacing+fmt.Sprintf("lines_per_task = 1\nmapper = 'sleep %g; cat'\n", nap.Seconds()))
	c.Coordinator("main").Start()
	startExecutors(c, *executors, "--slots", "1", "--memory", "64MiB")
	figures := means{}
	for b.Loop() {
		seconds, hash := timeJob(b, c)
		if hash != xxh3.HashString(input) {
			b.Fatal("wrong output")
		}
		figures["s"] += seconds
		figures["%-of-ideal"] += 100 * float64(*waves) * nap.Seconds() / seconds
	}
	figures.report(b)
}

// BenchmarkTinyTasks runs one bash command for each line: locally, on a cluster and by GNU parallel.
func BenchmarkTinyTasks(b *testing.B) {
	local, remote := testbed.New(b), twoExecutors(b)
	for _, c := range []*testbed.Cluster{local, remote} {
		c.Write("in", numbers(*tasks))
		c.Write("job.toml", replacing+"lines_per_task = 1\nmapper = 'read n; echo $((n * n))'\n")
	}
	figures := means{}
	for b.Loop() {
		// GNU parallel is faster with the lines as arguments than with --pipe -N1.
		parallel := exec.Command("parallel", "--will-cite", "-k", "-j", fmt.Sprint(*slots), "-a", local.Path("in"), "n={}; echo $((n * n))")
		parallel.Env = append(os.Environ(), "PARALLEL_SHELL=bash")
		began := time.Now()
		want, err := parallel.Output()
		must(b, err)
		figures["parallel-s"] += time.Since(began).Seconds()
		if compare(b, local, remote, figures) != xxh3.Hash(want) {
			b.Fatal("the output is not parallel's")
		}
	}
	figures.report(b)
}

// BenchmarkSort is the workload of that name in bench/workloads.toml, locally and on a cluster.
func BenchmarkSort(b *testing.B) {
	local, remote := testbed.New(b), twoExecutors(b)
	input := b.TempDir()
	must(b, exec.Command("go", "run", "../gen.go", "-kind", "records", "-mb", fmt.Sprint(*megabytes), "-dir", input).Run())
	for _, c := range []*testbed.Cluster{local, remote} {
		must(b, os.Symlink(input, c.Path("in")))
		c.Write("job.toml", replacing+fmt.Sprintf("mapper = 'cat -'\nreducer = 'cat -'\nreducers = %d\n", *slots))
	}
	figures := means{}
	for b.Loop() {
		compare(b, local, remote, figures)
	}
	figures.report(b)
}

func twoExecutors(b *testing.B) *testbed.Cluster {
	if *slots%2 != 0 {
		b.Fatal("-slots must be even")
	}
	c := testbed.New(b)
	c.Coordinator("main").Start()
	startExecutors(c, 2, "--slots", fmt.Sprint(*slots/2), "--memory", "256MiB")
	return c
}

// compare runs the job both ways with the same slots and memory, and returns its output's hash.
func compare(b *testing.B, local, remote *testbed.Cluster, figures means) uint64 {
	here, want := timeJob(b, local, "--slots", fmt.Sprint(*slots), "--memory", "512MiB")
	there, got := timeJob(b, remote)
	if got != want {
		b.Fatal("the cluster's output is not the local run's")
	}
	figures["local-s"] += here
	figures["cluster-s"] += there
	figures["cluster/local"] += there / here
	return want
}
