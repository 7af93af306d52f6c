package sim

import (
	"slices"
	"time"

	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// This file checks and measures the use of resources. The checks read the jobs' plans, and trust neither the
// scheduler's assignments nor the ledger.

// A SlotUse is the time for which one attempt held its slot.
type SlotUse struct {
	protocol.AttemptID
	Executor   int
	Grant      protocol.Grant
	Start, End time.Duration
	// Stopped is set if the attempt was told to stop.
	Stopped bool
}

func (a *attempt) noteUse() {
	if w, result := a.node.world, &a.job.result; w.KeepRuns {
		result.Runs = append(result.Runs, SlotUse{a.AttemptID, a.node.index, a.grant, a.entered, w.now, a.stopping})
	}
}

// MeanCPUs returns how many processors the job held on average between two times. It needs Config.KeepRuns.
func (r *JobResult) MeanCPUs(from, to time.Duration) float64 {
	return r.mean(from, to, func(g protocol.Grant) int { return g.CPUs })
}

// MeanGPUs is like MeanCPUs.
func (r *JobResult) MeanGPUs(from, to time.Duration) float64 {
	return r.mean(from, to, func(g protocol.Grant) int { return len(g.GPUs) })
}

func (r *JobResult) mean(from, to time.Duration, amount func(protocol.Grant) int) (mean float64) {
	for _, run := range r.Runs {
		mean += float64(amount(run.Grant)) * float64(max(0, min(run.End, to)-max(run.Start, from))) / float64(to-from)
	}
	return mean
}

// Reached returns when the job first held so many processors, and reports whether it ever did.
func (r *JobResult) Reached(cpus int) (first time.Duration, ever bool) {
	for _, run := range r.Runs {
		if (!ever || run.Start < first) && r.MeanCPUs(run.Start, run.Start+1) >= float64(cpus) {
			first, ever = run.Start, true
		}
	}
	return first, ever
}

func (a *attempt) needs() plan.Needs {
	job := a.job.Plan
	switch stage := &job.Stages[a.Stage]; a.Kind {
	case protocol.Map:
		return job.MapNeeds(stage)
	case protocol.Reduce:
		return job.ReduceNeeds(stage)
	default:
		return plan.Needs{}
	}
}

// checkMachine checks that the attempt was sent to an executor that can run it.
func (a *attempt) checkMachine() {
	n, needs := a.node, a.needs()
	lacksLabel := slices.ContainsFunc(a.job.Plan.Stages[a.Stage].Resources.Labels, func(label string) bool { return !slices.Contains(n.machine.Labels, label) })
	if lacksLabel || needs.Slots(n.machine.Slots) > n.machine.Slots || needs.GPUs > len(n.machine.GPUs) {
		n.world.failf("%s is sent to %s, which cannot run it", a.ID, n.name)
	}
}

// checkRunning checks that the running attempts, those that are stopping included, fit on the machine and share nothing.
func (n *node) checkRunning() {
	var sum protocol.Resources
	var slots []int
	var gpus []string
	for _, a := range n.attempts {
		if !a.hasSlot() || a.outcome != nil {
			continue
		}
		needs := a.needs()
		sum = sum.Plus(protocol.Resources{CPUs: needs.Slots(n.machine.Slots), Memory: needs.Memory, GPUs: needs.GPUs})
		slots, gpus = append(slots, a.grant.Slot), append(gpus, a.grant.GPUs...)
	}
	tooMuchMemory := n.machine.Memory > 0 && sum.Memory > n.machine.Memory && len(slots) > 1
	if sum.CPUs > n.machine.Slots || sum.GPUs > len(n.machine.GPUs) || tooMuchMemory {
		n.world.failf("%s is overcommitted: its tasks need %+v", n.name, sum)
	}
	slices.Sort(slots)
	slices.Sort(gpus)
	if running := len(slots); len(slices.Compact(slots)) != running || len(slices.Compact(gpus)) != sum.GPUs {
		n.world.failf("tasks on %s share a slot or a GPU", n.name)
	}
}

// checkPreemptions checks that only tasks that may give way did so, and at most twice.
func (j *job) checkPreemptions(attempts []protocol.Attempt) {
	times := map[protocol.AttemptID]int{}
	for _, a := range attempts {
		if a.State != protocol.AttemptPreempted {
			continue
		}
		task := protocol.AttemptID{StageID: protocol.StageID{Stage: a.Stage, Round: a.Round}, Kind: a.Kind, Index: a.Index}
		times[task]++
		if times[task] > 2 || j.Plan.Attempts == 1 || j.Plan.Stages[a.Stage].Resources.NotPreemptible {
			j.world.failf("%s of job %s gave way %d times, which it may not", a.Task(), j.ID, times[task])
		}
	}
}
