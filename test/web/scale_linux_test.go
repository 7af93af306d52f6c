//go:build browser

package web

import (
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/google/uuid"

	"sluice/internal/cluster/history"
	"sluice/internal/protocol"
	"sluice/test/testbed"
)

const manyAttempts = 100_000

// largePages lists each tab of a job, and an element that it draws once it has all of its data.
var largePages = []struct{ name, path, drawn string }{
	{"overview", "/", ".partitions td"},
	{"attempts", "/attempts", ".rows td"},
	{"slowest", "/attempts?sort=slowest", ".rows td"},
	{"search", "/attempts?q=map-777", ".rows td"},
}

// showLargeJob signs a browser in to the pages of a job with manyAttempts on 20 executors, of which one failed. It returns the
// job's URL.
func showLargeJob(t testing.TB) (*browser, string) {
	const reduces, executors, slots = 10_000, 20, 160
	c, submitted := testbed.New(t), time.Now().Add(-time.Hour)
	attempts := make([]protocol.Attempt, manyAttempts)
	for i := range attempts {
		start := submitted.Add(time.Duration(i/slots) * time.Second)
		attempts[i] = protocol.Attempt{
			Step: "count", Round: 1, Kind: protocol.Map, Index: i, Number: 1, Executor: fmt.Sprint("node-", i%executors),
			State: protocol.AttemptSucceeded, Assigned: start, Started: start, Ended: start.Add(time.Second),
		}
		if a, index := &attempts[i], i-(manyAttempts-reduces); index >= 0 {
			a.Kind, a.Index, a.Lines, a.HotKey = protocol.Reduce, index, 10, protocol.KeyCount{Key: fmt.Sprint("key-", index), Records: 2}
		}
	}
	attempts[54_321].State = protocol.AttemptFailed
	job := protocol.Job{Submitted: submitted, Status: protocol.FullStatus{
		ID: uuid.NewString(), Name: "large", State: protocol.Killed, Elapsed: attempts[manyAttempts-1].Ended.Sub(submitted),
		Steps: []protocol.StepStatus{{Name: "count", State: protocol.Killed, Reduce: protocol.PhaseStatus{Done: reduces, Total: reduces}}},
	}}
	if err := history.InFolder(c.Path("home", ".local", "state", "sluice", "history")).Finish(t.Context(), job, attempts, nil); err != nil {
		t.Fatal(err)
	}
	link, base := signInLink(c, c.Client("ui").Start())
	b := newBrowser(t, c)
	b.open(link)
	b.see("td", "large")
	return b, base + "/jobs/" + job.Status.ID
}

func TestThePagesStaySmallAndShowOneFailureAmong100000Attempts(t *testing.T) {
	t.Parallel()
	b, job := showLargeJob(t)
	for _, page := range largePages {
		b.open(job + page.path)
		b.see(page.drawn, "")
		size, err := chromedp.Run(b.ctx, chromedp.Evaluate[struct{ Elements, LargestAnswer int }](`({
			elements: document.querySelectorAll("*").length,
			largestAnswer: Math.max(...performance.getEntriesByType("resource").map((entry) => entry.decodedBodySize)),
		})`))
		if err != nil || size.Elements > 2000 || size.LargestAnswer > 200<<10 || size.LargestAnswer == 0 {
			t.Errorf("the %s page has %+v: %v", page.name, size, err)
		}
	}
	b.open(job)
	b.do(chromedp.MouseClickXY(b.pointAt("failed")))
	b.see("h2", "map-54321, attempt 1")
}

// BenchmarkPages times each page from navigation until it is drawn, once the server has read the job's attempts.
func BenchmarkPages(bench *testing.B) {
	b, job := showLargeJob(bench)
	b.open(job)
	b.see(largePages[0].drawn, "")
	for _, page := range largePages {
		bench.Run(page.name, func(bench *testing.B) {
			tab := browser{bench, b.cluster, b.ctx}
			for bench.Loop() {
				tab.open(job + page.path)
				tab.do(chromedp.WaitVisible(chromedp.CSS(page.drawn)))
			}
		})
	}
}
