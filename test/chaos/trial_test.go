//go:build chaos && linux

package chaos

import (
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"sluice/internal/counter"
	"sluice/internal/data/output"
	"sluice/internal/protocol"
	"sluice/test/testbed"
)

var nodeNames = []string{"a", "b", "c"}

// A topology is how the control plane is made.
type topology int

const (
	embedded   topology = iota // One coordinator, with NATS inside it.
	replicated                 // Three NATS servers, a coordinator and a standby.
)

// A trial is one cluster, and one job on it.
type trial struct {
	*testbed.Cluster
	*gates
	t      *testing.T
	suite  *suite
	random *rand.Rand
	faults int

	servers         []*testbed.Process
	leader, standby *testbed.Process
	executors       map[string]*testbed.Process
	client          *testbed.Process

	speculate bool
	reference reference
	// reuses says that the job may reuse earlier work, so its count of reused maps may differ from the reference's.
	reuses bool
	// old is the output that the job replaces.
	old result
}

func (s *suite) newTrial(t *testing.T, number uint64) *trial {
	c := testbed.NewSeparated(t)
	tr := &trial{Cluster: c, gates: newGates(t, c), t: t, suite: s, random: rand.New(rand.NewPCG(*seed, number))}
	tr.speculate = tr.coin()
	return tr
}

func (tr *trial) coin() bool { return tr.random.IntN(2) == 0 }

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// linger lets a fault last for a random time, up to the given one.
func (tr *trial) linger(most time.Duration) { time.Sleep(time.Duration(tr.random.Int64N(int64(most)))) }

// struck counts an injected fault, and fails the trial if there is no evidence that it took effect.
func (tr *trial) struck(kind string, evidence bool) {
	tr.t.Helper()
	if !evidence {
		tr.t.Fatalf("%s: the fault missed", kind)
	}
	tr.t.Log("struck:", kind)
	tr.faults++
	tr.suite.mu.Lock()
	defer tr.suite.mu.Unlock()
	tr.suite.struck[kind]++
}

// prepare writes the job and an older output, and makes the daemons without starting them.
func (tr *trial) prepare(job string, shape topology) {
	tr.t.Logf("job %s, speculate = %t", job, tr.speculate)
	writeJob(tr.t, tr.Cluster, job, tr.speculate)
	tr.reference, tr.old = tr.suite.references[job], tr.suite.references[mapOnlyJob].result
	if job == mapOnlyJob {
		tr.old = tr.suite.references[plainJob].result
	}
	for name, content := range tr.old {
		tr.Write(outputFolder+"/"+name, content)
	}
	if shape == replicated {
		tr.servers = tr.NATS(3)
		tr.standby = tr.Coordinator("second")
	}
	tr.leader, tr.executors = tr.Coordinator("first"), map[string]*testbed.Process{}
	for _, name := range nodeNames {
		tr.executors[name] = tr.Executor(name, "--slots", "2", "--memory", "128MiB")
		tr.executors[name].Env = []string{"NODE=" + name}
	}
}

// daemons lists the trial's daemons, except the standby coordinator.
func (tr *trial) daemons() []*testbed.Process {
	daemons := append(slices.Clone(tr.servers), tr.leader)
	for _, name := range nodeNames {
		daemons = append(daemons, tr.executors[name])
	}
	return daemons
}

// launch starts the daemons in any order, and then the job.
func (tr *trial) launch() {
	daemons := tr.daemons()
	for _, i := range tr.random.Perm(len(daemons)) {
		daemons[i].Start()
	}
	tr.awaitExecutors(protocol.Live)
	if tr.standby != nil {
		tr.standby.Start()
	}
	tr.client = tr.Client("run", "--json", "job.toml").Start()
}

func (tr *trial) awaitExecutors(states ...protocol.NodeState) {
	tr.t.Helper()
	tr.Await("every executor to be in touch", func() bool {
		tr.checkAlive(tr.daemons()...)
		nodes := tr.Nodes()
		return !slices.ContainsFunc(nodeNames, func(name string) bool { return !slices.Contains(states, nodes[name]) })
	})
}

