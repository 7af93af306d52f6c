package setup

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

	"sluice/executor/process"
	"sluice/executor/virtualenv"
	"sluice/executor/workdir"
	"sluice/internal/bundle/requirements"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/pipes"
)

// installTries limits the failed installations per job on one machine. Two allow for a transient error, and
// keep a misspelt package from being retried by every attempt of every task.
const installTries = 2

// describePython prints the interpreter's real path, and then its version and build.
const describePython = "import os, sys; print(os.path.realpath(sys.executable)); print(sys.version)"

// sources returns the folder that holds the job's requirements files, where commands do not see them.
func (j *Job) sources() string { return filepath.Join(j.dir, "requirements") }

// openVirtualenv moves the requirements files out of dir, and opens the stored virtualenv for these requirements and
// this interpreter. It is not called concurrently for one job.
func (p *preparation) openVirtualenv(ctx context.Context, dir string) error {
	if p.Plan.Requirements == nil {
		return nil
	}
	shipped := filepath.Join(dir, plan.RequirementsFolder)
	if p.job.venv != nil {
		return workdir.RemoveAll(shipped) // This is a retry of the setup.
	}
	installerDir := filepath.Join(p.job.sources(), p.Plan.Requirements.Dir)
	if err := cmp.Or(workdir.RemoveAll(p.job.sources()), os.Rename(shipped, p.job.sources()), os.MkdirAll(installerDir, 0o700)); err != nil {
		return err
	}
	env, err := p.environment()
	if err != nil {
		return err
	}
	interpreter, err := p.runInstaller(ctx, dir, dir, env, "python3", "-I", "-S", "-c", describePython)
	if err != nil {
		return err
	}
	pipFile, err := requirements.Read(installerDir, p.Plan.Requirements.File, env)
	if err != nil {
		return fmt.Errorf("requirements: %w", err)
	}
	digest, err := pipFile.Digest()
	if err != nil {
		return fmt.Errorf("requirements: %w", err)
	}
	store := virtualenv.Store(p.job.virtualenvDir)
	if err := store.Create(); err != nil {
		fmt.Fprintf(p.Log, "sluice: the virtualenv is built for this job alone, since it cannot be kept: %v\n", err)
		store = virtualenv.Store(filepath.Join(p.job.dir, "virtualenv"))
		if err := store.Create(); err != nil {
			return fmt.Errorf("make a folder for the virtualenv: %w", err)
		}
	}
	venv, err := store.Open(fmt.Sprintf("%q %q %q", interpreter, digest, installVariables(p.Plan.Environment, env, pipFile)))
	if err != nil {
		return err
	}
	p.job.pipFile = pipFile
	p.job.python, _, _ = strings.Cut(interpreter, "\n")
	p.job.mu.Lock()
	defer p.job.mu.Unlock()
	p.job.venv = venv
	return nil
}

// installVariables returns the job's variables that can affect what is installed.
func installVariables(job plan.Environment, env process.Env, pipFile *requirements.File) []string {
	relevant := process.Env{}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(job.Values)), job.Pass) {
		if isInstallerOption(name) || slices.Contains(pipFile.Variables, name) {
			relevant[name] = env[name]
		}
	}
	return relevant.List()
}

// ensureVirtualenv builds the job's virtualenv unless an intact one exists. It returns nil if the job has no
// requirements.
func (p *preparation) ensureVirtualenv(ctx context.Context) (*virtualenv.Built, error) {
	if p.Plan.Requirements == nil {
		return nil, nil
	}
	// Ensure runs one build at a time, so failures needs no lock.
	return p.job.venv.Ensure(ctx, func(ctx context.Context, dir string) error {
		if len(p.job.failures) >= installTries {
			return p.job.failures[len(p.job.failures)-1]
		}
		err := p.buildVirtualenv(ctx, dir)
		if err != nil && ctx.Err() == nil && fault.From(err).Class == fault.Failed {
			p.job.failures = append(p.job.failures, err)
		}
		return err
	})
}

