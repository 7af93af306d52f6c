//go:build chaos && linux

package chaos

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"sluice/test/syscallfault"
)

// recoverySteps is how many changes every recovery makes: it takes the lock, and evicts the last holder.
const recoverySteps = 2

// A tripwire counts a coordinator's changes beside the output, and signals it just before one.
type tripwire struct {
	changes atomic.Int64
	tripped atomic.Bool
}

// setTripwire applies from the leader's next start. It counts from the first change whose path holds
// from, and signals at the given one, counted from 0.
func (tr *trial) setTripwire(from string, step int, signal syscall.Signal) *tripwire {
	w, folder := &tripwire{}, tr.Path(outputParent)
	tr.leader.Intercept = func(call syscallfault.Call, process *os.Process) syscall.Errno {
		changes := slices.Contains([]string{"mkdir", "write", "rename", "unlink", "sync"}, call.Name)
		if !changes || !strings.HasPrefix(call.Path, folder) || w.changes.Load() == 0 && !strings.Contains(call.Path, from) {
			return 0
		}
		if w.changes.Add(1) == int64(step+1) {
			w.tripped.Store(process.Signal(signal) == nil)
		}
		return 0
	}
	return w
}

// commitStart is in the path of a commit's first change.
const commitStart = "/result-"

// countCommitSteps also shows that a cluster left alone gives the reference's answer.
func countCommitSteps(tr *trial) int {
	tr.prepare(plainJob, embedded)
	counter := tr.setTripwire(commitStart, -1, 0)
	tr.launch()
	tr.succeed()
	steps := int(counter.changes.Load())
	if steps < 10 {
		tr.t.Fatalf("saw only %d steps of the commit", steps)
	}
	return steps
}

// crashInCommit kills the coordinator at a step of the commit, and its successors as they recover.
func crashInCommit(step int) scenario {
	return scenario{fmt.Sprint("crash-at-commit-step-", step), 2, func(tr *trial) {
		tr.prepare(plainJob, embedded)
		tripwire := tr.setTripwire(commitStart, step, syscall.SIGKILL)
		tr.launch()
		tr.during("the commit reached that step", tripwire.tripped.Load)
		tr.struck("crash-in-commit", tr.leader.Wait() == -1)

		// The first crash is sure to strike. The second may be past the recovery's end.
		for _, steps := range []int{recoverySteps, tr.suite.commitSteps} {
			tr.checkWhole()
			tripwire = tr.setTripwire("", tr.random.IntN(steps), syscall.SIGKILL)
			tr.leader.Start()
			tr.Await("the recovery to end", func() bool { return tripwire.tripped.Load() || !tr.client.Running() })
			if !tripwire.tripped.Load() {
				break
			}
			tr.struck("crash-in-recovery", tr.leader.Wait() == -1)
		}
		if !tr.leader.Running() {
			tr.checkWhole()
			tr.leader.Intercept = nil
			tr.leader.Start()
		}
		tr.succeed()
	}}
}

// pauseInCommit stops the leader at a step of the commit. It wakes when the standby has finished the
// job, and goes on with its commit. Then the standby dies, and it must lead again.
func pauseInCommit(step int) scenario {
	return scenario{fmt.Sprint("pause-at-commit-step-", step), 2, func(tr *trial) {
		tr.prepare(plainJob, replicated)
		tr.setTripwire(commitStart, step, syscall.SIGSTOP)
		tr.launch()
		tr.during("the commit reached that step", tr.leader.Paused)
		tr.awaitExit(0)
		tr.checkOutput(tr.reference.result)
		tr.failOver()
		tr.struck("pause-in-commit", resume(tr.standby))
		tr.struck("kill-leader", killLeader(tr, nil)())
		tr.succeed()
	}}
}
