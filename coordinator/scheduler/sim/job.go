package sim

import (
	"fmt"
	"maps"
	"strconv"

	"sluice/coordinator/scheduler"
	"sluice/internal/counter"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

const splitSize = 64 << 20

// A job holds all of a Job's simulated data: blobs, staged parts and map output.
type job struct {
	Job
	world *world
	// layouts and lists are blobs. A list holds the names of staged parts.
	layouts map[string]*layout
	lists   map[string][]string
	staged  map[string]part
	outputs map[string]*output
	logs    map[protocol.StageID][]logEntry

	running int
	result  JobResult
}

// A layout is what a stage's tasks read.
type layout struct {
	// sources holds a content hash for each source, and sides one for all the side inputs.
	sources []uint64
	sides   uint64
	// parts are the staged parts that the stage reads.
	parts []string
}

type part struct {
	content uint64
	// The field `made` names the stage and round that wrote the part. The field `taken` is a hash of the map output
	// that it was made from.
	made  protocol.StageID
	taken uint64
}

type output struct {
	node    *node
	content uint64
	gone    bool
}

type logEntry struct {
	protocol.MapOutput
	*output
}

func (w *world) addJob(spec Job) {
	w.jobs[spec.ID] = &job{
		Job: spec, world: w, layouts: map[string]*layout{}, lists: map[string][]string{},
		staged: map[string]part{}, outputs: map[string]*output{}, logs: map[protocol.StageID][]logEntry{},
	}
	submit := func(s *scheduler.Scheduler) {
		if err := s.Submit(w.clock(), protocol.Submission{ID: spec.ID, Plan: spec.ID}, spec.Plan); err != nil {
			w.failf("%w", err)
		}
	}
	w.after(spec.At, func() { w.retryRequest(submit) })
	if w.KillAt > 0 {
		w.after(w.KillAt, func() { w.retryRequest(func(s *scheduler.Scheduler) { s.Kill(w.clock(), spec.ID) }) })
	}
}

func mix(a, b uint64) uint64 {
	x := (a ^ 0x9e3779b97f4a7c15) * (2*b + 0xbf58476d1ce4e5b9)
	return x ^ x>>29 + b
}

func (j *job) size(stage, index int) int64 {
	if heavy := j.Stages[stage].Heavy; index == 0 && heavy > 0 {
		return int64(heavy * splitSize)
	}
	return splitSize
}

// missingInput returns a failure if the attempt reads a part that has been discarded, or else nil.
func (j *job) missingInput(a *attempt) *protocol.AttemptOutcome {
	for _, name := range j.layouts[a.Layout].parts {
		if _, there := j.staged[name]; !there {
			return &protocol.AttemptOutcome{Error: fault.New(fault.Final, "%s is gone", name)}
		}
	}
	return nil
}

func (j *job) runMap(a *attempt) *protocol.AttemptOutcome {
	if failed := j.missingInput(a); failed != nil {
		return failed
	}
	content := mix(j.layouts[a.Layout].sources[a.Index/j.Stages[a.Stage].Maps], uint64(a.Index))
	if j.Random {
		content += j.world.random.Uint64N(3)
	}
	result := protocol.TaskResult{Counters: counter.Set{
		counter.InputLines: 1, counter.InputBytes: splitSize, counter.MapOutputLines: 1, counter.SpillFiles: 1,
		counter.CombineInputLines: 1, counter.CombineOutputLines: 1, counter.UserKey("sim", "maps"): 1,
	}}
	if a.Reducers == 0 {
		return j.writePart(a, content, result)
	}
	o, st := &output{node: a.node, content: content}, a.node.stage(a.owner())
	j.outputs[a.ID], st.outputs = o, append(st.outputs, o)
	result.Digest = fmt.Sprintf("%032x", content)
	return &protocol.AttemptOutcome{Result: result}
}

func (j *job) runReduce(a *attempt) *protocol.AttemptOutcome {
	if failed := j.missingInput(a); failed != nil {
		return failed
	}
	return j.writePart(a, mix(a.taken, uint64(a.Index)), protocol.TaskResult{Counters: counter.Set{counter.ReduceInputLines: 1}})
}

// writePart stages a part whose content depends on everything that a command could read.
func (j *job) writePart(a *attempt, content uint64, result protocol.TaskResult) *protocol.AttemptOutcome {
	content = mix(mix(content, j.layouts[a.Layout].sides), uint64(a.Round))
	j.staged[a.ID] = part{content, a.StageID, a.taken}
	j.result.MostStaged = max(j.result.MostStaged, len(j.staged))
	result.Counters[counter.KeyOf(Moved)] = int64(max(j.Stages[a.Stage].SettlesAt-a.Round, 0))
	result.Counters[counter.OutputLines] = 1
	result.Parts = []plan.Part{{Name: fmt.Sprintf("part-%05d", a.Index), Staged: a.ID}}
	return &protocol.AttemptOutcome{Result: result}
}

func (j *job) logged(entry protocol.MapOutput) logEntry {
	o := j.outputs[entry.ID]
	if o == nil && entry.ID != "" {
		j.world.failf("the log lists %s, which made no output", entry.ID)
		o = &output{node: j.world.nodes[0]}
	}
	return logEntry{entry, o}
}

// contents returns the parts' content. It checks that they exist, and that a round's parts used the same map output.
func (j *job) contents(parts []plan.Part) map[string]uint64 {
	contents, taken := map[string]uint64{}, map[protocol.StageID]uint64{}
	for _, listed := range parts {
		p, there := j.staged[listed.Staged]
		if _, twice := contents[listed.Name]; twice || !there {
			j.world.failf("%s of job %s is missing or listed twice", listed.Name, j.ID)
		}
		if first, known := taken[p.made]; known && first != p.taken {
			j.world.failf("the reducers of %v took different output", p.made)
		}
		contents[listed.Name], taken[p.made] = p.content, p.taken
	}
	return contents
}

func (j *job) store(parts []plan.Part) (blob string) {
	j.contents(parts)
	blob = strconv.Itoa(len(j.lists))
	j.lists[blob] = nil
	for _, listed := range parts {
		j.lists[blob] = append(j.lists[blob], listed.Staged)
	}
	return blob
}

func (j *job) discard(parts []plan.Part) {
	for _, listed := range parts {
		delete(j.staged, listed.Staged)
	}
}

func (j *job) commit(parts []plan.Part) {
	contents := j.contents(parts)
	if j.result.Published != nil && !maps.Equal(contents, j.result.Published) {
		j.world.failf("job %s commits twice, with different parts", j.ID)
	}
	j.result.Published = contents
}

func (j *job) end(ended scheduler.Announce) {
	w, status := j.world, ended.Status
	j.checkPreemptions(ended.Attempts)
	if w.KeepRuns {
		j.result.Attempts = ended.Attempts
	}
	if (status.State == protocol.Succeeded) != (j.result.Published != nil) {
		w.failf("job %s has %s, and published %v", j.ID, status.State, j.result.Published)
	}
	if w.result.Jobs[j.ID] == nil {
		j.result.Status, j.result.Ended, w.result.Jobs[j.ID] = status, w.now, &j.result
	}
}
