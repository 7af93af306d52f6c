package scheduler

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"sluice/internal/counter"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// A loop reruns consecutive stages round after round. Each round reuses the same stage values, so the state grows only if
// the loop keeps every round's output.
type loop struct {
	*plan.Repeat
	stages []*stage
	loopState
}

// loopState is the part of a loop that snapshots store.
type loopState struct {
	// Over is set once the last round has ended, and Reported once any round has reported the until_zero counter.
	Over     bool `json:"over,omitempty"`
	Reported bool `json:"reported,omitempty"`
	// Feedback names the blob that lists the previous round's result. Its parts are in FeedbackParts, or in Kept if the
	// loop keeps every round.
	Feedback      string      `json:"fed,omitempty"`
	FeedbackParts []plan.Part `json:"fed_parts,omitempty"`
	Kept          []plan.Part `json:"kept,omitempty"`
}

// addLoop adds the loop that ends at last, the job's most recently added stage.
func (j *job) addLoop(last *stage) error {
	repeat, first := last.plan.Repeat, last.index
	if repeat.From != "" {
		first = j.plan.StageNamed(repeat.From)
	}
	if first < 0 || first > last.index {
		return fault.New(fault.Refused, "step %q repeats from %q, which is not an earlier step", last.plan.Name, repeat.From)
	}
	l := &loop{Repeat: repeat, stages: slices.Clone(j.stages[first:])}
	for _, st := range l.stages {
		if st.loop != nil {
			return fault.New(fault.Refused, "step %q is in two loops", st.plan.Name)
		}
		st.loop = l
	}
	j.loops = append(j.loops, l)
	return nil
}

func (l *loop) last() *stage { return l.stages[len(l.stages)-1] }

func (st *stage) endsLoop() bool { return st.plan.Repeat != nil }

// endRound runs when the loop's last stage has finished a round, and decides whether another follows.
func (l *loop) endRound() {
	last := l.last()
	l.Over = l.decide()
	// Discard the previous round's parts. If the job ends here that is unnecessary, because the whole staging folder
	// is removed.
	if !l.Over || !last.last() {
		last.job.discard(&l.FeedbackParts)
	}
	if !l.KeepAll {
		return
	}
	for _, part := range last.parts {
		part.Name = roundFolder(last.round) + part.Name
		l.Kept = append(l.Kept, part)
	}
	if l.Over {
		last.parts, l.Kept = l.Kept, nil
	}
}

func roundFolder(round int) string { return fmt.Sprintf("round-%05d/", round) }

// roundParts returns the parts that the stage's latest round wrote. Usually those are st.parts. But when a loop that
// keeps every round is over, st.parts holds all rounds' parts, in a folder for each.
func (st *stage) roundParts() (parts []plan.Part) {
	if !st.endsLoop() || !st.loop.KeepAll || !st.loop.Over {
		return st.parts
	}
	for _, part := range st.parts {
		if name, ok := strings.CutPrefix(part.Name, roundFolder(st.round)); ok {
			part.Name = name
			parts = append(parts, part)
		}
	}
	return parts
}

func (l *loop) decide() (over bool) {
	last := l.last()
	if last.counters.latest[counter.OutputLines] == 0 {
		return true
	}
	goal := l.Goal()
	if goal == nil {
		return last.round >= l.Max
	}
	counters := sumCounters(l.stages, (*stage).latestCounters)
	if failure := checkAmbiguous(goal.Name, counters); failure != nil {
		last.job.fail(failure)
		return true
	}
	value, reported := counters.Value(goal.Name)
	if goal.Name == counter.OutputLines {
		value, reported = float64(last.counters.latest[counter.OutputLines]), true
	}
	l.Reported = l.Reported || reported
	switch {
	case l.Until != nil && !reported:
		last.job.fail(fault.New(fault.Final, "the loop%s repeats until %s, but round %d did not report %s", last.ofStep(), goal, last.round, goal.Name).
			WithNext("check the name in until, and report it in every round even if it is 0"))
	case !l.Reported:
		last.job.fail(fault.New(fault.Final, "the loop%s repeats until %s, but no round reported that counter", last.ofStep(), goal).
			WithNext("check the name in until_zero, and report the counter in the first round even if it is 0"))
	case holds(value, goal.Operator, goal.Limit):
	case last.round < l.Max:
		return false
	case l.FailAtMax:
		last.job.fail(fault.New(fault.Final, "%s", protocol.LoopLimitWarning("the loop"+last.ofStep(), l.Repeat, value)).
			WithNext("nothing was published; raise repeat.max, or the parameter that sets it"))
	default:
		last.job.warnings.addAlways(protocol.LoopLimitWarning("the loop"+last.ofStep(), l.Repeat, value))
	}
	return true
}

