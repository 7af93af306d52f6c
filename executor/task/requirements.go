package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"sluice/executor/virtualenv"
	"sluice/executor/workdir"
	"sluice/internal/bundle/requirements"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/pipes"
)

// installTries is how often one executor runs the installer for one job in vain. It allows for a
// passing fault, and spares a misspelt package a try for each attempt of each task.
const installTries = 2

// describePython prints the interpreter's real path, and then its version and build.
const describePython = "import os, sys; print(os.path.realpath(sys.executable)); print(sys.version)"

// A requiredVirtualenv is a job's hold on the virtualenv of its requirements.
type requiredVirtualenv struct {
	mu   sync.Mutex
	held *virtualenv.Virtualenv
	// requirements and python are what it is built from. They are set with held.
	pipFile  *requirements.File
	python   string
	built    *virtualenv.Built
	failures []error
}

func (v *requiredVirtualenv) bin() string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.built.Bin()
}

func (v *requiredVirtualenv) close() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.held != nil {
		v.held.Close()
	}
}

// sources is where the files of the job's requirements lie, out of the commands' sight.
func (j *jobSetup) sources() string { return filepath.Join(j.dir, "requirements") }

// openVirtualenv takes the requirements out of the shipped files in dir, and finds which virtualenv
// they call for. It is not called concurrently for one job.
func (r *runningAttempt) openVirtualenv(ctx context.Context, job *jobSetup, dir string) error {
	if r.Plan.Requirements == nil {
		return nil
	}
	shipped := filepath.Join(dir, plan.RequirementsFolder)
	if job.required.held != nil {
		return workdir.RemoveAll(shipped) // The setup is being run again.
	}
	installerDir := filepath.Join(job.sources(), r.Plan.Requirements.Dir)
	if err := cmp.Or(workdir.RemoveAll(job.sources()), os.Rename(shipped, job.sources()), os.MkdirAll(installerDir, 0o700)); err != nil {
		return err
	}
	env, err := r.setupEnvironment(job)
	if err != nil {
		return err
	}
	interpreter, err := r.runInstaller(ctx, dir, dir, env, "python3", "-I", "-S", "-c", describePython)
	if err != nil {
		return err
	}
	pipFile, err := requirements.Read(installerDir, r.Plan.Requirements.File, env)
	if err != nil {
		return fmt.Errorf("requirements: %w", err)
	}
	digest, err := pipFile.Digest()
	if err != nil {
		return fmt.Errorf("requirements: %w", err)
	}
	store := virtualenv.Store(r.runner.options.VirtualenvDir)
	if err := store.Create(); err != nil {
		r.logf("sluice: the virtualenv is built for this job alone, since it cannot be kept: %v\n", err)
		store = virtualenv.Store(filepath.Join(job.dir, "virtualenv"))
		if err := store.Create(); err != nil {
			return fmt.Errorf("make a folder for the virtualenv: %w", err)
		}
	}
	held, err := store.Open(fmt.Sprintf("%q %q %q", interpreter, digest, decidingVariables(r.Plan.Environment, env, pipFile)))
	if err != nil {
		return err
	}
	v := &job.required
	v.mu.Lock()
	defer v.mu.Unlock()
	v.held, v.pipFile = held, pipFile
	v.python, _, _ = strings.Cut(interpreter, "\n")
	return nil
}

// decidingVariables are those of the job's own that may change what is installed.
func decidingVariables(job plan.Environment, env variables, pipFile *requirements.File) []string {
	deciding := variables{}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(job.Values)), job.Pass) {
		if isInstallerOption(name) || slices.Contains(pipFile.Variables, name) {
			deciding[name] = env[name]
		}
	}
	return deciding.list()
}

func (r *runningAttempt) logf(format string, args ...any) {
	if r.Log != nil {
		_, _ = fmt.Fprintf(r.Log, format, args...) // Trouble with a log does not fail its task.
	}
}

