package scheduler

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"sluice/internal/fault"
	"sluice/internal/frontend/calendar"
	"sluice/internal/frontend/template"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

const scheduleVersion = 1

// A ScheduleRecord is the whole state of a schedule. It replaces any earlier one of its name.
type ScheduleRecord struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
	// Removed takes the schedule away.
	Removed bool `json:"removed,omitempty"`

	// Plan and Bundle name the blobs that every run is made from.
	Plan     string        `json:"plan,omitempty"`
	Bundle   string        `json:"bundle,omitempty"`
	Notify   *plan.Notify  `json:"notify,omitempty"`
	Timezone string        `json:"timezone,omitempty"`
	Rule     plan.Schedule `json:"rule,omitzero"`

	// File is the job file that it came from. A record may lack it, and then the plan's folder tells.
	File string `json:"file,omitempty"`

	// Added tells the schedule from an earlier one of the same name.
	Added  time.Time `json:"added,omitzero"`
	Paused bool      `json:"paused,omitempty"`
	// Every time up to Cursor has been queued or passed over. It never moves back, though the clock may.
	Cursor  time.Time              `json:"cursor,omitzero"`
	Queue   []time.Time            `json:"queue,omitempty"`
	Running *protocol.ScheduledRun `json:"running,omitempty"`
	Last    *protocol.ScheduledRun `json:"last,omitempty"`
	Skipped int                    `json:"skipped,omitempty"`
}

type schedule struct {
	ScheduleRecord
	sched *Scheduler
	zone  *time.Location
	cron  calendar.Cron
	// folder is the job's, or empty if its plan is lost.
	folder string
	// next is the first time after Cursor.
	next time.Time

	// firing is the Fire that awaits its answer. After one that failed with trouble, the next waits for retry.
	firing  Fire
	trouble string
	retry   time.Time
}

// newSchedule takes a nil job for a plan that is lost.
func (s *Scheduler) newSchedule(record ScheduleRecord, job *plan.Job) (*schedule, error) {
	zone, err := time.LoadLocation(record.Timezone)
	if err != nil {
		return nil, err
	}
	cron, err := calendar.ParseCron(record.Rule.Cron, zone)
	if err != nil {
		return nil, fmt.Errorf("cron %w", err)
	}
	sc := &schedule{ScheduleRecord: record, sched: s, zone: zone, cron: cron}
	if job != nil {
		output := job.Output.Location
		sc.folder, sc.cron = job.Folder, cron.WithOutput(func(at time.Time) string { return template.OutputAt(output, at) })
	}
	sc.next = sc.cron.Next(record.Cursor)
	return sc, nil
}

// checkFile refuses a request that names a job file other than the schedule's own. Two files have the
// same name by default if both are called job.toml.
func (sc *schedule) checkFile(request protocol.ScheduleRequest) *fault.Error {
	origin, isOther := sc.File, sc.File != request.File
	if sc.File == "" {
		origin, isOther = "a file in "+sc.folder, sc.folder != "" && sc.folder != filepath.Dir(request.File)
	}
	if !isOther || request.File == "" || request.Replace {
		return nil
	}
	refusal := fault.New(fault.Refused, "the schedule %q came from %s, not from %s", sc.Name, origin, request.File)
	refusal.Next = `give this job a name of its own, with name = "NAME"; or, if it is the same job in a new place, add --replace`
	if request.Verb != protocol.AddSchedule {
		refusal.Next = "if that is the one that you mean, give its name in place of the file"
	}
	return refusal
}

func (s *Scheduler) findSchedule(name string) (index int, found bool) {
	return slices.BinarySearchFunc(s.schedules, name, func(sc *schedule, name string) int { return cmp.Compare(sc.Name, name) })
}

// setSchedule puts a schedule in the place of any other of that name. Nil leaves none.
func (s *Scheduler) setSchedule(name string, sc *schedule) {
	index, found := s.findSchedule(name)
	if found {
		s.schedules = slices.Delete(s.schedules, index, index+1)
	}
	if sc != nil {
		s.schedules = slices.Insert(s.schedules, index, sc)
	}
}

