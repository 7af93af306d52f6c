package scheduler

import (
	"fmt"

	"sluice/internal/counter"
	"sluice/internal/protocol"
)

// minSkewLines is the smallest reduce input for which skew is worth a warning.
const minSkewLines = 10_000

// noteSkew sets a warning if one reducer of a finished round got three times its fair share of the lines, or its share plus
// a quarter of all lines.
func (st *stage) noteSkew() {
	total := st.counters.latest[counter.ReduceInputLines]
	if len(st.reduces.tasks) < 2 || total < minSkewLines || st.plan.Auxiliary {
		return
	}
	var busiest *task
	var most int64
	for _, t := range st.reduces.tasks {
		if lines := countersOf(t.winner.counters)[counter.ReduceInputLines]; lines > most {
			busiest, most = t, lines
		}
	}
	share := func(lines int64) float64 { return float64(lines) / float64(total) }
	fair := 1 / float64(len(st.reduces.tasks))
	if share(most) < min(3*fair, fair+0.25) {
		return
	}
	name, key := protocol.TaskName(protocol.Reduce, busiest.index), busiest.winner.hotKey
	if 2*key.Records >= most {
		st.skew = fmt.Sprintf("the key %q has %.0f%% of the lines that reach the reducers%s, and all go to %s: more reducers will not help, but a combiner or a finer key may",
			key.Key, 100*share(key.Records), st.ofStep(), name)
		return
	}
	st.skew = fmt.Sprintf("%s%s gets %.0f%% of the lines that reach the %d reducers", name, st.ofStep(), 100*share(most), len(st.reduces.tasks))
	if key.Records > 0 {
		st.skew += fmt.Sprintf("; its heaviest key, %q, has %.1f%%", key.Key, 100*share(key.Records))
	}
}
