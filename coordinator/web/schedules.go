package web

import (
	"cmp"
	"slices"
	"time"

	"sluice/internal/fault"
	"sluice/internal/protocol"
)

// A scheduleRuns is a schedule with one run for each of its times that the history still has, the latest time first.
type scheduleRuns struct {
	Schedule protocol.Schedule `json:"schedule"`
	Runs     []scheduledRun    `json:"runs"`
}

// A scheduledRun is the latest job that ran for one of a schedule's times. At is in the schedule's zone.
type scheduledRun struct {
	protocol.ScheduledRun
	Seconds float64 `json:"seconds"`
	// Earlier lists the IDs of the jobs that ran for the same time before it.
	Earlier []string `json:"earlier,omitempty"`
	// Expired is set if the history has dropped the job, and only the schedule remembers how it ended.
	Expired bool `json:"expired,omitempty"`
	// Superseded is set if a later time has published to the same output, which resuming this run would replace.
	Superseded bool `json:"superseded,omitempty"`

	output string
}

func listRuns(c *call) (any, error) { return c.scheduleRuns() }

func (c *call) scheduleRuns() (scheduleRuns, error) {
	schedule, err := c.schedule()
	if err != nil {
		return scheduleRuns{}, err
	}
	zone, err := time.LoadLocation(schedule.Timezone)
	if err != nil {
		return scheduleRuns{}, err
	}
	jobs, err := c.Jobs(c.ctx)
	return scheduleRuns{schedule, runsOf(schedule, zone, jobs)}, err
}

func (c *call) schedule() (protocol.Schedule, error) {
	name := c.request.PathValue("name")
	schedules, err := c.schedules(c.ctx)
	if at := slices.IndexFunc(schedules, func(s protocol.Schedule) bool { return s.Name == name }); at >= 0 {
		return schedules[at], nil
	}
	return protocol.Schedule{}, cmp.Or[error](err, fault.New(fault.Refused, "there is no schedule %q", name))
}

// runsOf picks a schedule's runs from the jobs, which are sorted latest first.
func runsOf(schedule protocol.Schedule, zone *time.Location, jobs []protocol.Job) []scheduledRun {
	runs, byTime := []scheduledRun{}, map[int64]int{}
	add := func(run scheduledRun) {
		if at, seen := byTime[run.At.UnixNano()]; seen {
			runs[at].Earlier = append(runs[at].Earlier, run.ID)
		} else {
			byTime[run.At.UnixNano()], runs = len(runs), append(runs, run)
		}
	}
	lastIsKept := false
	for _, job := range jobs {
		if status := protocol.Status(job.Status); job.IsScheduled() && status.Name == schedule.Name {
			lastIsKept = lastIsKept || schedule.Last != nil && schedule.Last.ID == status.ID
			run := protocol.ScheduledRun{At: status.RunTime.In(zone), ID: status.ID, State: status.State, Error: status.ErrorSummary()}
			add(scheduledRun{ScheduledRun: run, Seconds: status.Elapsed.Seconds(), output: status.Output})
		}
	}
	if schedule.Last != nil && !lastIsKept {
		add(scheduledRun{ScheduledRun: *schedule.Last, Expired: true})
	}

	slices.SortFunc(runs, func(a, b scheduledRun) int { return b.At.Compare(a.At) })
	published := map[string]bool{}
	for i, run := range runs {
		runs[i].Superseded = published[run.output]
		published[run.output] = published[run.output] || run.State == protocol.Succeeded || !run.State.Ended()
	}
	return runs
}

func changeSchedule(verb protocol.ScheduleVerb) func(*call) (any, error) {
	return func(c *call) (any, error) {
		schedule, err := c.schedule()
		if err != nil {
			return nil, err
		}
		return c.Cluster.ChangeSchedule(c.ctx, protocol.ScheduleRequest{Verb: verb, Name: schedule.Name})
	}
}

func resumeRun(c *call) (any, error) {
	all, err := c.scheduleRuns()
	if err != nil {
		return nil, err
	}
	id := c.request.PathValue("id")
	at := slices.IndexFunc(all.Runs, func(run scheduledRun) bool { return run.ID == id || slices.Contains(run.Earlier, id) })
	if at < 0 {
		return nil, fault.New(fault.Refused, "the schedule %q has no run %q", all.Schedule.Name, id)
	}
	switch run := all.Runs[at]; {
	case run.ID != id:
		return nil, conflictf("that run has been resumed already, as job %s", run.ID)
	case run.State != protocol.Failed && run.State != protocol.Killed:
		return nil, conflictf("only a run that failed or was killed can be resumed, and this one's state is %s", run.State)
	case run.Superseded:
		return nil, conflictf("a later run writes the same output, and this one would replace it with older data")
	default:
		return c.Cluster.ChangeSchedule(c.ctx, protocol.ScheduleRequest{Verb: protocol.ResumeRun, Name: all.Schedule.Name, Run: run.ScheduledRun})
	}
}
