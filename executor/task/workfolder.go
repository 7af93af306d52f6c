package task

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"sync"

	"sluice/executor/virtualenv"
	"sluice/executor/workdir"
)

// inWorkDir runs work once the attempt has its environment and a fresh working folder, with
// the shipped files and the sides in it. It runs the job's setup if need be.
func (r *runningAttempt) inWorkDir(ctx context.Context, work func() error) (err error) {
	if err := r.dir.create(r.Counters); err != nil {
		return err
	}
	var required *virtualenv.Built
	if r.shipped, required, err = r.runner.prepareWithVirtualenv(ctx, r.Attempt); err != nil {
		return err
	}
	temp, removeLink := r.dir.shortTemp()
	defer removeLink()
	if r.env, err = r.environment(temp, r.shipped.PathPrefix(), required.Bin()); err != nil {
		return err
	}
	if r.Plan.Bundle == "" && r.Plan.Setup == nil {
		return r.withSides(ctx, work)
	}
	takeBack, err := r.runner.stocks.of(r.Job, r.shipped, workRoot(r.runner.diskOf(r.dir))).Populate(r.dir.work())
	if err != nil {
		return fmt.Errorf("put the shipped files in place: %w", err)
	}
	err = r.withSides(ctx, work)
	return cmp.Or(takeBack(), required.CheckUnchanged(), err) // A shared file that changed explains whatever else went wrong.
}

// stocks holds the copies of shipped files that a Host's attempts hand on, for each job and disk.
type stocks struct {
	mu   sync.Mutex
	all  map[stockKey]*workdir.CopyPool
	made int
}

type stockKey struct {
	job, root string
	shipped   *workdir.Prepared
}

func (s *stocks) of(jobID string, shipped *workdir.Prepared, root string) *workdir.CopyPool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.all == nil {
		s.all = map[stockKey]*workdir.CopyPool{}
	}
	key := stockKey{jobID, root, shipped}
	if s.all[key] == nil {
		s.made++
		s.all[key] = workdir.NewCopyPool(shipped, filepath.Join(root, fmt.Sprintf("_files-%d", s.made)))
	}
	return s.all[key]
}

// DropJob deletes the Host's copies of a job's shipped files and sides, what its setup made, and its jobState.
func (h *Runner) DropJob(jobID string) {
	for _, stock := range takeOut(&h.stocks.mu, &h.stocks.all, func(key stockKey) bool { return key.job == jobID }) {
		_ = stock.Close() // What is left goes with the whole folder.
	}
	h.DropSides(jobID)
	h.setups.drop(jobID)
	virtualenv.Store(h.options.VirtualenvDir).Expire()
	h.jobs.Delete(jobID)
}

// takeOut removes the chosen entries from a map that mu guards, so that they can be closed without holding it.
func takeOut[K comparable, V any](mu *sync.Mutex, from *map[K]V, chosen func(K) bool) (taken []V) {
	mu.Lock()
	defer mu.Unlock()
	for key, value := range *from {
		if chosen(key) {
			taken = append(taken, value)
			delete(*from, key)
		}
	}
	return taken
}
