// Package process holds Sluice's rules for the commands of a job: their environment, time zone and
// TMPDIR, the shims on their PATH, and how their failures are explained. Package pipes starts and
// supervises the processes.
//
// A caller builds an environment with JobEnv and a command with Launcher.Command, runs it on the
// Launcher's Pool, and passes any error through Describe.
package process

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"sluice/internal/plan"
	"sluice/pipes"
)

// A Launcher holds what all commands on one machine share. It is safe for concurrent use.
type Launcher struct {
	Pool *pipes.Pool
	// Shims installs the shims when it is first called.
	Shims func() (Shims, error)

	hidden   []string
	shimsDir string
}

// NewLauncher returns a Launcher that keeps its shims in dir if programs can run there, and hides
// the given files from commands. It takes over the pool, or creates one if that is nil.
func NewLauncher(pool *pipes.Pool, dir string, hidden []string) *Launcher {
	stale, _ := fs.Glob(os.DirFS(dir), shimsPrefix+"*") // The pattern is valid.
	for _, name := range stale {
		_ = os.RemoveAll(filepath.Join(dir, name)) // Ignore errors: leftover shims are harmless.
	}
	if pool == nil {
		pool = pipes.NewPool()
	}
	l := &Launcher{Pool: pool, hidden: hidden}
	l.Shims = sync.OnceValues(func() (Shims, error) {
		removeDeadLinks()
		installed, err := installShims(dir, os.TempDir(), "/var/tmp", os.Getenv("HOME"))
		if err != nil {
			return installed, fmt.Errorf("no folder lets programs run: %w", err)
		}
		l.shimsDir = installed.Dir
		return installed, nil
	})
	return l
}

// Close closes the Pool and deletes the shims. No command may be running.
func (l *Launcher) Close() error {
	l.Pool.Close()
	return os.RemoveAll(l.shimsDir)
}

// Command turns one of a job's commands into one that the Pool can run. The caller adds its Log and callbacks.
func (l *Launcher) Command(job *plan.Job, planned *plan.Command, dir string, env []string) (pipes.Command, error) {
	installed, err := l.Shims()
	if err != nil {
		return pipes.Command{}, err
	}
	command := pipes.Command{
		Script: planned.Script, Argv: planned.Argv, FolderFirst: planned.SearchWorkDir, Strict: planned.StrictGrep,
		Dir: dir, Env: env, IdleTimeout: job.IdleTimeout,
		OKExitCodes: job.OKExitCodes, AnyExitOK: job.AnyExitOK,
		Hidden: l.hidden, Mounts: installed.Mounts,
		ReporterPrefix: job.ReporterPrefix,
	}
	if planned.Self {
		self, err := os.Executable()
		command.Argv = append([]string{self}, planned.Argv...)
		command.OKExitCodes, command.AnyExitOK, command.ReporterPrefix = nil, false, ""
		return command, err
	}
	return command, nil
}
