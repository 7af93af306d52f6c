package scheduler

import (
	"fmt"
	"slices"
)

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
