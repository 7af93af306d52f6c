package scheduler

import (
	"cmp"
	"slices"
	"time"

	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// A stageState is a phase of a stage's round. Within a round it only moves down this list. Snapshots store the numbers.
type stageState int

const (
	waiting      stageState = iota // The stages that it reads have not finished.
	listingInput                   // Its input is being listed and split.
	executing                      // Its maps and reduces run.
	storing                        // The list of its output files is being stored.
	finished                       // Its result can be read.
)

type stage struct {
	job   *job
	index int
	plan  *plan.Stage
	// reads are the stages whose results it reads, and readers are those that read its result.
	reads, readers []*stage
	loop           *loop
	round          int
	state          stageState

	listNeed, mapNeed, reduceNeed need
	account
	// live counts its attempts that may still be running, and lastAssigned is the serial number of the latest.
	live, lastAssigned int
	// claims counts its holds that come from preemption, and holds its others. Scheduler.tally computes both.
	claims, holds int
	// deniedSince is since when it has been due room that other jobs hold, and searched when it last looked for victims.
	deniedSince, searched time.Time
	// preempted counts its attempts that gave way.
	preempted int

	// Until a round's listing finishes, listing, maps and reduces still belong to the previous round.
	listing             protocol.ListingResult
	list, maps, reduces *group
	// log is the map log: the list of finished maps, from which reducers learn what to fetch. See publish.
	log []protocol.MapOutput
	// cleanFrom is a position in the map log. A reduce that was assigned before it may have copied outdated map
	// output, so it must run again.
	cleanFrom int
	// missing holds the maps whose output was declared lost (see withdraw), and that have not been queued to run again
	// yet.
	missing     []*task
	brokenLinks []*brokenLink

	// parts are the stage's output files, until they are discarded. result names the blob that lists them.
	parts  []plan.Part
	result string
	// folders holds the output folders written in this round, under output_by_first_field.
	folders map[string]struct{}
	// fileOwners maps the path of each file that this round wrote to $SLUICE_OUTPUT_DIR to the task that wrote it.
	// taskFiles holds those files while the stage's result is being stored.
	fileOwners map[string]*task
	taskFiles  []plan.Part

	counters stageCounters
	// retries counts the attempts of all rounds that failed or were lost, and lost the lost ones.
	retries, lost int
	message, skew string
	// pastRounds describes attempts of a loop's earlier rounds. See archive.
	pastRounds []protocol.Attempt
	// warnings holds its tasks' warnings, to be cached with its result.
	warnings warnings
}

// A group is a stage's tasks of one kind, in one round.
type group struct {
	stage *stage
	need  *need
	kind  protocol.TaskKind
	round int
	tasks []*task
	queue queue
	// done counts the tasks that have a valid result. running holds the attempts that have not ended or been
	// cancelled.
	done    int
	running map[*attempt]struct{}
	// reserved adds up the reservations of the running attempts.
	reserved protocol.Resources
	// passedOverBy is a stage that took the group's turn because its task did not fit, until the group gets a hold.
	passedOverBy *stage
	// weight sums the tasks' shares of the group's progress, and doneWeight the shares of the finished tasks.
	weight, doneWeight int64

	timing     taskTiming
	stragglers []*attempt
}

func newStage(j *job, index int) (*stage, error) {
	st := &stage{job: j, index: index, plan: &j.plan.Stages[index], round: 1, list: &group{}, maps: &group{}, reduces: &group{}}
	needOf := func(needs plan.Needs) need {
		return need{Needs: needs, labels: st.plan.Resources.Labels, sched: j.sched}
	}
	st.listNeed, st.mapNeed, st.reduceNeed = needOf(plan.Needs{}), needOf(j.plan.MapNeeds(st.plan)), needOf(j.plan.ReduceNeeds(st.plan))
	for _, name := range st.plan.Reads() {
		at := j.plan.StageNamed(name)
		if at < 0 || at >= index {
			return nil, fault.New(fault.Refused, "step %q reads %q, which is not an earlier step", st.plan.Name, name)
		}
		earlier := j.stages[at]
		st.reads, earlier.readers = append(st.reads, earlier), append(earlier.readers, st)
	}
	return st, nil
}

func (st *stage) id() protocol.StageID {
	return protocol.StageID{Job: st.job.id, Stage: st.index, Round: st.round}
}

func (st *stage) groups() [3]*group { return [...]*group{st.list, st.maps, st.reduces} }

// openGroups returns the groups of an active stage whose tasks may run.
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
func (st *stage) complete() bool { return st.state == finished && (st.loop == nil || st.loop.Over) }

func (st *stage) last() bool { return st.index == len(st.job.stages)-1 }

func (st *stage) shuffles() bool { return len(st.reduces.tasks) > 0 }

func (st *stage) mapsDone() bool { return st.maps.done == len(st.maps.tasks) }

// ready reports whether all of the stage's inputs exist. A loop's last stage also waits for the loop's other stages, so that
// its end is the round's end.
func (st *stage) ready() bool { return !st.awaitsUpdateCheck() && len(st.awaited()) == 0 }

// awaited returns the stages that must finish before this one is ready.
func (st *stage) awaited() (stages []*stage) {
	for _, earlier := range st.reads {
		if !earlier.complete() && (earlier.state != finished || earlier.loop != st.loop) {
			stages = append(stages, earlier)
		}
	}
	if len(stages) > 0 || !st.endsLoop() {
		return stages
	}
	return slices.DeleteFunc(slices.Clone(st.loop.stages), func(other *stage) bool { return other == st || other.state == finished })
}

func (st *stage) open() {
	st.state, st.counters.given = listingInput, st.job.latestCounters()
	st.archive(nil, st.list)
	st.list = st.newGroup(protocol.List, st.round, make([]int64, 1))
	st.list.queueAll()
}

func (st *stage) newGroup(kind protocol.TaskKind, round int, sizes []int64) *group {
	needs := map[protocol.TaskKind]*need{protocol.List: &st.listNeed, protocol.Map: &st.mapNeed, protocol.Reduce: &st.reduceNeed}
	g := &group{stage: st, need: needs[kind], kind: kind, round: round, running: map[*attempt]struct{}{}, tasks: make([]*task, len(sizes))}
	for index, size := range sizes {
		g.tasks[index] = &task{stage: st, group: g, index: index, weight: max(size, 1)}
		g.weight += max(size, 1)
	}
	st.job.sched.tasksReady = true
	return g
}

// createTasks creates a round's maps and reduces, without queueing them.
func (st *stage) createTasks(listing protocol.ListingResult, round int) {
	st.listing, st.folders, st.fileOwners = listing, map[string]struct{}{}, map[string]*task{}
	st.maps = st.newGroup(protocol.Map, round, listing.Sizes)
	st.reduces = st.newGroup(protocol.Reduce, round, make([]int64, listing.Reducers))
	st.maps.queue.locality = newLocality(listing, &st.mapNeed)
	for _, index := range listing.LoopInvariant {
		st.maps.tasks[index].loopInvariant = st.loop != nil && st.shuffles()
	}
	st.counters.round = counterSums{}
	st.counters.round.add(listingCounters(listing))
}

func (st *stage) listed(listing protocol.ListingResult, unavailable []int) {
	listing = st.withoutRoundDependent(listing)
	kept := st.takeCarried(listing.PreviousIndex)
	st.archive(kept, st.maps, st.reduces)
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

// finishIfDone ends the stage's round once all its reduces are done, or all its maps if it has no shuffle. Any maps still
// being rerun are stopped.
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
	st.skew = cmp.Or(st.skewWarning(), st.skew)
	st.gatherParts()
	if st.endsLoop() {
		st.loop.endRound()
	}
	switch {
	case j.state != running:
	case st.last() && (st.loop == nil || st.loop.Over) && !st.cacheable():
		st.state, st.taskFiles = finished, nil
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

// visible returns the stage that users see in place of this one: the stage itself, or for a sampling stage the one
// that reads it.
func (st *stage) visible() *stage {
	if st.plan.Auxiliary && len(st.readers) > 0 {
		return st.readers[0].visible()
	}
	return st
}

// ofStep returns " of step NAME" for use in messages, or "" if the job has only one step.
func (st *stage) ofStep() string {
	if !slices.ContainsFunc(st.job.stages, func(other *stage) bool { return other.visible() != st.visible() }) {
		return ""
	}
	return " of step " + st.visible().plan.Name
}
