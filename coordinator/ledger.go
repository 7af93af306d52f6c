package coordinator

import (
	"cmp"
	"context"
	"io/fs"
	"slices"
	"time"

	"sluice/coordinator/scheduler"
	"sluice/internal/cluster/blob"
	"sluice/internal/protocol"
)

const (
	// noteInterval is how stale a live job's history may be.
	noteInterval = 500 * time.Millisecond
	// Two rounds of expiry lie expiryRest times as far apart as the last took, within these bounds.
	expiryInterval, longestExpiryInterval = 10 * time.Second, time.Minute
	expiryRest                            = 20
)

// A ledger holds, for each live job, what history wants of it and the scheduler does not keep.
type ledger map[string]*page

type page struct {
	protocol.Job
	staged bool
	// noted is when the job was last written to history, and changed says that its samples have since.
	noted   time.Time
	changed bool
	// archived says that an earlier coordinator has written the job's end.
	archived bool
}

func (l ledger) enter(record scheduler.JournalRecord) {
	switch record.Kind {
	case scheduler.JobSubmitted:
		l[record.Job] = &page{Job: protocol.Job{Submitted: record.Time, Plan: record.Plan}}
	case scheduler.JobStaged, scheduler.JobSaved:
		if p := l[record.Job]; p != nil {
			p.staged = true
		}
	}
}

func (l ledger) setBundle(jobID, bundle string) {
	if p := l[jobID]; p != nil {
		p.Bundle = bundle
	}
}

func (l ledger) staged(jobID string) bool { return l[jobID] != nil && l[jobID].staged }

// sample keeps an assignment of each stage and kind, for the first round and the latest.
func (l ledger) sample(assignments []protocol.Assignment) {
	for _, a := range assignments {
		p := l[a.Job]
		if p == nil {
			continue
		}
		at := slices.IndexFunc(p.Samples, func(s protocol.Assignment) bool {
			return s.Stage == a.Stage && s.Kind == a.Kind && (s.Round == 1) == (a.Round == 1)
		})
		if at < 0 {
			p.Samples, p.changed = append(p.Samples, a), true
		} else if p.Samples[at].Round < a.Round {
			p.Samples[at], p.changed = a, true
		}
	}
}

func (l ledger) job(status protocol.Status) protocol.Job {
	job := protocol.Job{Submitted: time.Now().Add(-status.Elapsed)}
	if p := l[status.ID]; p != nil {
		job = p.Job
	}
	job.Status = protocol.FullStatus(status)
	return job
}

// list leaves out the samples, which no listing shows.
func (l ledger) list(statuses []protocol.Status) []protocol.Job {
	jobs := make([]protocol.Job, len(statuses))
	for i, status := range statuses {
		jobs[i] = l.job(status)
		jobs[i].Samples = nil
	}
	return jobs
}

// note writes a live job to history if that is due. A local run has no other way to show its
// progress to other processes. A cluster has, and writes only to save new samples.
func (c *Coordinator) note(ctx context.Context, status protocol.Status) {
	p := c.ledger[status.ID]
	if c.options.History == nil || p == nil || time.Since(p.noted) < noteInterval || (c.options.Lasting && !p.changed) {
		return
	}
	p.noted, p.changed = time.Now(), false
	if err := c.options.History.Put(ctx, c.ledger.job(status)); err != nil {
		c.log.Debug().Err(err).Str("job", status.ID).Msg("could not note a job in history")
	}
}

// archive writes a job that has ended to history, before anyone is told of its end.
func (c *Coordinator) archive(ctx context.Context, ended scheduler.Announce) {
	id := ended.Status.ID
	defer delete(c.ledger, id)
	if p := c.ledger[id]; c.options.History == nil || (p != nil && p.archived) {
		return
	}
	if err := c.options.History.Finish(ctx, c.ledger.job(ended.Status), ended.Attempts, c.conn.Blobs); err != nil && ctx.Err() == nil {
		c.log.Warn().Err(err).Str("job", id).Msg("could not keep a job in history")
	}
}

// recall gives the last status of a job that ended before the scheduler's memory starts. The error
// for any other job matches fs.ErrNotExist.
func (c *Coordinator) recall(ctx context.Context, jobID string) (protocol.FullStatus, error) {
	if !c.options.Lasting || c.options.History == nil || jobID == "" {
		return protocol.FullStatus{}, fs.ErrNotExist
	}
	job, err := c.options.History.Job(ctx, jobID)
	if err == nil && !job.Status.State.Ended() {
		return protocol.FullStatus{}, fs.ErrNotExist
	}
	return job.Status, err
}

// expire deletes old jobs, and the blobs that nothing needs, until ctx ends.
func (c *Coordinator) expire(ctx context.Context) {
	started := time.Now()
	grace := max(blob.GracePeriod, 3*c.options.LostAfter)
	interval := min(expiryInterval, cmp.Or(c.options.Keep.Age, expiryInterval))
	for took := time.Duration(0); ; {
		select {
		case <-time.After(min(max(interval, expiryRest*took), longestExpiryInterval)):
		case <-ctx.Done():
			return
		}
		// An executor may hold the name of a blob that it stored while no coordinator ran.
		var before time.Time
		now := time.Now()
		if now.Sub(started) > grace {
			before = now.Add(-grace)
		}
		var inUse []string
		err := c.await(ctx, func(time.Time) func() {
			live := append(c.scheduler.Blobs(), c.schedules.Blobs()...)
			return func() { inUse = append(live, c.journal.stream.Blobs()...) }
		})
		if err == nil {
			err = c.options.History.Expire(ctx, c.options.Keep, before, inUse)
		}
		took = time.Since(now)
		c.log.Debug().Stringer("took", took).Msg("looked for old jobs")
		if err != nil && ctx.Err() == nil {
			c.log.Warn().Err(err).Msg("could not delete old jobs")
		}
	}
}
