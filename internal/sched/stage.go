package sched

import (
	"cmp"
	"slices"

	"sluice/internal/counter"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/task"
	"sluice/internal/wire"
)

// A stageState is where a stage is in its life. It only moves down this list.
type stageState int

const (
	waiting  stageState = iota // For the stages that it reads.
	listing                    // Its input is being listed and split.
	working                    // Its maps and reduces run.
	finished                   // Every part has a winner.
)

type stage struct {
	job   *job
	index int
	plan  *plan.Stage
	needs []*stage
	state stageState

	list, maps, reduces group
	layout              string
	// log lists map outputs as they are won and withdrawn. Entries are only ever appended.
	log []task.MapOutput
	// missing holds the maps whose output was withdrawn, until some reducer needs it.
	missing []*work

	retries int
	message string
}

// A group is a stage's tasks of one kind.
type group struct {
	kind  task.Kind
	tasks []*work
	queue queue
	// done counts the tasks whose result stands, and running those with an attempt.
	done    int
	running map[*attempt]struct{}
	// weight is the sum of the tasks' weights, and doneWeight that of those that are done.
	weight, doneWeight int64
}

func newStage(j *job, index int) (*stage, error) {
	st := &stage{job: j, index: index, plan: &j.plan.Stages[index]}
	st.list.kind, st.maps.kind, st.reduces.kind = task.List, task.Map, task.Reduce
	inputs := st.mapInputs()
	for _, side := range st.plan.Sides {
		inputs = append(inputs, side.Inputs...)
	}
	for _, input := range inputs {
		if input.Stage == "" {
			continue
		}
		at := slices.IndexFunc(j.stages, func(earlier *stage) bool { return earlier.plan.Name == input.Stage })
		if at < 0 {
			return nil, fault.New(fault.Refused, "step %q reads %q, which is not an earlier step", st.plan.Name, input.Stage)
		}
		st.needs = append(st.needs, j.stages[at])
	}
	return st, nil
}

func (st *stage) mapInputs() []plan.Input {
	var inputs []plan.Input
	for _, source := range st.plan.Sources {
		inputs = append(inputs, source.Inputs...)
	}
	return inputs
}

func (st *stage) id() wire.StageID { return wire.StageID{Job: st.job.id, Stage: st.index} }

func (st *stage) groups() [3]*group { return [...]*group{&st.list, &st.maps, &st.reduces} }

func (st *stage) unfinished() bool { return st.state != finished }

// active reports whether the stage's tasks may run.
func (st *stage) active() bool {
	return st.job.state == running && (st.state == listing || st.state == working)
}

func (st *stage) open() {
	st.state = listing
	st.fill(&st.list, make([]int64, 1))
}

// fill gives a group a task for each size, and queues them largest first, so that the last to
// finish is a small one.
func (st *stage) fill(g *group, sizes []int64) {
	g.running = map[*attempt]struct{}{}
	for index, size := range sizes {
		w := &work{stage: st, group: g, index: index, weight: max(size, 1)}
		g.tasks = append(g.tasks, w)
		g.weight += w.weight
	}
	g.queue.fresh = slices.Clone(g.tasks)
	slices.SortStableFunc(g.queue.fresh, func(a, b *work) int { return cmp.Compare(b.weight, a.weight) })
	st.job.sched.newWork = true
}

func (st *stage) listed(found wire.Listing) {
	st.state, st.layout = working, found.Layout
	st.fill(&st.maps, found.Sizes)
	st.fill(&st.reduces, make([]int64, found.Reducers))

	counters := counter.Set{counter.MapTasks: int64(len(found.Sizes)), counter.ReduceTasks: int64(found.Reducers)}
	if !slices.ContainsFunc(st.mapInputs(), func(input plan.Input) bool { return input.Stage != "" }) {
		counters[counter.InputFiles] = int64(found.Files)
	}
	st.job.counters.add(counters)
}

// finishIfDone finishes the stage once its last group is done. Maps that are being run again by
// then are no longer needed.
func (st *stage) finishIfDone() {
	last := &st.maps
	if st.shuffles() {
		last = &st.reduces
	}
	if !st.active() || last.done < len(last.tasks) {
		return
	}
	st.state, st.log, st.missing = finished, nil, nil
	st.stopAttempts()
	st.job.stageCounters = st.job.counters.totals()
	st.job.advance()
}

func (st *stage) shuffles() bool { return len(st.reduces.tasks) > 0 }

func (st *stage) stopAttempts() {
	for _, g := range st.groups() {
		for _, w := range g.tasks {
			w.stopAttempt()
		}
	}
}

// parts lists the files of the stage's winners.
func (st *stage) parts() []plan.Part {
	var parts []plan.Part
	for _, w := range slices.Concat(st.maps.tasks, st.reduces.tasks) {
		if w.winner != nil {
			parts = append(parts, w.winner.parts...)
		}
	}
	return parts
}
