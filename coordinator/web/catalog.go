package web

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"sluice/internal/cluster/client"
	"sluice/internal/protocol"
	"sluice/internal/storage/node"
)

const (
	// cachedJobs is the number of jobs whose attempts are cached.
	cachedJobs = 4
	// A running job's attempts are cached for freshFor, plus freshPerAttempt for each of them.
	freshFor        = 300 * time.Millisecond
	freshPerAttempt = 50 * time.Microsecond
	loadTimeout     = time.Minute
)

// A cachedCatalog adds a cache of attempts to a Catalog, because pages poll every second. Callers must not modify
// the slices that it returns.
type cachedCatalog struct {
	*client.Catalog
	liveAttempts LiveAttempts
	// directory locates node:// outputs. It is nil for local runs.
	directory *node.Directory

	mu sync.Mutex
	// recent is in order of use, with the most recently used last.
	recent []*cachedAttempts
}

type cachedAttempts struct {
	id string

	mu       sync.Mutex
	attempts []protocol.Attempt
	stale    time.Time
	final    bool
}

// job looks up a job by its ID, a unique prefix of it, or "last".
func (s *cachedCatalog) job(ctx context.Context, id string) (_ protocol.Job, err error) {
	if parsed, parseErr := uuid.Parse(id); parseErr != nil || parsed.String() != id {
		if id, err = s.Resolve(ctx, id); err != nil {
			return protocol.Job{}, err
		}
	}
	live, err := s.Live(ctx)
	if err != nil {
		return protocol.Job{}, err
	} else if at := slices.IndexFunc(live, func(job protocol.Job) bool { return job.Status.ID == id }); at >= 0 {
		return live[at], nil
	}
	return s.Stored(ctx, id)
}

func (s *cachedCatalog) attempts(ctx context.Context, job protocol.Job) (attempts []protocol.Attempt, err error) {
	r, ended := s.cacheEntry(job.Status.ID), job.Status.State.Ended()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.final || (!ended && time.Now().Before(r.stale)) {
		return r.attempts, nil
	}
	// Finish even if the page gives up, so that its next request finds the attempts here.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), loadTimeout)
	defer cancel()
	if s.liveAttempts != nil && !ended {
		attempts = s.liveAttempts(ctx, r.id)
	}
	if attempts == nil {
		if _, attempts, err = s.Job(ctx, r.id); err != nil {
			return nil, err
		}
	}
	r.attempts, r.final, r.stale = attempts, ended, time.Now().Add(freshFor+time.Duration(len(attempts))*freshPerAttempt)
	return attempts, nil
}

func (s *cachedCatalog) cacheEntry(id string) *cachedAttempts {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := &cachedAttempts{id: id}
	if at := slices.IndexFunc(s.recent, func(r *cachedAttempts) bool { return r.id == id }); at >= 0 {
		r = s.recent[at]
		s.recent = slices.Delete(s.recent, at, at+1)
	} else if len(s.recent) == cachedJobs {
		s.recent = slices.Delete(s.recent, 0, 1)
	}
	s.recent = append(s.recent, r)
	return r
}

// schedules lists the cluster's schedules. Local runs have none.
func (s *cachedCatalog) schedules(ctx context.Context) ([]protocol.Schedule, error) {
	if s.Cluster == nil {
		return []protocol.Schedule{}, nil
	}
	return s.Cluster.Schedules(ctx)
}

// State returns the jobs, executors and schedules that the site shows, for the metrics.
func (s *Site) State(ctx context.Context) ([]protocol.Job, []protocol.Node, []protocol.Schedule, error) {
	catalog, err := s.currentCatalog()
	if err != nil {
		return nil, nil, nil, err
	}
	jobs, jobsErr := catalog.Jobs(ctx)
	nodes, nodesErr := catalog.Nodes(ctx)
	schedules, schedulesErr := catalog.schedules(ctx)
	return jobs, nodes, schedules, errors.Join(jobsErr, nodesErr, schedulesErr)
}
