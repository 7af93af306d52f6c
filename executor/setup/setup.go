// Package setup runs a job's setup command and installs its Python requirements, once per job on
// each machine. Package workdir unpacks the shipped files, and package virtualenv stores the
// virtualenvs between jobs.
//
// A task runner creates a Job with New, calls Prepare from every attempt, and closes the Job when
// the job is over.
package setup

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"sluice/executor/assignment"
	"sluice/executor/locale"
	"sluice/executor/process"
	"sluice/executor/secret"
	"sluice/executor/virtualenv"
	"sluice/executor/workdir"
	"sluice/internal/bundle/requirements"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/pipes"
)

// A Job is one job's private copy of its shipped files, with whatever its setup command has added.
// A setup command may download or compute anything, so its result is never shared with another job.
// A Job is safe for concurrent use.
type Job struct {
	dir           string
	files         *workdir.Cache
	launcher      *process.Launcher
	share         process.Share
	virtualenvDir string
	token         string

	// mu guards venv. The other fields need no lock: only one attempt at a time sets them, and does so before it sets
	// venv.
	mu   sync.Mutex
	venv *virtualenv.Virtualenv
	// pipFile and python are what venv is built from.
	pipFile  *requirements.File
	python   string
	failures []error
}

// New returns a Job that keeps its files in dir and its virtualenv in the store at virtualenvDir.
// Its commands are told that they may use share, and the token is masked in their output.
func New(dir string, launcher *process.Launcher, share process.Share, virtualenvDir, token string) *Job {
	return &Job{dir: dir, files: workdir.NewCache(dir), launcher: launcher, share: share, virtualenvDir: virtualenvDir, token: token}
}

// Close releases the virtualenv and deletes the Job's files.
func (j *Job) Close() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.venv != nil {
		j.venv.Close()
	}
	return workdir.RemoveAll(j.dir)
}

// Output says where the commands report to.
type Output struct {
	// Host names this machine in error messages.
	Host      string
	Log       io.Writer
	SetStatus func(string)
}

// A preparation is one attempt's call of Prepare.
type preparation struct {
	*assignment.Loaded
	Output
	job     *Job
	secrets secret.Set
}

// Prepare returns the job's shipped files after setup, and the virtualenv of its requirements or nil.
// The first attempt to call it does the work, and gets the commands' output in its log.
func (j *Job) Prepare(ctx context.Context, attempt *assignment.Loaded, output Output) (shipped *workdir.Prepared, built *virtualenv.Built, err error) {
	hidden := attempt.Plan.Environment.Pass
	if attempt.Plan.Requirements != nil {
		hidden = append(installerSecrets(), hidden...)
	}
	p := &preparation{Loaded: attempt, Output: output, job: j, secrets: secret.Collect(hidden, j.token)}
	log, flush := p.secrets.Writer(p.Log)
	defer flush()
	p.Log = log
	if shipped, err = j.files.Prepare(ctx, p.Plan.Bundle, p.OpenBundle, &workdir.Setup{Run: p.run}); err == nil {
		built, err = p.ensureVirtualenv(ctx) // This rebuilds the virtualenv if a task has modified it since the setup.
	}
	if err != nil {
		failure := fault.From(err)
		p.secrets.MaskError(failure)
		return nil, nil, failure
	}
	return shipped, built, nil
}

// run installs the requirements, and then runs the setup command in dir, among the shipped files.
func (p *preparation) run(ctx context.Context, dir string) error {
	if err := p.openVirtualenv(ctx, dir); err != nil {
		return err
	}
	built, err := p.ensureVirtualenv(ctx)
	if err != nil || p.Plan.Setup == nil {
		return err
	}
	env, err := p.environment()
	if err != nil {
		return err
	}
	env.UseVirtualenv(built.Bin(), p.Plan.Environment.Modules)
	err = p.runSetupCommand(ctx, dir, env.List())
	if changed := built.CheckUnchanged(); changed != nil {
		failure := fault.From(changed)
		failure.Class, failure.Message = fault.Final, "setup failed: "+strings.Replace(failure.Message, "the task", "it", 1)
		return failure
	}
	if err != nil {
		return err
	}
	return stripVenvCommand(dir)
}

func (p *preparation) runSetupCommand(ctx context.Context, dir string, env []string) error {
	command, err := p.command(p.Plan.Setup, dir, env)
	if err != nil {
		return err
	}
	if p.Plan.Sandbox {
		temp := filepath.Join(p.job.dir, p.ID+".setup")
		defer func() { _ = workdir.RemoveAll(temp) }() // If this fails, Job.Close tries again.
		if err := sandbox(&command, temp); err != nil {
			return err
		}
	}
	result, err := p.job.launcher.Pool.Run(ctx, command, nil, nil)
	return process.Describe(err, "setup", command, result, func() string { return "" })
}

// command builds a command that must exit with 0, whatever exit codes the job allows its mappers.
func (p *preparation) command(planned *plan.Command, dir string, env []string) (pipes.Command, error) {
	command, err := p.job.launcher.Command(p.Plan, planned, dir, env)
	command.OKExitCodes, command.AnyExitOK, command.Log = nil, false, p.Log
	command.OnStatus = func(status string) { p.SetStatus(p.secrets.Mask(status)) }
	return command, err
}

func (p *preparation) environment() (process.Env, error) {
	engine := p.job.share.Variables(p.Plan.Environment, nil)
	if locale.IsAutomatic(p.Plan.Environment, nil) {
		name, value, _ := strings.Cut(locale.UTF8Setting(), "=")
		engine[name] = value
	}
	return process.JobEnv(p.Plan, engine, p.job.dir)
}

// sandbox confines a setup or installer command. The command keeps the network, which it needs to download
// packages, and gets the new folder temp in place of /tmp and ~/.cache.
func sandbox(command *pipes.Command, temp string) error {
	command.Sandbox = &pipes.Sandbox{Writable: []string{temp}, Network: true}
	command.Env = append(command.Env, "TMPDIR="+temp, "XDG_CACHE_HOME="+temp)
	return os.Mkdir(temp, 0o700)
}

// stripVenvCommand deletes the "command =" line from the .venv/pyvenv.cfg that a setup created. The line is
// unused, but contains a path that differs in every job. Python reads the file at each start, so the line
// would invalidate every cached task.
func stripVenvCommand(dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	const name = virtualenv.Folder + "/pyvenv.cfg"
	if text, err := root.ReadFile(name); err == nil { // This fails, as it should, if .venv is a link to a virtualenv elsewhere.
		lines := slices.DeleteFunc(slices.Collect(strings.Lines(string(text))), func(line string) bool { return strings.HasPrefix(line, "command = ") })
		return cmp.Or(root.Remove(name), root.WriteFile(name, []byte(strings.Join(lines, "")), 0o644))
	}
	return nil
}
