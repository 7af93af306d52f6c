package web

import (
	"encoding/json"
	"fmt"
	"maps"
	"testing"
	"time"

	"sluice/internal/protocol"
)

const tasks, reduces, executors, slots, heavy = 100_000, 10_000, 20, 8, 4321

// largeSite shows a job with one failure, one retry, one straggler and one heavy key among its tasks.
func largeSite(t testing.TB) *Site {
	attempts := make([]protocol.Attempt, tasks)
	for i := range attempts {
		start := submitted.Add(time.Duration(i/(executors*slots)) * time.Second)
		attempts[i] = protocol.Attempt{
			Step: "count", Round: 1, Kind: protocol.Map, Index: i, Number: 1, Executor: fmt.Sprint("node-", i%executors),
			State: protocol.AttemptSucceeded, Assigned: start, Started: start, Ended: start.Add(time.Second),
		}
		if a := &attempts[i]; i >= tasks-reduces {
			a.Kind, a.Index, a.Lines, a.HotKey = protocol.Reduce, i-(tasks-reduces), 10, protocol.KeyCount{Key: "light", Records: 2}
		}
	}
	attempts[500].State = protocol.AttemptFailed
	attempts[600].Number = 2
	attempts[700].Ended = attempts[700].Started.Add(time.Minute)
	skewed := &attempts[tasks-reduces+heavy]
	skewed.Lines, skewed.HotKey = 900, protocol.KeyCount{Key: "heavy", Records: 800}
	return newSite(t, protocol.FullStatus{
		State: protocol.Succeeded, Elapsed: attempts[tasks-1].Ended.Sub(submitted),
		Steps: []protocol.StepStatus{{Name: "count", Reduce: protocol.PhaseStatus{Done: reduces, Total: reduces}}},
	}, attempts)
}

// BenchmarkPages times the requests that each page repeats, once the job's attempts have been read.
func BenchmarkPages(b *testing.B) {
	site := largeSite(b)
	for _, path := range []string{"/steps", "/timeline", "/attempts?limit=50", "/attempts?limit=50&sort=slowest", "/attempts?limit=50&q=MAP-777", "/logs?limit=50"} {
		b.Run(path[1:], func(b *testing.B) {
			size := get(b, site, path, new(json.RawMessage))
			for b.Loop() {
				ask(site, "GET /api/v1/jobs/"+jobID+path, withToken)
			}
			b.ReportMetric(float64(size), "answer-bytes")
		})
	}
	b.Run("first", func(b *testing.B) {
		for b.Loop() {
			site.SetCatalog(site.catalog.Load().Catalog)
			ask(site, "GET /api/v1/jobs/"+jobID+"/steps", withToken)
		}
	})
}

func TestAnswersStaySmallAndHideNoFailureAt100000Tasks(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	site := largeSite(t)
	var whole, zoomed timeline
	var steps []stepDetail
	var slowest []listedAttempt
	size := get(t, site, "/timeline", &whole) + get(t, site, "/steps", &steps) + get(t, site, "/attempts?sort=slowest&limit=50", &slowest)
	if size > 200<<10 {
		t.Errorf("a job's pages take %d bytes", size)
	}
	counts := map[string]int{}
	for _, lane := range whole.Lanes {
		for _, b := range lane.Bars {
			counts[b.Class] += b.Count
		}
	}
	if want := map[string]int{"map": tasks - reduces - 3, "reduce": reduces, "failed": 1, "retry": 1, "slow": 1}; !maps.Equal(counts, want) {
		t.Errorf("the bars stand for %v, want %v", counts, want)
	}
	get(t, site, "/timeline?from=100.5&to=101.5", &zoomed)
	shown := 0
	for _, b := range zoomed.Lanes[0].Bars {
		shown += b.Count
	}
	if shown != 2*slots {
		t.Errorf("a second across two waves shows %d attempts of an executor with %d slots", shown, slots)
	}
	p := steps[0].Partitions
	if p.Heaviest[0].Heaviest.Key != "heavy" || p.Bars[heavy/p.PerBar].Index != heavy || p.MedianLines != 10 || steps[0].Sort.Done != reduces {
		t.Errorf("the step is %+v", steps[0])
	}
	if len(slowest) != 50 || slowest[0].Task != "map-00700" {
		t.Errorf("of %d attempts, the slowest is %+v", len(slowest), slowest[0])
	}
}
