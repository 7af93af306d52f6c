package task

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"sluice/executor/virtualenv"
	"sluice/executor/workdir"
	"sluice/internal/fault"
)

// setups holds what each running job with a setup or requirements has made on a Host.
type setups struct {
	mu    sync.Mutex
	byJob map[string]*jobSetup
	made  int
}

// A jobSetup is one job's own copy of its shipped files, with what its setup has added. A setup may
// fetch or compute anything, so no other job may use the result. Its folder is among the working
// folders, which a Host deletes when it starts and when it closes.
type jobSetup struct {
	dir      string
	files    *workdir.Cache
	required requiredVirtualenv
}

// prepare returns the job's shipped files, unpacked and set up. The first attempt of a job to call
// it does the work, and has the setup's output in its log. The attempt needs no working folder, so
// it may be a listing.
func (h *Runner) prepare(ctx context.Context, attempt Attempt) (*workdir.Prepared, error) {
	shipped, _, err := h.prepareWithVirtualenv(ctx, attempt)
	return shipped, err
}

// prepareWithVirtualenv also returns the virtualenv of the job's requirements, or nil.
func (h *Runner) prepareWithVirtualenv(ctx context.Context, attempt Attempt) (*workdir.Prepared, *virtualenv.Built, error) {
	if attempt.Plan.Setup == nil && attempt.Plan.Requirements == nil {
		shipped, err := h.bundles.Prepare(ctx, attempt.Plan.Bundle, attempt.OpenBundle, nil)
		return shipped, nil, err
	}
	if attempt.Progress == nil {
		attempt.Progress = &Progress{}
	}
	hidden := attempt.Plan.Environment.Pass
	if attempt.Plan.Requirements != nil {
		hidden = append(installerSecrets(), hidden...)
	}
	r := &runningAttempt{Attempt: attempt, runner: h, secrets: secretsOf(hidden, h.options.Token)}
	if len(r.secrets) > 0 && r.Log != nil {
		masked := &maskedLog{secrets: r.secrets, log: r.Log}
		defer masked.flush()
		r.Log = masked
	}
	job := h.setupOf(attempt.Job)
	r.dir = attemptDir(filepath.Join(job.dir, attempt.ID))
	shipped, err := job.files.Prepare(ctx, r.Plan.Bundle, r.OpenBundle, &workdir.Setup{Run: func(ctx context.Context, dir string) error {
		return r.setUp(ctx, job, dir)
	}})
	if err != nil {
		return nil, nil, r.masked(err)
	}
	built, err := r.ensureVirtualenv(ctx, job) // A task may have spoilt it since the setup.
	return shipped, built, r.masked(err)
}

func (r *runningAttempt) masked(err error) error {
	if err == nil {
		return nil
	}
	failure := fault.From(err)
	r.secrets.hideIn(failure)
	return failure
}

// setUp installs the job's requirements, and then runs its setup in dir, among the shipped files.
func (r *runningAttempt) setUp(ctx context.Context, job *jobSetup, dir string) error {
	if err := r.openVirtualenv(ctx, job, dir); err != nil {
		return err
	}
	built, err := r.ensureVirtualenv(ctx, job)
	if err != nil || r.Plan.Setup == nil {
		return err
	}
	env, err := r.setupEnvironment(job)
	if err != nil {
		return err
	}
	env.prependPath(built.Bin())
	err = r.runSetup(ctx, dir, env.list())
	if changed := built.CheckUnchanged(); changed != nil {
		failure := fault.From(changed)
		failure.Class, failure.Message = fault.Final, "setup failed: "+strings.Replace(failure.Message, "the task", "it", 1)
		return failure
	}
	if err != nil {
		return err
	}
	return forgetVirtualenvCommand(dir)
}

// forgetVirtualenvCommand deletes the line of a setup's .venv/pyvenv.cfg that records how it was made.
// Nothing uses it, but it holds the folder's path, which differs in every job. Python reads the file
// whenever it starts, so with that line no task's work could be reused.
func forgetVirtualenvCommand(dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	const name = virtualenv.Folder + "/pyvenv.cfg"
	if text, err := root.ReadFile(name); err == nil { // It fails for a link to a virtualenv elsewhere, which is not ours to change.
		lines := slices.DeleteFunc(slices.Collect(strings.Lines(string(text))), func(line string) bool { return strings.HasPrefix(line, "command = ") })
		return cmp.Or(root.Remove(name), root.WriteFile(name, []byte(strings.Join(lines, "")), 0o644))
	}
	return nil
}

func (r *runningAttempt) setupEnvironment(job *jobSetup) (variables, error) {
	engine := variables{}
	if leavesLocaleToUs(r.Plan.Environment, nil) {
		name, value, _ := strings.Cut(utf8Locale(), "=")
		engine[name] = value
	}
	if err := r.addTimezone(engine, job.dir); err != nil {
		return nil, err
	}
	return jobEnvironment(r.Plan.Environment, engine)
}

func (h *Runner) setupOf(jobID string) *jobSetup {
	s := &h.setups
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byJob == nil {
		s.byJob = map[string]*jobSetup{}
	}
	if s.byJob[jobID] == nil {
		s.made++
		dir := filepath.Join(workRoot(h.options.Dirs[0]), fmt.Sprintf("_setup-%d", s.made))
		s.byJob[jobID] = &jobSetup{dir: dir, files: workdir.NewCache(dir)}
	}
	return s.byJob[jobID]
}

// virtualenvBin is the folder that a prepared job's requirements put on PATH, or "". Other
// requirements, or another interpreter, give another path.
func (h *Runner) virtualenvBin(jobID string) string {
	h.setups.mu.Lock()
	job := h.setups.byJob[jobID]
	h.setups.mu.Unlock()
	if job == nil {
		return ""
	}
	return job.required.bin()
}

// drop deletes what a job has set up.
func (s *setups) drop(jobID string) {
	s.mu.Lock()
	job := s.byJob[jobID]
	delete(s.byJob, jobID)
	s.mu.Unlock()
	if job != nil {
		job.required.close()
		_ = workdir.RemoveAll(job.dir) // What is left goes with the whole folder.
	}
}

// close lets go of the virtualenvs. The folders go with the Host's.
func (s *setups) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, job := range s.byJob {
		job.required.close()
	}
}