// AddSchedule adds an unbound plan to the schedules. If one has its name already, that one keeps its
// past, its queue and its pause, and runs the new plan from now on.
func (s *Scheduler) AddSchedule(now time.Time, request protocol.ScheduleRequest, job *plan.Job) protocol.Answer {
	s.now = now
	if job.Schedule == nil || len(job.Stages) == 0 {
		return protocol.Answer{Error: fault.New(fault.Refused, "job %s has no schedule, or no steps", job.Name)}
	}
	record := ScheduleRecord{Version: scheduleVersion, Name: job.Name, Added: now, Cursor: now}
	index, existed := s.findSchedule(job.Name)
	if existed {
		old := s.schedules[index]
		if refusal := old.checkFile(request); refusal != nil {
			return protocol.Answer{Error: refusal}
		}
		old.collect()
		old.passUntil(now)
		record = old.ScheduleRecord
	} else if !request.Since.IsZero() {
		record.Cursor = request.Since.Add(-time.Second)
	}
	record.Plan, record.Bundle, record.Notify = request.Plan, job.Bundle, request.Notify
	record.File, record.Timezone, record.Rule = request.File, job.Timezone, *job.Schedule
	sc, err := s.newSchedule(record, job)
	if err != nil {
		return protocol.Answer{Error: fault.New(fault.Refused, "schedule %s: %w", job.Name, err)}
	}
	s.setSchedule(sc.Name, sc)
	sc.save()
	sc.tick()
	return protocol.Answer{Schedules: []protocol.Schedule{sc.describe()}, Existed: existed}
}

// ChangeSchedule pauses, resumes or removes a schedule. None of them touches a run under way. The
// times that pass during a pause are not run.
func (s *Scheduler) ChangeSchedule(now time.Time, request protocol.ScheduleRequest) protocol.Answer {
	s.now = now
	index, found := s.findSchedule(request.Name)
	if !found {
		unknown := fault.New(fault.Refused, "there is no schedule %q", request.Name)
		unknown.Next = "sluice schedule list"
		return protocol.Answer{Error: unknown}
	}
	sc := s.schedules[index]
	if refusal := sc.checkFile(request); refusal != nil {
		return protocol.Answer{Error: refusal}
	}
	switch request.Verb {
	case protocol.PauseSchedule:
		sc.collect()
		sc.Paused, sc.firing = true, Fire{}
		sc.save()
	case protocol.ResumeSchedule:
		if sc.Paused {
			sc.Paused = false
			sc.passUntil(now)
			sc.save()
			sc.tick()
		}
	case protocol.RemoveSchedule:
		s.setSchedule(sc.Name, nil)
		sc.Queue, sc.next = nil, time.Time{}
		s.record(Record{Kind: ScheduleChanged, Schedule: &ScheduleRecord{Version: scheduleVersion, Name: sc.Name, Removed: true}})
	default:
		return protocol.Answer{Error: fault.New(fault.Refused, "a schedule cannot be told to %q", request.Verb)}
	}
	return protocol.Answer{Schedules: []protocol.Schedule{sc.describe()}}
}

// Schedules describes every schedule, by name.
func (s *Scheduler) Schedules() []protocol.Schedule {
	all := make([]protocol.Schedule, len(s.schedules))
	for i, sc := range s.schedules {
		all[i] = sc.describe()
	}
	return all
}

func (sc *schedule) describe() protocol.Schedule {
	described := protocol.Schedule{
		Name: sc.Name, Cron: sc.Rule.Cron, Timezone: sc.zone.String(), Paused: sc.Paused,
		Running: sc.inZone(sc.Running), Last: sc.inZone(sc.Last), Queued: len(sc.Queue), Skipped: sc.Skipped, StartError: sc.trouble,
	}
	if !sc.Paused && !sc.next.IsZero() {
		described.Next = new(sc.next)
	}
	return described
}

func (sc *schedule) inZone(run *protocol.ScheduledRun) *protocol.ScheduledRun {
	if run == nil {
		return nil
	}
	return &protocol.ScheduledRun{At: run.At.In(sc.zone), ID: run.ID, State: run.State, Error: run.Error}
}

// asRecord shares nothing that will change.
func (sc *schedule) asRecord() Record {
	state := sc.ScheduleRecord
	state.Queue = slices.Clone(state.Queue)
	return Record{Kind: ScheduleChanged, Time: sc.sched.now, Schedule: &state}
}

func (sc *schedule) save() { sc.sched.record(sc.asRecord()) }

// lastScheduleRecords gives each schedule's last record.
func lastScheduleRecords(records []Record) (last []*ScheduleRecord) {
	seen := map[string]bool{}
	for _, record := range slices.Backward(records) {
		if state := record.Schedule; state != nil && !seen[state.Name] {
			last, seen[state.Name] = append(last, state), true
		}
	}
	return last
}

// restoreSchedules leaves it to the next Tick to find what was missed.
func (s *Scheduler) restoreSchedules(records []Record, plans map[string]*plan.Job) error {
	for _, state := range lastScheduleRecords(records) {
		if state.Version != scheduleVersion {
			return fault.OtherVersion(fault.Refused, "schedule "+state.Name, state.Version, scheduleVersion)
		}
		if state.Removed {
			continue
		}
		sc, err := s.newSchedule(*state, plans[state.Plan])
		if err != nil {
			return fmt.Errorf("restore schedule %s: %w", state.Name, err)
		}
		sc.Queue = slices.Clone(sc.Queue)
		s.setSchedule(sc.Name, sc)
	}
	return nil
}