// buildVirtualenv installs from a copy of the requirements files in dir. The copy has to stay with the
// virtualenv, since an editable project runs from its source folder.
func (p *preparation) buildVirtualenv(ctx context.Context, dir string) error {
	pipFile, sources := p.job.pipFile, filepath.Join(dir, "sources")
	installerDir := filepath.Join(sources, p.Plan.Requirements.Dir)
	if err := cmp.Or(os.CopyFS(sources, os.DirFS(p.job.sources())), pipFile.RemoveOldBuilds(installerDir)); err != nil {
		return err
	}
	env, err := p.environment()
	if err != nil {
		return err
	}
	env = installerEnvironment(env, p.Plan.Sandbox)
	useUV := isOnPath("uv", env["PATH"])
	if useUV {
		configured, _ := p.runInstaller(ctx, dir, installerDir, env, "python3", "-I", "-m", "pip", "config", "list") // There may be no pip.
		addPipSettingsForUV(env, configured)
	}
	p.SetStatus("installing " + p.Plan.Requirements.File)
	defer p.SetStatus("")
	target, file := filepath.Join(dir, virtualenv.Folder), "./"+p.Plan.Requirements.File
	commands := pipCommands(p.job.python, target, file)
	if useUV {
		commands = uvCommands(env, p.job.python, target, file, pipFile.ReadsOutside())
	}
	for _, argv := range commands {
		stdout, err := p.runInstaller(ctx, dir, installerDir, env, argv...)
		fmt.Fprintf(p.Log, "%s", stdout)
		if err != nil {
			return err
		}
	}
	return nil
}

// runInstaller runs a command in dir and returns the start of its stdout. In a sandbox, it may write under
// home.
func (p *preparation) runInstaller(ctx context.Context, home, dir string, env process.Env, argv ...string) (string, error) {
	temp := filepath.Join(p.job.dir, p.ID+".install")
	defer func() { _ = workdir.RemoveAll(temp) }() // If this fails, Job.Close tries again.
	command, err := p.command(&plan.Command{Argv: argv}, dir, append(env.List(), "TMPDIR="+temp))
	if err != nil {
		return "", err
	}
	// A download or a compiler may be silent for long. The installer has timeouts of its own.
	command.IdleTimeout = 0
	if p.Plan.Sandbox {
		err = sandbox(&command, temp)
		command.Sandbox.Writable = append(command.Sandbox.Writable, home)
	} else {
		err = os.Mkdir(temp, 0o700)
	}
	if err != nil {
		return "", err
	}
	const keptBytes = 64 << 10
	var stdout []byte
	_, err = p.job.launcher.Pool.Run(ctx, command, nil, func(from io.Reader) (err error) {
		if stdout, err = io.ReadAll(io.LimitReader(from, keptBytes)); err == nil {
			_, err = io.Copy(io.Discard, from)
		}
		return err
	})
	ended, failed := errors.AsType[*pipes.Error](err)
	if failed {
		return string(stdout), p.installFailure(command, ended, string(stdout))
	}
	return string(stdout), process.Describe(err, "installer", command, pipes.Result{}, nil)
}

// installFailure says in plain words why a command of the installation failed.
func (p *preparation) installFailure(command pipes.Command, ended *pipes.Error, stdout string) error {
	failure := fault.New(fault.Failed, "the installer failed")
	failure.Command, failure.Stderr = fmt.Sprintf("%s: %s", command, ended.Reason), ended.Stderr
	words := strings.Join(strings.Fields(stdout+" "+ended.Stderr), " ")
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(words, phrase) })
	}
	switch {
	case process.NoSpace.MatchString(words):
		failure.Class = fault.DiskFull
	case command.Argv[0] == "python3":
		failure.Command = "python3: " + ended.Reason
		failure.Cause, failure.Next = "the commands' PATH has no python3 that works", "install Python 3 there, or set env.PATH"
	case says("ensurepip is not", "No module named venv", "No module named ensurepip"):
		failure.Cause, failure.Next = "python3 lacks its venv module", "install the system's python3-venv package there, or put uv on PATH"
	case says("NewConnectionError", "ProxyError", "SSLError", "ConnectTimeoutError", "Failed to fetch"):
		failure.Cause, failure.Next = "the package index is out of reach", "check the network, and the executor's PIP_*, UV_* and proxy variables"
	case says("No matching distribution", "No solution found", "ResolutionImpossible"):
		failure.Cause, failure.Next = "a package was not found in a version that fits", "check its name and version in "+p.Plan.Requirements.File
	}
	failure.Cause = strings.TrimSuffix(fmt.Sprintf("could not install %s on %s: %s", p.Plan.Requirements.File, p.Host, failure.Cause), ": ")
	return failure
}
