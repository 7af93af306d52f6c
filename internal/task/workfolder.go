package task

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"sluice/internal/bundle"
	"sluice/internal/disk"
)

// inWorkingFolder runs work once the attempt has its environment and a fresh working folder, with
// the shipped files and the sides in it. It runs the job's setup if need be.
func (r *run) inWorkingFolder(ctx context.Context, work func() error) (err error) {
	if err := r.folder.create(r.Counters); err != nil {
		return err
	}
	if r.shipped, err = r.host.prepare(ctx, r.Attempt); err != nil {
		return err
	}
	temp, removeLink := r.folder.shortTemp()
	defer removeLink()
	if r.env, err = r.environment(r.shipped.PathPrefix(), temp); err != nil {
		return err
	}
	if r.Job.Bundle == "" && r.Job.Setup == nil {
		return r.withSides(ctx, work)
	}
	takeBack, err := r.host.stocks.of(r.JobID, r.shipped, workRoot(r.host.diskOf(r.folder))).Lend(r.folder.work())
	if err != nil {
		return fmt.Errorf("put the shipped files in place: %w", err)
	}
	err = r.withSides(ctx, work)
	return cmp.Or(takeBack(), err) // A shared file that changed explains whatever else went wrong.
}

// prepare returns the job's shipped files, unpacked and set up. The first attempt of a job to call
// it does the work, and has the setup's output in its log. The attempt needs no working folder, so
// it may be a listing.
func (h *Host) prepare(ctx context.Context, attempt Attempt) (*bundle.Prepared, error) {
	if attempt.Job.Setup == nil {
		return h.bundles.Prepare(ctx, attempt.Job.Bundle, attempt.OpenBundle, nil)
	}
	if attempt.Progress == nil {
		attempt.Progress = &Progress{}
	}
	r := &run{Attempt: attempt, host: h, secrets: secretsOf(attempt.Job.Environment.Pass, h.options.Token)}
	if len(r.secrets) > 0 && r.Log != nil {
		masked := &maskedLog{secrets: r.secrets, log: r.Log}
		defer masked.flush()
		r.Log = masked
	}
	r.folder = folder(filepath.Join(h.nextRoot(), attempt.ID+".prepare"))
	if err := os.MkdirAll(string(r.folder), 0o700); err != nil {
		return nil, err
	}
	defer func() { _ = disk.RemoveTree(string(r.folder)) }() // What is left goes when the Host does.
	setup, err := r.setup()
	if err != nil {
		return nil, err
	}
	return h.bundles.Prepare(ctx, r.Job.Bundle, r.OpenBundle, setup)
}

// setups holds what each running job has set up on a Host.
type setups struct{}

func (s *setups) close() {}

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
