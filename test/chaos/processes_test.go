//go:build chaos && linux

package chaos

import (
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"sluice/internal/protocol"
	"sluice/test/testbed"
)

// A fault is a failure that every job must survive, whenever it happens.
type fault struct {
	name  string
	needs topology
	// mayLast says that the job can finish before the fault is healed.
	mayLast bool
	// keepsWork says that no task needs to run again.
	keepsWork bool
	// strike is given the executor of the task that has just done its work. What it returns heals the
	// fault, and reports whether it had taken effect.
	strike func(tr *trial, victim *testbed.Process) (heal func() bool)
}

// The slowest faults come first, so that the quick ones run alongside them.
var passingFaults = []fault{
	{name: "pause-leader", needs: replicated, mayLast: true, strike: pauseLeader},
	{name: "kill-leader", needs: replicated, mayLast: true, strike: killLeader},
	{name: "pause-nats", needs: replicated, mayLast: true, strike: pauseServer},
	{name: "kill-nats", needs: replicated, mayLast: true, strike: killServer},
	{name: "cut-from-executor", mayLast: true, strike: cutFromExecutor},
	{name: "cut-to-executor", mayLast: true, strike: cutToExecutor},
	{name: "pause-executor", mayLast: true, strike: pauseExecutor},
	{name: "kill-executor", mayLast: true, strike: killExecutor},
	{name: "pause-coordinator", keepsWork: true, strike: pauseCoordinator},
	{name: "kill-coordinator", keepsWork: true, strike: killCoordinator},
	{name: "kill-everything", strike: killEverything},
	{name: "pause-client", mayLast: true, keepsWork: true, strike: pauseClient},
	{name: "kill-client", keepsWork: true, strike: killClient},
}

// alone injects one fault, which may last until the job has ended.
func alone(f fault) scenario {
	return scenario{f.name, 1, func(tr *trial) {
		tr.disturb(pick(tr.random, plainJob, plainJob, loopJob, loopJob, mapOnlyJob), f.mayLast && tr.coin(), f)
		if again := tr.repeated(""); f.keepsWork && !tr.speculate && again != nil {
			tr.t.Errorf("tasks ran again for no reason: %v", again)
		}
	}}
}

// mixture injects several faults in one job.
func mixture(random *rand.Rand) scenario {
	chosen := []fault{pick(random, passingFaults...), pick(random, passingFaults...), pick(random, passingFaults...)}
	return scenario{"mixture", len(chosen), func(tr *trial) { tr.disturb(loopJob, false, chosen...) }}
}

// disturb injects each fault when a random task has done its work: either while that task is held,
// or in mid-flight. The job's last task is held throughout, so no fault comes too late.
func (tr *trial) disturb(job string, lasting bool, faults ...fault) {
	shape := embedded
	for _, f := range faults {
		shape = max(shape, f.needs)
	}
	tr.prepare(job, shape)
	tasks := tr.reference.tasks
	last := tasks[len(tasks)-1]
	moments := tr.random.Perm(len(tasks) - 1)[:len(faults)]
	slices.Sort(moments)
	tr.hold(last)
	for _, moment := range moments {
		if tr.coin() {
			tr.hold(tasks[moment])
		}
	}
	tr.launch()

	for i, f := range faults {
		at := tr.reach(tasks[moments[i]])
		tr.t.Logf("%s at %s on %s, held: %t, lasting: %t", f.name, at.task, at.node, tr.holds[at.task] != nil, lasting)
		tr.findLeader()
		heal := f.strike(tr, tr.executors[at.node])
		tr.release(at.task)
		if lasting {
			tr.release(last)
			tr.Await("the job to end in spite of "+f.name, func() bool { return tr.status().State.Ended() })
		}
		tr.struck(f.name, heal())
	}
	tr.release(last)
	tr.succeed()
}

func killExecutor(tr *trial, victim *testbed.Process) func() bool {
	killed := victim.Kill()
	return func() bool {
		if tr.coin() {
			tr.AwaitNode(victim.Name, protocol.Lost)
		}
		if tr.coin() {
			must(tr.t, os.RemoveAll(tr.Data(victim.Name)))
		}
		victim.Start()
		tr.AwaitNode(victim.Name, protocol.Live)
		return killed
	}
}

// absence returns a heal function that waits until the executor is declared lost and has rejoined.
func (tr *trial) absence(victim *testbed.Process, end func() bool) func() bool {
	return func() bool {
		tr.AwaitNode(victim.Name, protocol.Lost)
		evidence := end()
		tr.AwaitNode(victim.Name, protocol.Live, protocol.Excluded)
		return evidence
	}
}

// resume reports whether the process was still paused.
func resume(p *testbed.Process) bool {
	paused := p.Paused()
	p.Resume()
	return paused
}

func pauseExecutor(tr *trial, victim *testbed.Process) func() bool {
	victim.Pause()
	return tr.absence(victim, func() bool { return resume(victim) })
}

