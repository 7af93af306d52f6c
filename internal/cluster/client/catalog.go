package client

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"sluice/internal/cluster/history"
	"sluice/internal/fault"
	"sluice/internal/protocol"
)

// pollInterval is the longest pause between checks of a job that sends no progress messages.
const pollInterval = 50 * time.Millisecond

// A Catalog looks up running and ended jobs: those of a cluster, or this user's local runs.
type Catalog struct {
	History *history.Store
	// Cluster is nil for local runs, which write their progress to History.
	Cluster *Client
}

// Live lists a cluster's jobs that have not ended. Call it before reading History, or a job that ends between the
// two calls is missed.
func (c *Catalog) Live(ctx context.Context) ([]protocol.Job, error) {
	if c.Cluster == nil {
		return nil, nil
	}
	answer, err := c.Cluster.request(ctx, protocol.JobsSubject, nil)
	return answer.Jobs, err
}

// Jobs lists the jobs, the latest first.
func (c *Catalog) Jobs(ctx context.Context) ([]protocol.Job, error) {
	jobs, err := c.Live(ctx)
	if err != nil {
		return nil, err
	}
	live := jobs
	past, err := c.History.Jobs(ctx)
	for _, job := range past {
		if !slices.ContainsFunc(live, func(other protocol.Job) bool { return other.Status.ID == job.Status.ID }) {
			jobs = append(jobs, job)
		}
	}
	history.SortLatestFirst(jobs)
	return jobs, err
}

// Resolve expands a unique ID prefix, or "last", to a full job ID.
func (c *Catalog) Resolve(ctx context.Context, typed string) (string, error) {
	ids, err := c.candidates(ctx, strings.ToLower(strings.TrimSpace(typed)))
	switch {
	case err != nil:
		return "", err
	case len(ids) == 1:
		return ids[0], nil
	case len(ids) > 1:
		examples := strings.Join(ids[:min(len(ids), 3)], ", ")
		return "", fault.New(fault.Refused, "%d jobs start with %q, among them %s", len(ids), typed, examples).WithNext("type more of the ID")
	case c.Cluster == nil:
		return "", fault.New(fault.Refused, "there is no job %q among the local runs", typed).WithNext("sluice jobs lists them; for a cluster's jobs, add --cluster URL")
	}
	return "", fault.New(fault.Refused, "there is no job %q on the cluster", typed).WithNext("sluice jobs lists those that it keeps")
}

func (c *Catalog) candidates(ctx context.Context, prefix string) ([]string, error) {
	if prefix == "last" {
		jobs, err := c.Jobs(ctx)
		if len(jobs) == 0 {
			return nil, err
		}
		return []string{jobs[0].Status.ID}, err
	}
	live, err := c.Live(ctx)
	if err != nil {
		return nil, err
	}
	ids, err := c.History.IDs(ctx)
	for _, job := range live {
		ids = append(ids, job.Status.ID)
	}
	ids = slices.DeleteFunc(ids, func(id string) bool { return prefix == "" || !strings.HasPrefix(id, prefix) })
	slices.Sort(ids)
	return slices.Compact(ids), err
}

// Job returns a job and its attempts. While a local job runs, the attempts may be older than the status.
func (c *Catalog) Job(ctx context.Context, id string) (protocol.Job, []protocol.Attempt, error) {
	if c.Cluster != nil {
		answer, err := c.Cluster.request(ctx, protocol.JobSubject, protocol.JobRequest{ID: id})
		if err != nil {
			return protocol.Job{}, nil, err
		} else if len(answer.Jobs) > 0 {
			return answer.Jobs[0], answer.Attempts, nil
		}
	}
	job, err := c.Stored(ctx, id)
	if err != nil {
		return job, nil, err
	}
	attempts, err := c.History.Attempts(ctx, id)
	for i := range attempts {
		// An ended job has running attempts only if its process died.
		if a := &attempts[i]; a.State == protocol.AttemptRunning && job.Status.State.Ended() {
			a.State, a.Ended, a.Phase, a.Progress = protocol.AttemptLost, job.Until(), "", 0
			a.Error, a.Grant = "the process that ran the job died", nil
		}
	}
	return job, attempts, err
}

// Stored reads a job from history alone.
func (c *Catalog) Stored(ctx context.Context, id string) (protocol.Job, error) {
	job, err := c.History.Job(ctx, id)
	if errors.Is(err, fs.ErrNotExist) {
		err = fault.New(fault.Refused, "job %s is not in the history", id)
	}
	return job, err
}

// Follow is Client.Follow, extended to local runs in other processes.
func (c *Catalog) Follow(ctx context.Context, id string, update func(protocol.Status)) (protocol.Status, error) {
	if c.Cluster != nil {
		return c.Cluster.Follow(ctx, id, update)
	}
	var status protocol.Status
	err := poll(ctx, pollInterval, func() (bool, error) {
		job, err := c.Stored(ctx, id)
		status = protocol.Status(job.Status)
		if err == nil && update != nil {
			update(status)
		}
		return status.State.Ended(), err
	})
	return status, err
}

// Kill stops a job and returns its final status, which is Succeeded if the request came too late.
func (c *Catalog) Kill(ctx context.Context, id string) (protocol.Status, error) {
	var err error
	if c.Cluster != nil {
		err = c.Cluster.Kill(ctx, id)
	} else {
		err = c.History.RequestKill(id)
	}
	if err != nil && !errors.Is(err, ErrTooLate) {
		return protocol.Status{}, err
	}
	return c.Follow(ctx, id, nil)
}

// Nodes lists the executors. Local runs have none.
func (c *Catalog) Nodes(ctx context.Context) ([]protocol.Node, error) {
	if c.Cluster == nil {
		return []protocol.Node{}, nil
	}
	return c.Cluster.Nodes(ctx)
}
