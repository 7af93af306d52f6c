package reuse

import (
	"context"
	"encoding/json"
	"sync"
	"sync/atomic"

	"sluice/executor/depend"
	inputs "sluice/internal/data/input/listing"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// This file serves if_exists = "update". Every run reports what it reads, and the coordinator writes that into the
// manifest as a plan.Origin. Under update, the job's first listing compares that Origin with the present.

// summaryCopies is how many attempts on one machine report each summary. The coordinator ignores losing attempts, so a
// single copy could be lost. If all are, the next run just finds the output out of date.
const summaryCopies = 4

// A summary is the depend.Summary of a dependency set that this job has used.
type summary struct {
	text func() string
	sent atomic.Int32
}

func (j *Job) rememberSet(id string, set depend.Set) {
	j.summaries.LoadOrStore(id, &summary{text: sync.OnceValue(func() string { return depend.Summarize(set) })})
}

// attachSummaries adds to a result the summaries of the dependency sets that its counters list.
func (j *Job) attachSummaries(result *protocol.TaskResult) {
	for _, id := range result.Counters.DependencySets() {
		if known, ok := j.summaries.Load(id); ok && known.(*summary).sent.Add(1) <= summaryCopies {
			if result.Reads == nil {
				result.Reads = map[string]string{}
			}
			result.Reads[id] = known.(*summary).text()
		}
	}
}

// checkOutput is listing.CheckOutput, on the machine that has the job's files.
func (a *Attempt) checkOutput(ctx context.Context) (upToDate bool, reason string, err error) {
	whyChanged := func(summary string) string { return a.whyReadsChanged(ctx, summary) }
	if a.Lister != nil {
		return a.Lister.CheckOutput(ctx, a.Job, whyChanged)
	}
	return inputs.CheckOutput(ctx, a.Plan, whyChanged)
}

// whyReadsChanged says which kind of dependency in a summary has changed, or returns "". Files outside the job count
// as unchanged if they match on any executor, since the commands could run there.
func (a *Attempt) whyReadsChanged(ctx context.Context, text string) string {
	reads := depend.ParseSummary(text)
	if reads.Unknown != "" {
		return reads.Unknown
	}
	if shipped, err := a.shipped(ctx); err != nil || !a.job.Checker.ShippedMatches(reads, shipped) {
		return "a shipped file that its commands read changed"
	}
	question, _ := json.Marshal(validation{Summary: text}) // It is plain data.
	if !a.job.Checker.HostMatches(reads) && !a.job.cache.ValidOnAnyPeer(ctx, question) {
		return "a file, program or variable that its commands use changed"
	}
	return ""
}

// isFirstListing reports whether if_exists is "update" and this is the first stage's listing, which the scheduler runs
// before any other task.
func (a *Attempt) isFirstListing() bool {
	return a.Plan.Output.IfExists == plan.Update && a.Stage == 0 && a.Round == 1
}
