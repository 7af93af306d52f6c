package web

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"sluice/internal/cluster/client"
	"sluice/internal/cluster/history"
	"sluice/internal/protocol"
)

const (
	// rememberedJobs is how many jobs' attempts are held.
	rememberedJobs = 4
	// A live job's attempts are read again after freshFor, or later if they are many.
	freshFor        = 300 * time.Millisecond
	freshPerAttempt = 50 * time.Microsecond
	readsAtOnce     = 16
)

// A source is a Catalog that pages may ask every second: it reads again only what may have changed.
// What it returns is shared, and must not be changed.
type source struct {
	*client.Catalog
	shortcut LiveAttempts

	listing sync.Mutex
	ended   map[string]protocol.Job

	mu sync.Mutex
	// recent has the latest used last.
	recent []*remembered
}

type remembered struct {
	id string

	mu       sync.Mutex
	attempts []protocol.Attempt
	stale    time.Time
	final    bool
}

func newSource(catalog *client.Catalog, shortcut LiveAttempts) *source {
	return &source{Catalog: catalog, shortcut: shortcut}
}

// jobs lists the jobs, the latest first. As in every listing, one that cannot be read is left out.
func (s *source) jobs(ctx context.Context) ([]protocol.Job, error) {
	live, err := s.Live(ctx)
	if err != nil {
		return nil, err
	}
	ids, err := s.History.IDs(ctx)
	if err != nil {
		return nil, err
	}
	s.listing.Lock()
	defer s.listing.Unlock()
	jobs := make([]protocol.Job, len(ids))
	var reads errgroup.Group
	reads.SetLimit(readsAtOnce)
	for i, id := range ids {
		if job, known := s.ended[id]; known {
			jobs[i] = job
		} else if !slices.ContainsFunc(live, hasID(id)) {
			reads.Go(func() (err error) {
				if jobs[i], err = s.History.Job(ctx, id); history.IsUnreadable(err) {
					return nil
				}
				return err
			})
		}
	}
	err = reads.Wait()
	s.ended = map[string]protocol.Job{}
	for _, job := range jobs {
		if job.Status.State.Ended() {
			job.Samples = nil
			s.ended[job.Status.ID] = job
		}
	}
	jobs = slices.DeleteFunc(jobs, func(job protocol.Job) bool {
		return job.Status.ID == "" || slices.ContainsFunc(live, hasID(job.Status.ID))
	})
	jobs = append(jobs, live...)
	history.SortLatestFirst(jobs)
	return jobs, err
}

func hasID(id string) func(protocol.Job) bool {
	return func(job protocol.Job) bool { return job.Status.ID == id }
}

// job takes an ID as a user would type it.
func (s *source) job(ctx context.Context, id string) (_ protocol.Job, err error) {
	if parsed, notWhole := uuid.Parse(id); notWhole != nil || parsed.String() != id {
		if id, err = s.Resolve(ctx, id); err != nil {
			return protocol.Job{}, err
		}
	}
	live, err := s.Live(ctx)
	if err != nil {
		return protocol.Job{}, err
	} else if at := slices.IndexFunc(live, hasID(id)); at >= 0 {
		return live[at], nil
	}
	return s.Stored(ctx, id)
}

func (s *source) attempts(ctx context.Context, job protocol.Job) (attempts []protocol.Attempt, err error) {
	r, ended := s.remember(job.Status.ID), job.Status.State.Ended()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.final || (!ended && time.Now().Before(r.stale)) {
		return r.attempts, nil
	}
	if s.shortcut != nil && !ended {
		attempts = s.shortcut(ctx, r.id)
	}
	if attempts == nil {
		if _, attempts, err = s.Job(ctx, r.id); err != nil {
			return nil, err
		}
	}
	r.attempts, r.final, r.stale = attempts, ended, time.Now().Add(freshFor+time.Duration(len(attempts))*freshPerAttempt)
	return attempts, nil
}

func (s *source) remember(id string) *remembered {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := &remembered{id: id}
	if at := slices.IndexFunc(s.recent, func(r *remembered) bool { return r.id == id }); at >= 0 {
		r = s.recent[at]
		s.recent = slices.Delete(s.recent, at, at+1)
	} else if len(s.recent) == rememberedJobs {
		s.recent = slices.Delete(s.recent, 0, 1)
	}
	s.recent = append(s.recent, r)
	return r
}

// schedules are a cluster's. Local runs have none.
func (s *source) schedules(ctx context.Context) ([]protocol.Schedule, error) {
	if s.Cluster == nil {
		return []protocol.Schedule{}, nil
	}
	return s.Cluster.Schedules(ctx)
}
