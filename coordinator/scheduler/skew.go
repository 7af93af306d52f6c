package scheduler

import (
	"fmt"
	"slices"

	"sluice/internal/counter"
	"sluice/internal/protocol"
)

// minSkewLines is the smallest reduce input for which skew is worth a warning.
const minSkewLines = 10_000

// partitionSize measures a reduce's input, by its winner or else by the latest attempt that reported it.
func (t *task) partitionSize() (size protocol.PartitionSize, known bool) {
	if t.winner != nil {
		return protocol.PartitionSize{Lines: valueOf(t.winner.counters, counter.ReduceInputLines), HotKey: t.winner.hotKey}, true
	}
	for _, attempts := range [...][]*attempt{t.running, t.past} {
		for _, a := range slices.Backward(attempts) {
			if a.partition != nil {
				return *a.partition, true
			}
		}
	}
	return size, false
}

// reduceLines returns how many lines the round's reducers get, or 0 if that is not known yet.
func (st *stage) reduceLines() int64 {
	round := &st.counters.round
	switch {
	case !st.shuffles():
		return 0
	case st.reduces.done == len(st.reduces.tasks):
		return round.total(counter.ReduceInputLines)
	case !st.mapsDone():
		return 0
	}
	// Each pass of a combiner replaces the lines that it reads by those that it prints.
	return round.total(counter.MapOutputLines) - round.total(counter.CombineInputLines) + round.total(counter.CombineOutputLines)
}

// skewWarning returns a warning if one reducer of the round gets three times its fair share of the lines, or its share plus
// a quarter of all lines.
func (st *stage) skewWarning() string {
	total := st.reduceLines()
	if len(st.reduces.tasks) < 2 || total < minSkewLines || st.plan.Auxiliary {
		return ""
	}
	var busiest int
	var most protocol.PartitionSize
	for _, t := range st.reduces.tasks {
		if size, known := t.partitionSize(); known && size.Lines > most.Lines {
			busiest, most = t.index, size
		}
	}
	percent := func(lines int64) float64 { return min(100, 100*float64(lines)/float64(total)) }
	fair := 100 / float64(len(st.reduces.tasks))
	if percent(most.Lines) < min(3*fair, fair+25) {
		return ""
	}
	name, key, about := protocol.TaskName(protocol.Reduce, busiest), most.HotKey, ""
	if most.Estimated {
		about = "about "
	}
	if 2*key.Records >= most.Lines {
		return fmt.Sprintf("the key %q has %s%.0f%% of the lines that reach the reducers%s, and all go to %s: more reducers will not help, but a combiner or a finer key may",
			key.Key, about, percent(key.Records), st.ofStep(), name)
	}
	warning := fmt.Sprintf("%s%s gets %s%.0f%% of the lines that reach the %d reducers", name, st.ofStep(), about, percent(most.Lines), len(st.reduces.tasks))
	if key.Records > 0 {
		warning += fmt.Sprintf("; its heaviest key, %q, has %s%.1f%%", key.Key, about, percent(key.Records))
	}
	return warning
}
