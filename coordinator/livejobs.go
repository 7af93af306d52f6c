package coordinator

import (
	"context"
	"io/fs"
	"slices"
	"time"

	"sluice/coordinator/scheduler"
	"sluice/internal/protocol"
)

// saveInterval is the least time between two writes of a live job to the history.
const saveInterval = 500 * time.Millisecond

// liveJobs holds, by job ID, the facts about each live job that the history needs but the scheduler does not keep.
type liveJobs map[string]*liveJob

type liveJob struct {
	protocol.Job
	staged bool
	// saved is when the job was last written to the history. changed is set if it should be written again.
	saved   time.Time
	changed bool
	// archived is set if an earlier coordinator already wrote the job's end to the history.
	archived bool
}

func (l liveJobs) apply(record scheduler.JournalRecord) {
	switch record.Kind {
	case scheduler.JobSubmitted:
		l[record.Job] = &liveJob{Job: protocol.Job{Submitted: record.Time, Plan: record.Plan, Bundle: record.Bundle, Watch: record.Watch}, changed: true}
	case scheduler.JobStaged, scheduler.JobSaved:
		if live := l[record.Job]; live != nil {
			live.staged = true
		}
	}
}

func (l liveJobs) staged(jobID string) bool { return l[jobID] != nil && l[jobID].staged }

// addSamples keeps example assignments for sluice replay: one for each stage and kind of task, from the first round
// and from the latest.
func (l liveJobs) addSamples(assignments []protocol.Assignment) {
	for _, a := range assignments {
		live := l[a.Job]
		if live == nil {
			continue
		}
		at := slices.IndexFunc(live.Samples, func(s protocol.Assignment) bool {
			return s.Stage == a.Stage && s.Kind == a.Kind && (s.Round == 1) == (a.Round == 1)
		})
		if at < 0 {
			live.Samples, live.changed = append(live.Samples, a), true
		} else if live.Samples[at].Round < a.Round {
			live.Samples[at], live.changed = a, true
		}
	}
}

func (l liveJobs) job(status protocol.Status) protocol.Job {
	job := protocol.Job{Submitted: time.Now().Add(-status.Elapsed)}
	if live := l[status.ID]; live != nil {
		job = live.Job
	}
	job.Status = protocol.FullStatus(status)
	return job
}

// list describes jobs without their samples, which no list of jobs shows.
func (l liveJobs) list(statuses []protocol.Status) []protocol.Job {
	jobs := make([]protocol.Job, len(statuses))
	for i, status := range statuses {
		jobs[i] = l.job(status)
		jobs[i].Samples = nil
	}
	return jobs
}

func (c *Coordinator) saveIfChanged(ctx context.Context, status protocol.Status) {
	live := c.live[status.ID]
	if live == nil || !live.changed || time.Since(live.saved) < saveInterval {
		return
	}
	live.saved, live.changed = time.Now(), false
	if err := c.History.Put(ctx, c.live.job(status)); err != nil {
		c.Log.Debug().Err(err).Str("job", status.ID).Msg("could not write a job to history")
	}
}

// archive writes an ended job to the history. It runs before any client learns of the end.
func (c *Coordinator) archive(ctx context.Context, ended scheduler.Announce) {
	id := ended.Status.ID
	defer delete(c.live, id)
	if live := c.live[id]; live != nil && live.archived {
		return
	}
	if err := c.History.Finish(ctx, c.live.job(ended.Status), ended.Attempts, c.Bus.Blobs); err != nil && ctx.Err() == nil {
		c.Log.Warn().Err(err).Str("job", id).Msg("could not keep a job in history")
	}
}

// endedStatus looks up a job that the scheduler no longer remembers. Unless it has ended, the error is fs.ErrNotExist.
func (c *Coordinator) endedStatus(ctx context.Context, jobID string) (protocol.FullStatus, error) {
	if jobID == "" {
		return protocol.FullStatus{}, fs.ErrNotExist
	}
	job, err := c.History.Job(ctx, jobID)
	if err == nil && !job.Status.State.Ended() {
		return protocol.FullStatus{}, fs.ErrNotExist
	}
	return job.Status, err
}
