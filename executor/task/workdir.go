package task

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"sluice/executor/depend"
	"sluice/executor/process"
	"sluice/executor/setup"
	"sluice/executor/virtualenv"
	"sluice/executor/workdir"
	"sluice/internal/counter"
)

// An attemptDir is an attempt's scratch folder. Spill files go directly into it.
type attemptDir string

// work is where commands run, and temp is their TMPDIR. inputs holds local copies of remote files for a mapper
// that takes paths.
func (f attemptDir) work() string     { return filepath.Join(string(f), "work") }
func (f attemptDir) temp() string     { return filepath.Join(string(f), "tmp") }
func (f attemptDir) inputs() string   { return filepath.Join(string(f), "inputs") }
func (f attemptDir) counters() string { return filepath.Join(string(f), "counters.json") }

// output is $SLUICE_OUTPUT_DIR.
func (f attemptDir) output() string { return filepath.Join(string(f), "output") }

// mapOutput is beside the folder, since it must outlive the attempt.
func (f attemptDir) mapOutput() string { return string(f) + ".out" }

func (f attemptDir) create(counters counter.Set) error {
	if err := os.Mkdir(string(f), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	for _, dir := range []string{f.work(), f.temp(), f.output()} {
		if err := os.Mkdir(dir, 0o700); err != nil {
			return err
		}
	}
	data, err := json.Marshal(counters.Values())
	if err != nil {
		return err
	}
	return os.WriteFile(f.counters(), data, 0o400)
}

// clear deletes what create and the commands have written. A reduce's copied input stays.
func (f attemptDir) clear() error {
	return errors.Join(workdir.RemoveAll(f.work()), workdir.RemoveAll(f.temp()), workdir.RemoveAll(f.inputs()), workdir.RemoveAll(f.output()), os.Remove(f.counters()))
}

// allowsPrograms returns false if the folder's disk is known to be mounted noexec.
func (f attemptDir) allowsPrograms() bool {
	probe := string(f) + ".program"
	defer func() { _ = os.Remove(probe) }()
	return os.WriteFile(probe, nil, 0o700) != nil || !errors.Is(unix.Access(probe, unix.X_OK), fs.ErrPermission)
}

// inWorkDir calls work once the attempt has its environment and a fresh working folder, which holds
// the shipped files and the side inputs. It runs the job's setup if no attempt has yet.
func (r *runningAttempt) inWorkDir(ctx context.Context, work func() error) (err error) {
	if err := r.dir.create(r.Counters); err != nil {
		return err
	}
	files, venv, err := r.prepare(ctx)
	if err != nil {
		return err
	}
	r.shipped = locateShipped(files, venv)
	temp, removeLink := process.ShortTemp(r.dir.temp())
	defer removeLink()
	if r.env, err = r.environment(temp, files.PathPrefix(), venv.Bin()); err != nil {
		return err
	}
	root := workRoot(r.runner.diskOf(r.dir))
	if r.Plan.Bundle == "" && r.Plan.Setup == nil {
		return r.job.sides.With(ctx, &r.Loaded, root, r.dir.work(), work)
	}
	takeBack, err := r.job.copyPool(files, root).Populate(r.dir.work())
	if err != nil {
		return fmt.Errorf("put the shipped files in place: %w", err)
	}
	err = r.job.sides.With(ctx, &r.Loaded, root, r.dir.work(), work)
	return cmp.Or(takeBack(), venv.CheckUnchanged(), err) // Report a modified shared file first, since it is the likely cause of any other error.
}

// prepare returns the job's shipped files, unpacked and set up, and its virtualenv or nil.
func (r *runningAttempt) prepare(ctx context.Context) (*workdir.Prepared, *virtualenv.Built, error) {
	if r.Plan.Setup == nil && r.Plan.Requirements == nil {
		files, err := r.runner.bundles.Prepare(ctx, r.Plan.Bundle, r.OpenBundle, nil)
		return files, nil, err
	}
	return r.job.setup().Prepare(ctx, &r.Loaded, setup.Output{Host: r.hostName(), Log: r.Log, SetStatus: r.Progress.setStatus})
}

func locateShipped(files *workdir.Prepared, venv *virtualenv.Built) depend.Shipped {
	// The setup's folder differs in every job, so only the path within it counts.
	return depend.Shipped{Dir: files.Dir(), VirtualEnv: strings.TrimPrefix(files.PathPrefix(), files.Dir()) + venv.Bin()}
}
