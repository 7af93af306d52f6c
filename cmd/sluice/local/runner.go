package local

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"sluice/executor/task"
	"sluice/internal/plan"
)

// A Scratch is a temporary folder with a task.Runner in it, on which check and replay run the stages
// of one job without publishing anything.
type Scratch struct {
	*task.Runner
	// Folder is deleted by Close, with anything that the caller has put there.
	Folder string

	template task.Attempt
	remove   func() error
}

// OpenScratch creates a Scratch for the job with that ID and bundle.
func OpenScratch(machine Options, jobID string, openBundle func(context.Context) (io.ReadCloser, error)) (s *Scratch, err error) {
	machine, s = machine.WithDefaults(), &Scratch{}
	folder, err := newScratchFolder(machine.Scratch, machine.Log)
	if err != nil {
		return nil, err
	}
	s.Folder, s.remove = folder.path, folder.remove
	s.template.Job, s.template.Staging, s.template.OpenBundle = jobID, filepath.Join(s.Folder, "staging"), openBundle
	if err = os.Mkdir(s.template.Staging, 0o700); err == nil {
		s.Runner, err = task.NewRunner(task.Options{
			Dirs: []string{s.Folder}, Resources: machine.Resources, SecretFiles: machine.SecretFiles, VirtualenvDir: machine.Virtualenvs,
		})
	}
	if err != nil {
		return nil, errors.Join(err, s.remove())
	}
	return s, nil
}

// Template describes one round of a stage, for the Runner's List, RunStage and RunTask.
func (s *Scratch) Template(job *plan.Job, stage, round int) task.Attempt {
	template := s.template
	template.Plan, template.Stage, template.Round = job, stage, round
	return template
}

// Close stops the Runner and deletes the folder.
func (s *Scratch) Close() error { return errors.Join(s.Runner.Close(), s.remove()) }