// controlPlane is the hosts to which executors connect.
func (tr *trial) controlPlane() (hosts []*testbed.Host) {
	for _, server := range tr.servers {
		hosts = append(hosts, server.Host)
	}
	return append(hosts, tr.leader.Host)
}

// heal reports whether the cuts had dropped anything.
func heal(cuts ...testbed.Cut) (dropped bool) {
	for _, cut := range cuts {
		dropped = dropped || cut.Dropped() > 0
		cut.Heal()
	}
	return dropped
}

// cutFromExecutor drops an executor's packets to the control plane, and lets those to it through.
func cutFromExecutor(tr *trial, victim *testbed.Process) func() bool {
	cut := victim.Host.Cut(tr.controlPlane()...)
	return tr.absence(victim, func() bool { return heal(cut) })
}

// cutToExecutor drops the control plane's packets to an executor, so its heartbeats get no reply.
func cutToExecutor(tr *trial, victim *testbed.Process) func() bool {
	var cuts []testbed.Cut
	for _, host := range tr.controlPlane() {
		cuts = append(cuts, host.Cut(victim.Host))
	}
	return tr.absence(victim, func() bool { return heal(cuts...) })
}

func killCoordinator(tr *trial, _ *testbed.Process) func() bool {
	killed := tr.leader.Kill()
	return func() bool {
		tr.linger(2 * time.Second)
		tr.leader.Start()
		tr.awaitLeader()
		return killed
	}
}

func (tr *trial) awaitLeader() {
	tr.t.Helper()
	tr.Await("a coordinator to answer", func() bool { return len(tr.Nodes()) > 0 })
}

// pauseCoordinator pauses the coordinator for longer than the executors' heartbeat timeout.
func pauseCoordinator(tr *trial, _ *testbed.Process) func() bool {
	tr.leader.Pause()
	return func() bool {
		time.Sleep(11 * time.Second)
		return resume(tr.leader)
	}
}

// killEverything kills every daemon at once, like a power cut in which the disks lose nothing.
func killEverything(tr *trial, _ *testbed.Process) func() bool {
	daemons, killed := tr.daemons(), true
	if tr.standby != nil {
		daemons = append(daemons, tr.standby)
	}
	for _, daemon := range daemons {
		killed = daemon.Kill() && killed
	}
	return func() bool {
		tr.AwaitIdle()
		for _, i := range tr.random.Perm(len(daemons)) {
			daemons[i].Start()
		}
		tr.awaitExecutors(protocol.Live)
		return killed
	}
}

// findLeader reads the logs to find the active coordinator, since an earlier fault may have swapped the roles.
func (tr *trial) findLeader() {
	if tr.standby != nil && lastTookCharge(tr.standby) > lastTookCharge(tr.leader) {
		tr.leader, tr.standby = tr.standby, tr.leader
	}
}

// lastTookCharge returns the log line, time first, on which a coordinator last became active, or "".
func lastTookCharge(coordinator *testbed.Process) (latest string) {
	for line := range strings.Lines(coordinator.Stderr()) {
		if strings.Contains(line, "in charge of the cluster") {
			latest = line
		}
	}
	return latest
}

// failOver waits until the standby has taken charge and answers.
func (tr *trial) failOver() {
	tr.t.Helper()
	former := tr.leader
	tr.Await("the standby to take charge", func() bool {
		tr.findLeader()
		return tr.leader != former
	})
	tr.awaitLeader()
}

func killLeader(tr *trial, _ *testbed.Process) func() bool {
	killed := tr.leader.Kill()
	return func() bool {
		tr.failOver()
		tr.standby.Start()
		return killed
	}
}

func pauseLeader(tr *trial, _ *testbed.Process) func() bool {
	tr.leader.Pause()
	return func() bool {
		tr.failOver()
		return resume(tr.standby)
	}
}

func killServer(tr *trial, _ *testbed.Process) func() bool {
	server := pick(tr.random, tr.servers...)
	killed := server.Kill()
	return func() bool {
		tr.linger(12 * time.Second)
		server.Start()
		return killed
	}
}

func pauseServer(tr *trial, _ *testbed.Process) func() bool {
	server := pick(tr.random, tr.servers...)
	server.Pause()
	return func() bool {
		tr.linger(20 * time.Second)
		return resume(server)
	}
}

func pauseClient(tr *trial, _ *testbed.Process) func() bool {
	tr.client.Pause()
	return func() bool {
		tr.linger(12 * time.Second)
		return resume(tr.client)
	}
}

func killClient(tr *trial, _ *testbed.Process) func() bool {
	killed := tr.client.Kill()
	return func() bool {
		tr.awaitLeader()
		tr.client = tr.Client("wait", "--json", "last").Start()
		// Until its first answer, a client rightly takes an outage for a wrong address.
		tr.during("the new client attached", func() bool { return tr.client.Stderr() != "" })
		return killed
	}
}
