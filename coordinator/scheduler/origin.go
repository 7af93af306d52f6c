package scheduler

import (
	"maps"
	"slices"

	"sluice/internal/counter"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// maxReads limits how many dependency sets a job keeps a summary of, and so the size of its manifest. A dependency set
// lists the files that a command read.
const maxReads = 64

// provenance is what a job's winning attempts have reported about their input and code. Snapshots store it.
type provenance struct {
	Inputs map[string]plan.InputVersion `json:"inputs,omitempty"`
	// Reads holds the summary of each dependency set, by ID.
	Reads map[string]string `json:"reads,omitempty"`
	// UpToDate is set once the first listing has found that the existing output needs no update.
	UpToDate bool `json:"up_to_date,omitempty"`
}

func (p *provenance) add(st *stage, result *protocol.TaskResult) {
	if p.Inputs == nil {
		p.Inputs = map[string]plan.InputVersion{}
	}
	if p.Reads == nil {
		p.Reads = map[string]string{}
	}
	if result.Inputs != (plan.InputVersion{}) && !st.plan.Auxiliary {
		p.Inputs[st.plan.Name] = result.Inputs
	}
	for _, id := range slices.Sorted(maps.Keys(result.Reads)) {
		if len(p.Reads) < maxReads {
			p.Reads[id] = result.Reads[id]
		}
	}
	p.UpToDate = p.UpToDate || result.UpToDate
}

// origin returns what the manifest records about the job's input and code, or nil if its commands were not observed.
func (j *job) origin() *plan.Origin {
	if j.plan.Unobserved {
		return nil
	}
	origin := &plan.Origin{Settings: j.plan.SettingsHash(), Inputs: j.provenance.Inputs}
	totals, reads := counter.Set{}, j.provenance.Reads
	for _, st := range j.stages { // Add up the stages' counters again, because j.totals omits the hidden ones that list dependency sets.
		if !st.plan.Auxiliary {
			totals.Add(st.counters.total())
		}
	}
	if totals[counter.Untraced] > 0 || slices.ContainsFunc(totals.DependencySets(), func(id string) bool { return reads[id] == "" }) {
		origin.Unknown = "not everything that its commands read could be recorded"
	} else {
		origin.Reads = slices.Sorted(maps.Values(reads))
	}
	return origin
}

// awaitsUpdateCheck reports whether a stage must wait for the job's first listing. With if_exists = "update", that
// listing decides whether anything has to run.
func (st *stage) awaitsUpdateCheck() bool {
	first := st.job.stages[0]
	return st != first && st.job.plan.Output.IfExists == plan.Update && first.round == 1 && first.state <= listingInput
}