// ensureVirtualenv builds the job's open virtualenv unless it is sound. It gives nil for a job with no requirements.
func (r *runningAttempt) ensureVirtualenv(ctx context.Context, job *jobSetup) (*virtualenv.Built, error) {
	if r.Plan.Requirements == nil {
		return nil, nil
	}
	v := &job.required
	// Ensure runs one build at a time, which guards the failures.
	built, err := v.held.Ensure(ctx, func(ctx context.Context, dir string) error {
		if len(v.failures) >= installTries {
			return v.failures[len(v.failures)-1]
		}
		err := r.buildVirtualenv(ctx, job, dir)
		if err != nil && ctx.Err() == nil && fault.From(err).Class == fault.Failed {
			v.failures = append(v.failures, err)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.built = built
	return built, nil
}

// buildVirtualenv installs from a copy of the requirements in dir, since a project is built in its
// own folder, and an editable one is also run from there.
func (r *runningAttempt) buildVirtualenv(ctx context.Context, job *jobSetup, dir string) error {
	pipFile, sources := job.required.pipFile, filepath.Join(dir, "sources")
	installerDir := filepath.Join(sources, r.Plan.Requirements.Dir)
	if err := cmp.Or(os.CopyFS(sources, os.DirFS(job.sources())), pipFile.RemoveOldBuilds(installerDir)); err != nil {
		return err
	}
	env, err := r.setupEnvironment(job)
	if err != nil {
		return err
	}
	env = installerEnvironment(env, r.Plan.Sandbox)
	useUV := isOnPath("uv", env["PATH"])
	if useUV {
		configured, _ := r.runInstaller(ctx, dir, installerDir, env, "python3", "-I", "-m", "pip", "config", "list") // There may be no pip.
		addPipSettingsForUV(env, configured)
	}
	r.Progress.setStatus("installing " + r.Plan.Requirements.File)
	defer r.Progress.setStatus("")
	target, file := filepath.Join(dir, virtualenv.Folder), "./"+r.Plan.Requirements.File
	commands := pipCommands(job.required.python, target, file)
	if useUV {
		commands = uvCommands(env, job.required.python, target, file, pipFile.ReadsOutside())
	}
	for _, argv := range commands {
		stdout, err := r.runInstaller(ctx, dir, installerDir, env, argv...)
		r.logf("%s", stdout)
		if err != nil {
			return err
		}
	}
	return nil
}

// runInstaller runs a command in dir and gives the start of its stdout. A sandbox lets it write in home.
func (r *runningAttempt) runInstaller(ctx context.Context, home, dir string, env variables, argv ...string) (string, error) {
	temp := string(r.dir) + ".install"
	defer func() { _ = workdir.RemoveAll(temp) }() // What is left goes with the job's setup.
	command, err := r.command(&plan.Command{Argv: argv}, dir, append(env.list(), "TMPDIR="+temp))
	if err != nil {
		return "", err
	}
	// A download or a compiler may be silent for long. The installer has timeouts of its own.
	command.OKExitCodes, command.AnyExitOK, command.IdleTimeout = nil, false, 0
	if r.Plan.Sandbox {
		err = confineSetup(&command, temp)
		command.Sandbox.Writable = append(command.Sandbox.Writable, home)
	} else {
		err = os.Mkdir(temp, 0o700)
	}
	if err != nil {
		return "", err
	}
	const keptBytes = 64 << 10
	var stdout []byte
	_, err = r.runner.pool.Run(ctx, command, nil, func(from io.Reader) (err error) {
		if stdout, err = io.ReadAll(io.LimitReader(from, keptBytes)); err == nil {
			_, err = io.Copy(io.Discard, from)
		}
		return err
	})
	ended, failed := errors.AsType[*pipes.Error](err)
	if failed {
		return string(stdout), r.installFailure(command, ended, string(stdout))
	}
	return string(stdout), describeFailure(err, "installer", command, pipes.Result{}, nil)
}

// installFailure says in plain words why a command of the installation failed.
func (r *runningAttempt) installFailure(command pipes.Command, ended *pipes.Error, stdout string) error {
	host, _ := os.Hostname() // It only adorns a message.
	host = cmp.Or(r.Executor, host)
	failure := fault.New(fault.Failed, "the installer failed")
	failure.Command, failure.Stderr = fmt.Sprintf("%s: %s", command, ended.Reason), ended.Stderr
	words := strings.Join(strings.Fields(stdout+" "+ended.Stderr), " ")
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(words, phrase) })
	}
	switch {
	case noSpace.MatchString(words):
		failure.Class = fault.DiskFull
	case command.Argv[0] == "python3":
		failure.Command = "python3: " + ended.Reason
		failure.Cause, failure.Next = "the commands' PATH has no python3 that works", "install Python 3 there, or set env.PATH"
	case says("ensurepip is not", "No module named venv", "No module named ensurepip"):
		failure.Cause, failure.Next = "python3 lacks its venv module", "install the system's python3-venv package there, or put uv on PATH"
	case says("NewConnectionError", "ProxyError", "SSLError", "ConnectTimeoutError", "Failed to fetch"):
		failure.Cause, failure.Next = "the package index is out of reach", "check the network, and the executor's PIP_*, UV_* and proxy variables"
	case says("No matching distribution", "No solution found", "ResolutionImpossible"):
		failure.Cause, failure.Next = "a package was not found in a version that fits", "check its name and version in "+r.Plan.Requirements.File
	}
	failure.Cause = strings.TrimSuffix(fmt.Sprintf("could not install %s on %s: %s", r.Plan.Requirements.File, host, failure.Cause), ": ")
	return failure
}
