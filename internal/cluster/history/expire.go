package history

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"sluice/internal/cluster/blob"
	"sluice/internal/protocol"
)

// Limits say how much history is kept. A zero field means the default.
type Limits struct {
	// Age is how long a job is kept once it has ended, and Jobs how many are kept at most.
	Age  time.Duration
	Jobs int
	// Bytes limits the size of all logs and, separately, of ended jobs' blobs. The oldest are deleted first.
	Bytes int64
}

// defaultLimits cover a month of nightly jobs many times over.
var defaultLimits = Limits{Age: 30 * 24 * time.Hour, Jobs: 1000, Bytes: 1 << 30}

// runsPerWatch is how many successful runs of one watch are kept, and also how many failed ones.
const runsPerWatch = 10

// Expire deletes the ended jobs that exceed the limits. It then deletes the blobs that were stored before
// blobsBefore, are not in inUse, and belong to no remaining job.
func (s *Store) Expire(ctx context.Context, limits Limits, blobsBefore time.Time, inUse []string) error {
	limits = Limits{cmp.Or(limits.Age, defaultLimits.Age), cmp.Or(limits.Jobs, defaultLimits.Jobs), cmp.Or(limits.Bytes, defaultLimits.Bytes)}
	jobs, err := s.expireJobs(ctx, limits)
	if err != nil {
		return err
	}
	needed := map[string]bool{}
	for _, name := range inUse {
		needed[name] = true
	}
	if s.folder != nil {
		blobs := filepath.Join(s.folder.path, blobsFolder)
		sizes := fileSizes(blobs)
		markBlobs(needed, jobs, sizes, limits.Bytes)
		for name := range sizes {
			if !needed[name] {
				err = errors.Join(err, removeIfOlder(filepath.Join(blobs, name), blobsBefore))
			}
		}
		return errors.Join(err, s.folder.shrinkLogs(jobs, limits.Bytes), s.folder.sweepUnreadable(jobs, limits.Age))
	}
	objects := blob.ObjectStore{Streams: s.streams}
	sizes, err := objects.Sizes(ctx)
	if err != nil {
		return err
	}
	markBlobs(needed, jobs, sizes, limits.Bytes)
	return errors.Join(objects.Sweep(ctx, blobsBefore, needed), s.logs.(fileStore).Shrink(ctx, uint64(limits.Bytes)))
}

// expireJobs deletes old jobs and returns the rest, the latest first.
func (s *Store) expireJobs(ctx context.Context, limits Limits) (kept []protocol.Job, err error) {
	jobs, err := s.Jobs(ctx)
	if err != nil {
		return nil, err
	}
	// Sort by end time. By submission time, a long job could be deleted as soon as it ends.
	slices.SortStableFunc(jobs, func(a, b protocol.Job) int { return b.Until().Compare(a.Until()) })
	type watchRuns struct {
		watch  string
		failed bool
	}
	counted, seen := 0, map[watchRuns]int{}
	for _, job := range jobs {
		runs := watchRuns{job.Watch, job.Status.Error != nil}
		seen[runs]++
		// Only the latest runs of a watch count towards limits.Jobs, so that a watch cannot push out other jobs.
		fits := seen[runs] <= runsPerWatch
		if job.Watch == "" || seen[runs] == 1 {
			counted++
			fits = counted <= limits.Jobs
		}
		if !job.Status.State.Ended() || (fits && time.Since(job.Until()) < limits.Age) {
			kept = append(kept, job)
		} else if err := errors.Join(s.logs.Remove(ctx, job.Status.ID), s.jobs.Remove(ctx, job.Status.ID)); err != nil {
			return nil, err
		}
	}
	return kept, nil
}

// markBlobs adds the jobs' blobs to needed until their sizes have used up the budget.
func markBlobs(needed map[string]bool, jobs []protocol.Job, sizes map[string]int64, budget int64) {
	for _, job := range jobs {
		for _, name := range job.Blobs() {
			if !needed[name] && budget > 0 {
				needed[name], budget = true, budget-sizes[name]
			}
		}
	}
}

func fileSizes(path string) map[string]int64 {
	sizes := map[string]int64{}
	entries, _ := os.ReadDir(path) // What cannot be listed cannot be deleted either.
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			sizes[entry.Name()] = info.Size()
		}
	}
	return sizes
}

func removeIfOlder(path string, before time.Time) error {
	if info, err := os.Stat(path); err != nil || !info.ModTime().Before(before) {
		return nil
	}
	return os.RemoveAll(path)
}

// shrinkLogs keeps the logs of the latest jobs up to the budget, and deletes those of older ended jobs.
func (f *folder) shrinkLogs(jobs []protocol.Job, budget int64) error {
	for _, job := range jobs {
		path, full := filepath.Join(f.path, job.Status.ID), budget <= 0
		for name, size := range fileSizes(path) {
			if _, isLog := protocol.ParseLogName(name); !isLog {
				continue
			}
			budget -= size
			if full && job.Status.State.Ended() {
				if err := os.Remove(filepath.Join(path, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
					return err
				}
			}
		}
	}
	return nil
}

// sweepUnreadable deletes old job folders whose job.json is missing or damaged.
func (f *folder) sweepUnreadable(jobs []protocol.Job, age time.Duration) error {
	kept := map[string]bool{}
	for _, job := range jobs {
		kept[job.Status.ID] = true
	}
	ids, err := f.Jobs(context.Background(), jobFile)
	for _, id := range ids {
		if !kept[id] && !f.running(id) {
			err = errors.Join(err, removeIfOlder(filepath.Join(f.path, id), time.Now().Add(-age)))
		}
	}
	return err
}
