package scheduler

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"sluice/internal/counter"
	"sluice/internal/fault"
	"sluice/internal/protocol"
)

// Counters add up over stages and rounds, with two exceptions. Input counters come from the first round. Output counters
// come from the last stage's latest round, or from every round if the loop keeps them all.
var (
	inputCounters  = []string{counter.InputFiles, counter.InputLines, counter.InputBytes}
	outputCounters = []string{counter.OutputLines, counter.OutputBytes}
)

// stageCounters holds a stage's counters across rounds. Other values refer to the sets in the fields `latest` and
// `given`, so those sets are replaced and never modified.
type stageCounters struct {
	// The field `round` sums the current round's winning attempts, and `earlier` sums all previous rounds.
	round   counterSums
	earlier counter.Set
	// latest holds the totals of the last finished round.
	latest counter.Set
	// given holds the job's counters as this round's tasks see them. It is fixed, so that retries see the same values.
	given counter.Set
}

func listingCounters(listing protocol.ListingResult) counter.Set {
	counters := counter.Set{
		counter.InputFiles: int64(listing.Files), counter.MapTasks: int64(len(listing.Sizes)), counter.ReduceTasks: int64(listing.Reducers),
		counter.MapReused: 0, counter.MapLocal: 0,
	}
	if listing.Reducers > 0 {
		counters[counter.MapReused] = int64(len(listing.PreviousIndex))
	}
	if len(listing.Locations) > 0 {
		counters[counter.MapRackLocal] = 0
	}
	counters.Add(listing.Restored)
	return counters
}

func (c *stageCounters) finishRound() { c.latest = c.withFirstInput(c.round.totals()) }

// closeRound adds the round's counters to earlier, before the next round's tasks are created.
func (c *stageCounters) closeRound(outputKept bool) {
	c.earlier = c.total()
	if !outputKept {
		without(c.earlier, outputCounters)
	}
}

func (c *stageCounters) total() counter.Set {
	total := c.round.totals()
	total.Add(c.earlier)
	return c.withFirstInput(total)
}

func (c *stageCounters) withFirstInput(counters counter.Set) counter.Set {
	if c.latest == nil {
		return counters
	}
	for _, key := range inputCounters {
		delete(counters, key)
		if n, ok := c.latest[key]; ok {
			counters[key] = n
		}
	}
	return counters
}

func without(counters counter.Set, keys []string) counter.Set {
	maps.DeleteFunc(counters, func(key string, _ int64) bool { return slices.Contains(keys, key) })
	return counters
}

func (st *stage) latestCounters() counter.Set { return maps.Clone(st.counters.latest) }

// sumCounters adds up the counters that users see for some stages. It may modify the sets that pick returns.
func sumCounters(stages []*stage, pick func(*stage) counter.Set) counter.Set {
	sum := counter.Set{}
	for _, st := range stages {
		switch {
		case st.plan.Auxiliary:
		case st.plan.Exports != "" && st.last(): // Its tasks only copy lines that have been counted already.
			counters := pick(st)
			for _, key := range outputCounters {
				sum[key] += counters[key]
			}
		case st.plan.Exports != "":
		case st.last():
			sum.Add(pick(st))
		default:
			sum.Add(without(pick(st), outputCounters))
		}
	}
	maps.DeleteFunc(sum, func(key string, _ int64) bool { return strings.HasPrefix(key, counter.DependsOn) })
	return sum
}

func (j *job) totals() counter.Set {
	return sumCounters(j.stages, func(st *stage) counter.Set { return st.counters.total() })
}

func (j *job) latestCounters() counter.Set { return sumCounters(j.stages, (*stage).latestCounters) }

// checkCounters enforces the limits on counters after a winning attempt has added to some of them.
func (j *job) checkCounters(added iter.Seq[string], hasNewNames bool) *fault.Error {
	var overflowed []string
	for key := range added {
		if _, _, isUsers := counter.SplitUserKey(key); isUsers && j.overflows(key) {
			overflowed = append(overflowed, key)
		}
	}
	if overflowed != nil {
		return counter.Overflow(slices.Min(overflowed))
	}
	if !hasNewNames {
		return nil
	}
	var names counter.Names
	for _, key := range slices.Sorted(maps.Keys(j.totals())) {
		if failure := names.Add(key); failure != nil {
			return failure
		}
	}
	return nil
}

// overflows reports whether a counter's sum over tasks, rounds and stages has wrapped around.
func (j *job) overflows(key string) bool {
	var total int64
	for _, st := range j.stages {
		if st.plan.Auxiliary {
			continue
		}
		ofStage := st.counters.earlier[key]
		if round := st.counters.round.sums[key]; round != nil {
			if round.overflowed || counter.Overflows(ofStage, round.total) {
				return true
			}
			ofStage += round.total
		}
		if counter.Overflows(total, ofStage) {
			return true
		}
		total += ofStage
	}
	return false
}
