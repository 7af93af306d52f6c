package scheduler

import (
	"fmt"
	"testing"

	"sluice/internal/counter"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

func TestAnOriginThatLacksADependencySetIsUnknown(t *testing.T) {
	for _, c := range []struct {
		sets, summaries int
		known           bool
	}{{maxReads, maxReads, true}, {maxReads + 1, maxReads + 1, false}, {2, 1, false}} {
		j := must(New(Config{}).addJob(protocol.Submission{}, &plan.Job{Stages: make([]plan.Stage, 2)}))
		for i := range c.sets {
			st, id := j.stages[i%2], fmt.Sprint(i)
			st.counters.round.add(counter.Set{counter.DependsOn + id: 1})
			if i < c.summaries {
				j.provenance.add(st, &protocol.TaskResult{Reads: map[string]string{id: "summary"}})
			}
		}
		if unknown := j.origin().Unknown; (unknown == "") != c.known {
			t.Errorf("%+v: the origin's Unknown is %q", c, unknown)
		}
	}
}
