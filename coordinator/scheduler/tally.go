package scheduler

import (
	"fmt"
	"slices"

	"sluice/internal/counter"
)

// A tally sums the counters of a stage's winners, and can take a winner's out again. Each name is
// held once, however many tasks report it.
type tally struct {
	sums map[string]*sum
	// users is the number of counters that commands reported.
	users int
}

type sum struct {
	key       string
	total     int64
	reporters int
	// overflowed says that total has wrapped around.
	overflowed bool
}

// tallied is one winner's part in a sum.
type tallied struct {
	sum *sum
	n   int64
}

func (t *tally) add(counters counter.Set) []tallied {
	if t.sums == nil {
		t.sums = map[string]*sum{}
	}
	parts := make([]tallied, 0, len(counters))
	for key, n := range counters {
		s := t.sums[key]
		if s == nil {
			s = &sum{key: key}
			t.sums[key] = s
			t.countUser(key, 1)
		}
		s.overflowed = s.overflowed || counter.Overflows(s.total, n)
		s.total += n
		s.reporters++
		parts = append(parts, tallied{s, n})
	}
	return parts
}

func (t *tally) remove(parts []tallied) {
	for _, part := range parts {
		part.sum.total -= part.n
		if part.sum.reporters--; part.sum.reporters == 0 {
			delete(t.sums, part.sum.key)
			t.countUser(part.sum.key, -1)
		}
	}
}

// untally gives back the counters that add was given.
func untally(parts []tallied) counter.Set {
	counters := make(counter.Set, len(parts))
	for _, part := range parts {
		counters[part.sum.key] = part.n
	}
	return counters
}

func (t *tally) countUser(key string, change int) {
	if _, _, user := counter.SplitUserKey(key); user {
		t.users += change
	}
}

func (t *tally) totals() counter.Set {
	totals := make(counter.Set, len(t.sums))
	for key, s := range t.sums {
		totals[key] = s.total
	}
	return totals
}

// maxWarnings is as many as anyone reads.
const maxWarnings = 20

// warnings holds a job's first few different warnings, and counts the rest.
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

// insist adds a warning that must not be crowded out.
func (w *warnings) insist(text string) { w.kept = append(w.kept, text) }

func (w *warnings) list() []string {
	list := slices.Clone(w.kept)
	if w.dropped > 0 {
		list = append(list, fmt.Sprintf("and %d more", w.dropped))
	}
	return list
}
