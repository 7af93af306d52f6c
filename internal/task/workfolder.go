package task

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"

	"sluice/internal/bundle"
)

// inWorkingFolder runs work once the attempt has its environment and a fresh working folder, with
// the shipped files and the sides in it. It runs the job's setup if need be.
func (r *run) inWorkingFolder(ctx context.Context, work func() error) (err error) {
	if err := r.folder.create(r.Counters); err != nil {
		return err
	}
	setup, err := r.setup()
	if err != nil {
		return err
	}
	shipped, err := r.host.bundles.Prepare(ctx, r.Job.Bundle, r.OpenBundle, setup)
	if err != nil {
		return err
	}
	temp, removeLink := r.folder.shortTemp()
	defer removeLink()
	if r.env, err = r.environment(shipped.PathPrefix(), temp); err != nil {
		return err
	}
	if r.Job.Bundle == "" && setup == nil {
		return r.withSides(ctx, work)
	}
	takeBack, err := r.host.stocks.of(r.JobID, shipped, workRoot(r.host.diskOf(r.folder))).Lend(r.folder.work())
	if err != nil {
		return fmt.Errorf("put the shipped files in place: %w", err)
	}
	err = r.withSides(ctx, work)
	return cmp.Or(takeBack(), err) // A shared file that changed explains whatever else went wrong.
}

func (r *run) setup() (*bundle.Setup, error) {
	if r.Job.Setup == nil {
		return nil, nil
	}
	engine := variables{}
	if leavesLocaleToUs(r.Job.Environment, nil) {
		name, value, _ := strings.Cut(utf8Locale(), "=")
		engine[name] = value
	}
	if err := r.addTimezone(engine, string(r.folder)); err != nil {
		return nil, err
	}
	env, err := jobEnvironment(r.Job.Environment, engine)
	if err != nil {
		return nil, err
	}
	return &bundle.Setup{
		ID: fmt.Sprintf("%q %q %q %q", r.Job.Setup.Script, r.Job.Setup.Argv, r.Job.Environment.Values, r.Job.Timezone),
		Run: func(ctx context.Context, dir string) error {
			return r.runSetup(ctx, dir, env.list())
		},
	}, nil
}

// stocks holds the copies of shipped files that a Host's attempts hand on, for each job and disk.
type stocks struct {
	mu   sync.Mutex
	all  map[stockKey]*bundle.Stock
	made int
}

type stockKey struct {
	job, root string
	shipped   *bundle.Prepared
}

func (s *stocks) of(jobID string, shipped *bundle.Prepared, root string) *bundle.Stock {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.all == nil {
		s.all = map[stockKey]*bundle.Stock{}
	}
	key := stockKey{jobID, root, shipped}
	if s.all[key] == nil {
		s.made++
		s.all[key] = bundle.NewStock(shipped, filepath.Join(root, fmt.Sprintf("_files-%d", s.made)))
	}
	return s.all[key]
}

// DropJob deletes the Host's copies of a job's shipped files and sides.
func (h *Host) DropJob(jobID string) {
	var dropped []*bundle.Stock
	h.stocks.mu.Lock()
	for key, stock := range h.stocks.all {
		if key.job == jobID {
			dropped = append(dropped, stock)
			delete(h.stocks.all, key)
		}
	}
	h.stocks.mu.Unlock()
	for _, stock := range dropped {
		_ = stock.Close() // What is left goes with the whole folder.
	}
	h.DropSides(jobID)
}
