//go:build chaos && linux

package chaos

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"sluice/test/testbed"
)

// gates are the test's side of testdata/gate. A task's name is LABEL.ROUND.NUMBER.
type gates struct {
	t       *testing.T
	cluster *testbed.Cluster
	holds   map[string]*os.File
}

// An arrival is an attempt that has done its work and is waiting at its gate.
type arrival struct{ task, node string }

func newGates(t *testing.T, c *testbed.Cluster) *gates {
	c.Write("gates/log", "")
	c.Env = append(c.Env, "GATES="+c.Path("gates"))
	return &gates{t: t, cluster: c, holds: map[string]*os.File{}}
}

// hold keeps every attempt of the task from ending until release.
func (g *gates) hold(task string) {
	file, err := os.Create(g.cluster.Path("gates", "hold."+task))
	must(g.t, err)
	g.t.Cleanup(func() { _ = file.Close() })
	must(g.t, syscall.Flock(int(file.Fd()), syscall.LOCK_EX))
	g.holds[task] = file
}

func (g *gates) release(task string) {
	if file := g.holds[task]; file != nil {
		must(g.t, syscall.Flock(int(file.Fd()), syscall.LOCK_UN))
	}
}

// fail releases the task, and fails the first attempt to pass its gate.
func (g *gates) fail(task string) {
	g.cluster.Write("gates/fail."+task, "")
	g.release(task)
}

func (g *gates) log() (arrivals []arrival) {
	text, err := os.ReadFile(g.cluster.Path("gates", "log"))
	must(g.t, err)
	for line := range strings.Lines(string(text)) {
		if entry, whole := strings.CutSuffix(line, "\n"); whole {
			task, node, _ := strings.Cut(entry, " ")
			arrivals = append(arrivals, arrival{task, node})
		}
	}
	return arrivals
}

// arrivals lists one task's arrivals.
func (g *gates) arrivals(task string) []arrival {
	return slices.DeleteFunc(g.log(), func(a arrival) bool { return a.task != task })
}

// repeated lists the tasks with the given label that have arrived more than once.
func (g *gates) repeated(label string) (tasks []string) {
	seen := map[string]int{}
	for _, a := range g.log() {
		if seen[a.task]++; seen[a.task] == 2 && strings.HasPrefix(a.task, label) {
			tasks = append(tasks, a.task)
		}
	}
	return tasks
}
