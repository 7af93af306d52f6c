package scheduler

import (
	"slices"

	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// A stageState is where a stage is in a round. Within one it only moves down this list.
type stageState int

const (
	waiting      stageState = iota // For the stages that it reads.
	listingInput                   // Its input is being listed and split.
	executing                      // Its maps and reduces run.
	storing                        // Every part has a winner, and the list of them is being stored.
	finished                       // Its result can be read.
)

type stage struct {
	job   *job
	index int
	plan  *plan.Stage
	// reads are the stages whose results it takes, and readers those that take its own.
	reads, readers []*stage
	loop           *loop
	round          int
	state          stageState

	// Until a round has been listed, listing, maps and reduces are those of the round before.
	listing             protocol.ListingResult
	list, maps, reduces *group
	// log lists map outputs as they are won and withdrawn. Entries are only ever appended.
	log []protocol.MapOutput
	// cleanFrom is the least length of the log at which a reduce may have been assigned: one from
	// before may have taken output that a rerun did not match.
	cleanFrom int
	// missing holds the maps whose output was withdrawn, until some reducer needs it.
	missing     []*task
	brokenLinks []*brokenLink

	// parts are what it made, until they are discarded. The blob that result names lists them.
	parts  []plan.Part
	result string
	// folders are those that this round's winners have written to, if lines choose their folder.
	folders map[string]struct{}

	counters      stageCounters
	retries       int
	message, skew string
	// warnings are those of its tasks, if its result is to be cached.
	warnings warnings
}

// A group is a stage's tasks of one kind, in one round.
type group struct {
	kind  protocol.TaskKind
	round int
	tasks []*task
	queue queue
	// done counts the tasks whose result stands, and running holds the wanted attempts.
	done    int
	running map[*attempt]struct{}
	// weight is the sum of the tasks' weights, and doneWeight that of those that are done.
	weight, doneWeight int64

	timing     taskTiming
	stragglers []*attempt
}

func newStage(j *job, index int) (*stage, error) {
	st := &stage{job: j, index: index, plan: &j.plan.Stages[index], round: 1, list: &group{}, maps: &group{}, reduces: &group{}}
	for _, name := range st.plan.Reads() {
		at := j.stageIndex(name)
		if at < 0 {
			return nil, fault.New(fault.Refused, "step %q reads %q, which is not an earlier step", st.plan.Name, name)
		}
		earlier := j.stages[at]
		st.reads, earlier.readers = append(st.reads, earlier), append(earlier.readers, st)
	}
	return st, nil
}

func (j *job) stageIndex(name string) int {
	return slices.IndexFunc(j.stages, func(st *stage) bool { return st.plan.Name == name })
}

func (st *stage) id() protocol.StageID {
	return protocol.StageID{Job: st.job.id, Stage: st.index, Round: st.round}
}

func (st *stage) groups() [3]*group { return [...]*group{st.list, st.maps, st.reduces} }

// openGroups are those of an active stage whose tasks may run.
func (st *stage) openGroups() []*group {
	if st.state == listingInput {
		return []*group{st.list}
	}
	return []*group{st.maps, st.reduces}
}

func (st *stage) tasks(yield func(*task) bool) {
	for _, g := range st.groups() {
		for _, t := range g.tasks {
			if !yield(t) {
				return
			}
		}
	}
}

// active reports whether the stage's tasks may run.
func (st *stage) active() bool {
	return st.job.state == running && (st.state == listingInput || st.state == executing)
}

// complete reports whether the stage has finished its last round.
func (st *stage) complete() bool { return st.state == finished && (st.loop == nil || st.loop.over) }

func (st *stage) last() bool { return st.index == len(st.job.stages)-1 }

func (st *stage) shuffles() bool { return len(st.reduces.tasks) > 0 }

func (st *stage) mapsDone() bool { return st.maps.done == len(st.maps.tasks) }

// ready reports whether all that the stage reads is there. The last stage of a loop also waits for
// the others, so that a round ends when it does.
func (st *stage) ready() bool {
	for _, earlier := range st.reads {
		if !earlier.complete() && (earlier.state != finished || earlier.loop != st.loop) {
			return false
		}
	}
	return !st.endsLoop() || !slices.ContainsFunc(st.loop.stages, func(other *stage) bool { return other != st && other.state != finished })
}

func (st *stage) open() {
	st.state, st.counters.given = listingInput, st.job.latestCounters()
	st.list = st.newGroup(protocol.List, st.round, make([]int64, 1))
	st.list.queueAll()
}

func (st *stage) newGroup(kind protocol.TaskKind, round int, sizes []int64) *group {
	g := &group{kind: kind, round: round, running: map[*attempt]struct{}{}, tasks: make([]*task, len(sizes))}
	for index, size := range sizes {
		g.tasks[index] = &task{stage: st, group: g, index: index, weight: max(size, 1)}
		g.weight += max(size, 1)
	}
	st.job.sched.tasksReady = true
	return g
}

// createTasks makes the maps and reduces of a round, and queues none.
func (st *stage) createTasks(listing protocol.ListingResult, round int) {
	st.listing, st.folders = listing, map[string]struct{}{}
	st.maps = st.newGroup(protocol.Map, round, listing.Sizes)
	st.reduces = st.newGroup(protocol.Reduce, round, make([]int64, listing.Reducers))
	st.maps.queue.locality = newLocality(listing)
	for _, index := range listing.LoopInvariant {
		st.maps.tasks[index].loopInvariant = st.loop != nil && st.shuffles()
	}
	st.counters.round = counterSums{}
	st.counters.round.add(listingCounters(listing))
}

func (st *stage) listed(listing protocol.ListingResult, unavailable []int) {
	listing = st.withoutRoundDependent(listing)
	kept := st.takeCarried(listing.PreviousIndex)
	st.counters.closeRound(st.endsLoop() && st.loop.KeepAll)
	st.state = executing
	st.createTasks(listing, st.round)
	if !st.plan.Auxiliary {
		st.job.leftOut.Add(listing.LeftOut.Lines...)
		st.job.leftOut.More += listing.LeftOut.More
	}
	st.reuse(kept, unavailable)
	st.maps.queueAll()
	st.reduces.queueAll()
}

// finishIfDone finishes the stage's round once its last group is done. Maps that are being run
// again by then are no longer needed.
func (st *stage) finishIfDone() {
	j, last := st.job, st.maps
	if st.shuffles() {
		last = st.reduces
	}
	if !st.active() || last.done < len(last.tasks) {
		return
	}
	st.stopAttempts()
	st.state, st.log, st.cleanFrom, st.missing, st.brokenLinks = storing, nil, 0, nil, nil
	st.counters.finishRound()
	st.noteSkew()
	st.gatherParts()
	if st.endsLoop() {
		st.loop.endRound()
	}
	switch {
	case j.state != running:
	case st.last() && (st.loop == nil || st.loop.over) && !st.cacheable():
		st.state = finished
		j.advance()
	default:
		st.askToStore()
	}
}

func (st *stage) stopAttempts() {
	for t := range st.tasks {
		t.stopAttempts()
	}
}

// visible is the stage by whose name users know this one.
func (st *stage) visible() *stage {
	if st.plan.Auxiliary && len(st.readers) > 0 {
		return st.readers[0].visible()
	}
	return st
}

// ofStep names the stage after one of its tasks, if the job has several.
func (st *stage) ofStep() string {
	if !slices.ContainsFunc(st.job.stages, func(other *stage) bool { return other.visible() != st.visible() }) {
		return ""
	}
	return " of step " + st.visible().plan.Name
}