// nextRound restarts the loop's stages, with this round's result as their feedback.
func (l *loop) nextRound() {
	last := l.last()
	l.Feedback = last.result
	if !l.KeepAll {
		l.FeedbackParts = last.parts
	}
	last.parts = nil
	for _, st := range l.stages {
		st.job.discard(&st.parts)
		st.round, st.state, st.result = st.round+1, waiting, ""
	}
}

// A carriedMap is the output of a loop-invariant map, being carried over to the next round.
type carriedMap struct {
	index    int
	winner   *winner
	counters counter.Set
}

// invariantMap returns the previous round's map with that index if its output can be reused, or else nil.
func (st *stage) invariantMap(index int) *task {
	if tasks := st.maps.tasks; index >= 0 && index < len(tasks) && tasks[index].loopInvariant && tasks[index].winner != nil {
		if valueOf(tasks[index].winner.counters, counter.ReadsRound) == 0 {
			return tasks[index]
		}
	}
	return nil
}

// withoutRoundDependent removes from a listing the previous round's maps that cannot be reused, because their commands
// read the round number.
func (st *stage) withoutRoundDependent(listing protocol.ListingResult) protocol.ListingResult {
	listed := listing.PreviousIndex
	listing.PreviousIndex = maps.Clone(listed)
	maps.DeleteFunc(listing.PreviousIndex, func(_, was int) bool { return st.invariantMap(was) == nil })
	if st.counters.latest[counter.ReadsRound] > 0 { // Maps that read the round number are not loop-invariant after all, so executors need not keep their output.
		listing.LoopInvariant = slices.DeleteFunc(slices.Clone(listing.LoopInvariant), func(index int) bool {
			_, wasListed := listed[index]
			_, isKept := listing.PreviousIndex[index]
			return wasListed && !isKept
		})
	}
	return listing
}

// unavailableOutputs lists, sorted, the reusable maps whose output is lost or on a draining executor.
func (st *stage) unavailableOutputs(kept map[int]int) []int {
	var unavailable []int
	for index, was := range kept {
		if t := st.invariantMap(was); t != nil && (!t.done || !t.winner.executor.live() || t.winner.executor.draining) {
			unavailable = append(unavailable, index)
		}
	}
	slices.Sort(unavailable)
	return unavailable
}

// takeCarried removes the reusable maps' winners, and their counters, from the previous round.
func (st *stage) takeCarried(kept map[int]int) []carriedMap {
	var taken []carriedMap
	for _, index := range slices.Sorted(maps.Keys(kept)) {
		if t := st.invariantMap(kept[index]); t != nil {
			taken = append(taken, carriedMap{index, t.winner, countersOf(t.winner.counters)})
			t.forgetWinner()
		}
	}
	return taken
}

// reuse makes the outputs carried over from the previous round the results of this round's maps. A map whose output is
// unavailable must run again. It keeps its old counters until then, so that each loop-invariant map is counted exactly
// once.
func (st *stage) reuse(kept []carriedMap, unavailable []int) {
	for _, k := range kept {
		t, a := st.maps.tasks[k.index], *k.winner.attempt
		a.task, a.withdrawn, a.liveState = t, false, nil
		t.past = []*attempt{&a}
		t.winner = &winner{attempt: &a, digest: k.winner.digest, counters: st.counters.round.add(k.counters), withdrawnAt: -1}
		if _, gone := slices.BinarySearch(unavailable, k.index); !gone {
			t.setDone(true)
			st.publish(t, nil)
		}
	}
}