// checkAlive also fails for a daemon that panicked before it was last started.
func (tr *trial) checkAlive(daemons ...*testbed.Process) {
	tr.t.Helper()
	for _, daemon := range daemons {
		if !daemon.Running() || strings.Contains(daemon.Stderr(), "\ngoroutine ") {
			tr.t.Fatalf("%s died", daemon.Name)
		}
	}
}

// during waits for something that must happen before the job ends.
func (tr *trial) during(what string, condition func() bool) {
	tr.t.Helper()
	tr.Await(what, func() bool {
		ended := !tr.client.Running()
		happened := condition()
		if ended && !happened {
			tr.t.Fatalf("the client exited with code %d before %s", tr.client.Wait(), what)
		}
		return happened
	})
}

// reach waits until a task has arrived at its gate, and returns its latest arrival.
func (tr *trial) reach(task string) arrival {
	tr.t.Helper()
	tr.during(task+" arrived", func() bool { return len(tr.arrivals(task)) > 0 })
	arrivals := tr.arrivals(task)
	return arrivals[len(arrivals)-1]
}

// anyTask picks one of the tasks with the given label.
func (tr *trial) anyTask(label string) string {
	tasks := slices.DeleteFunc(slices.Clone(tr.reference.tasks), func(task string) bool { return !strings.HasPrefix(task, label) })
	slices.Sort(tasks)
	return pick(tr.random, tasks...)
}

type jobStatus struct {
	State protocol.State
	Steps []protocol.StepStatus
}

func (tr *trial) status() (status jobStatus) {
	tr.Ask(&status, "status", "last")
	return status
}

// awaitExit waits for the client, which must exit with the given code.
func (tr *trial) awaitExit(want int) {
	tr.t.Helper()
	if code := tr.client.Wait(); code != want {
		tr.t.Fatalf("the client's exit code is %d, not %d: %s", code, want, tr.client.Stdout())
	}
}

// succeed waits for the job to end as if nothing had happened.
func (tr *trial) succeed() {
	tr.t.Helper()
	tr.awaitExit(0)
	tr.checkOutput(tr.reference.result)
	if wrong := tr.unexpected(differentCounters(tr.client.Stdout(), tr.reference.result[output.ManifestName])); len(wrong) > 0 {
		tr.t.Errorf("wrong counters in the job's status: %v", wrong)
	}
	tr.settle()
	tr.checkOutput(tr.reference.result)
}

// failNaming waits for the job to fail with a fault's cause in its error, and to leave the old output as it was.
func (tr *trial) failNaming(kind, cause string) {
	tr.t.Helper()
	tr.awaitExit(1)
	tr.t.Log(tr.client.Stdout())
	tr.struck(kind, strings.Contains(tr.client.Stdout(), cause))
	tr.settle()
	tr.checkOutput(tr.old)
}

func (tr *trial) checkOutput(want result) {
	tr.t.Helper()
	if wrong := tr.unexpected(readResult(tr.t, tr.Cluster).differences(want)); len(wrong) > 0 {
		tr.t.Errorf("wrong output: %v", wrong)
	}
}

func (tr *trial) unexpected(differences []string) []string {
	return slices.DeleteFunc(differences, func(text string) bool { return tr.reuses && strings.HasPrefix(text, counter.MapReused+" ") })
}

// checkWhole fails unless the output is either the old one or the new.
func (tr *trial) checkWhole() {
	tr.t.Helper()
	if !maps.Equal(readResult(tr.t, tr.Cluster), tr.old) {
		tr.checkOutput(tr.reference.result)
	}
}

// settle waits until the cluster is as it was before the job.
func (tr *trial) settle() {
	tr.t.Helper()
	if tr.standby != nil {
		tr.checkAlive(tr.standby)
	}
	tr.awaitExecutors(protocol.Live, protocol.Excluded)
	tr.AwaitIdle()
	tr.Await("the staging folder to go", func() bool {
		entries, err := os.ReadDir(tr.Path(outputParent))
		return err == nil && len(entries) == 1
	})
	tr.Await("the map output to go", func() bool { return len(tr.mapOutputs()) == 0 })
}
