package scheduler

import (
	"fmt"
	"slices"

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
		if lines := valueOf(t.winner.counters, counter.ReduceInputLines); lines > most {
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

// maxWarnings bounds the warnings in a job's status.
const maxWarnings = 20

// warnings holds the first maxWarnings distinct warnings, and counts the rest.
type warnings struct {
	kept    []string
	dropped int
}

func (w *warnings) add(texts ...string) {
	for _, text := range texts {
		switch {
		case slices.Contains(w.kept, text):
		case len(w.kept) < maxWarnings:
			w.kept = append(w.kept, text)
		default:
			w.dropped++
		}
	}
}

// addAlways adds a warning even if the limit has been reached.
func (w *warnings) addAlways(text string) { w.kept = append(w.kept, text) }

func (w *warnings) list() []string {
	list := slices.Clone(w.kept)
	if w.dropped > 0 {
		list = append(list, fmt.Sprintf("and %d more", w.dropped))
	}
	return list
}
