package scheduler

import (
	"encoding/json"
	"time"

	"sluice/internal/counter"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// Snapshot returns records that replace all those drained so far, and that must be stored atomically. Their size depends on
// the live jobs' state, not on how long they have run. Restore does not announce a job that ended before the snapshot, so
// run every pending Announce before storing one.
func (s *Scheduler) Snapshot(now time.Time) []JournalRecord {
	records := []JournalRecord{{Kind: Snapshotted, Time: now}}
	for _, e := range s.executors {
		records = append(records, JournalRecord{Kind: NodeChanged, Time: e.lastHeartbeat, Node: e.nodeRecord()})
	}
	for _, id := range s.ended[max(0, len(s.ended)-savedEnded):] {
		record := endRecord(s.endedByID[id])
		record.Time = now
		records = append(records, record)
	}
	for _, j := range s.jobs {
		saved, err := json.Marshal(j.save())
		if err != nil {
			panic(err) // savedJob holds only strings, integers and valid times.
		}
		records = append(records,
			JournalRecord{Kind: JobSubmitted, Job: j.id, Time: j.submitted, Plan: j.planName, Notify: j.notify},
			JournalRecord{Kind: JobSaved, Job: j.id, Time: now, Saved: saved})
		if j.notifying != nil {
			records = append(records, j.notifyingRecord())
		}
	}
	return records
}

// The saved types are a job's state in a snapshot. They are a stored format.
type (
	savedJob struct {
		State           jobState           `json:"state"`
		Staging         string             `json:"staging,omitempty"`
		Failure         *fault.Error       `json:"failure,omitempty"`
		Warnings        []string           `json:"warnings,omitempty"`
		DroppedWarnings int                `json:"dropped_warnings,omitempty"`
		CommandTime     time.Duration      `json:"command_time,omitempty"`
		InputWait       time.Duration      `json:"input_wait,omitempty"`
		Spent           protocol.TimeSpent `json:"spent,omitzero"`
		Extras          []plan.Part        `json:"skipped,omitempty"`
		TaskFiles       int                `json:"task_files,omitempty"`
		LeftOut         plan.LeftOut       `json:"left_out,omitzero"`
		Provenance      provenance         `json:"provenance"`
		Stages          []savedStage       `json:"stages"`
		Loops           []loopState        `json:"loops,omitempty"`
	}
	savedStage struct {
		State      stageState             `json:"state"`
		Round      int                    `json:"round"`
		Listing    protocol.ListingResult `json:"found,omitzero"`
		Groups     [3]savedGroup          `json:"groups"`
		Log        []protocol.MapOutput   `json:"log,omitempty"`
		CleanFrom  int                    `json:"clean_from,omitempty"`
		Parts      []plan.Part            `json:"parts,omitempty"`
		TaskFiles  []plan.Part            `json:"task_files,omitempty"`
		Result     string                 `json:"result,omitempty"`
		Earlier    counter.Set            `json:"earlier,omitempty"`
		Latest     counter.Set            `json:"latest,omitempty"`
		Given      counter.Set            `json:"given,omitempty"`
		Retries    int                    `json:"retries,omitempty"`
		Lost       int                    `json:"lost,omitempty"`
		Preempted  int                    `json:"preempted,omitempty"`
		PastRounds []protocol.Attempt     `json:"past_rounds,omitempty"`
		Skew       string                 `json:"skew,omitempty"`
		Warnings   []string               `json:"warnings,omitempty"`
	}
	// A savedGroup omits tasks that have no past attempts.
	savedGroup struct {
		Round  int         `json:"round"`
		Timing taskTiming  `json:"pace,omitzero"`
		Tasks  []savedTask `json:"tasks,omitempty"`
	}
	savedTask struct {
		Index int            `json:"index"`
		Done  bool           `json:"done,omitempty"`
		Past  []savedAttempt `json:"past"`
	}
	savedAttempt struct {
		AttemptRecord
		State     protocol.AttemptState `json:"state"`
		Cause     string                `json:"cause,omitempty"`
		Withdrawn bool                  `json:"withdrawn,omitempty"`
		Winner    *savedWinner          `json:"winner,omitempty"`
	}
	savedWinner struct {
		Digest       string            `json:"digest,omitempty"`
		Parts        []plan.Part       `json:"parts,omitempty"`
		Counters     counter.Set       `json:"counters,omitempty"`
		HotKey       protocol.KeyCount `json:"heaviest,omitzero"`
		WithdrawnAt  int               `json:"withdrawn_at,omitempty"`
		ExecutorLost bool              `json:"away,omitempty"`
	}
)

func (j *job) save() savedJob {
	saved := savedJob{
		State: j.state, Staging: j.staging, Failure: j.failure,
		Warnings: j.warnings.kept, DroppedWarnings: j.warnings.dropped, CommandTime: j.commandTime,
		Spent: j.spent, Extras: j.extras, TaskFiles: j.taskFiles, LeftOut: j.leftOut, InputWait: j.inputWait, Provenance: j.provenance,
	}
	if j.state == aborting {
		saved.State = stopping // Save an aborting job as stopping, so that it repeats the Abort action when restored.
	}
	for _, st := range j.stages {
		c := &st.counters
		saved.Stages = append(saved.Stages, savedStage{
			State: st.state, Round: st.round, Listing: st.listing, Groups: [3]savedGroup{st.list.save(), st.maps.save(), st.reduces.save()},
			Log: st.log, CleanFrom: st.cleanFrom, Parts: st.parts, TaskFiles: st.taskFiles, Result: st.result,
			Earlier: c.earlier, Latest: c.latest, Given: c.given, Retries: st.retries, Skew: st.skew, Warnings: st.warnings.kept,
			Lost: st.lost, Preempted: st.preempted, PastRounds: st.pastRounds,
		})
	}
	for _, l := range j.loops {
		saved.Loops = append(saved.Loops, l.loopState)
	}
	return saved
}

func (g *group) save() savedGroup {
	saved := savedGroup{Round: g.round, Timing: g.timing}
	for _, t := range g.tasks {
		var past []savedAttempt
		for _, a := range t.past {
			one := savedAttempt{AttemptRecord: a.record(), State: a.state, Cause: a.cause, Withdrawn: a.withdrawn}
			if won := t.winner; won != nil && won.attempt == a {
				one.Winner = &savedWinner{won.digest, won.parts, countersOf(won.counters), won.hotKey, won.withdrawnAt, won.executorLost}
			}
			past = append(past, one)
		}
		if past != nil {
			saved.Tasks = append(saved.Tasks, savedTask{t.index, t.done, past})
		}
	}
	return saved
}

// load is the inverse of save. The job must be newly added.
func (j *job) load(data []byte) error {
	var saved savedJob
	if err := json.Unmarshal(data, &saved); err != nil {
		return err
	}
	if len(saved.Stages) != len(j.stages) || len(saved.Loops) != len(j.loops) {
		return errInconsistent
	}
	j.state, j.staging, j.failure, j.commandTime = saved.State, saved.Staging, saved.Failure, saved.CommandTime
	j.warnings, j.spent, j.extras = warnings{saved.Warnings, saved.DroppedWarnings}, saved.Spent, saved.Extras
	j.taskFiles = saved.TaskFiles
	j.leftOut, j.provenance = saved.LeftOut, saved.Provenance
	j.inputWait = saved.InputWait
	for i, l := range j.loops {
		l.loopState = saved.Loops[i]
	}
	for i, st := range j.stages {
		if err := st.load(saved.Stages[i]); err != nil {
			return err
		}
	}
	return nil
}

func (st *stage) load(saved savedStage) error {
	st.state, st.round, st.log, st.cleanFrom = saved.State, saved.Round, saved.Log, saved.CleanFrom
	st.parts, st.result, st.retries, st.skew = saved.Parts, saved.Result, saved.Retries, saved.Skew
	st.warnings = warnings{kept: saved.Warnings}
	st.taskFiles, st.lost, st.pastRounds = saved.TaskFiles, saved.Lost, saved.PastRounds
	st.preempted = saved.Preempted
	st.counters = stageCounters{earlier: saved.Earlier, latest: saved.Latest, given: saved.Given}
	if round := saved.Groups[0].Round; round > 0 {
		st.list = st.newGroup(protocol.List, round, make([]int64, 1))
	}
	if round := saved.Groups[1].Round; round > 0 {
		st.createTasks(saved.Listing, round)
	}
	for i, g := range st.groups() {
		g.timing = saved.Groups[i].Timing
		for _, savedTask := range saved.Groups[i].Tasks {
			if savedTask.Index < 0 || savedTask.Index >= len(g.tasks) {
				return errInconsistent
			}
			g.tasks[savedTask.Index].load(savedTask)
		}
		g.queueAll()
	}
	for _, t := range st.maps.tasks {
		if st.state == executing && !t.done && t.winner != nil {
			st.maps.queue.remove(t)
			st.missing = append(st.missing, t)
		}
	}
	return nil
}

func (t *task) load(saved savedTask) {
	for _, past := range saved.Past {
		a := t.restoreAttempt(past.AttemptRecord)
		a.state, a.cause, a.withdrawn = past.State, past.Cause, past.Withdrawn
		t.past = append(t.past, a)
		if won := past.Winner; won != nil {
			t.winner = &winner{a, won.Digest, won.Parts, t.stage.counters.round.add(won.Counters), won.HotKey, won.WithdrawnAt, won.ExecutorLost}
			t.stage.noteFolders(won.Parts)
			_ = t.noteTaskFiles() // A conflict has already failed the job.
		}
	}
	if saved.Done {
		t.setDone(true)
	}
}
