package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"sluice/internal/bundle"
	"sluice/internal/fault"
	"sluice/internal/output"
	"sluice/internal/plan"
	"sluice/internal/wire"
)

// Print is Run with the result on stdout instead of in the job's output. The result waits in a
// folder until it is whole, so a job that fails prints none of it.
func (e Engine) Print(ctx context.Context, job plan.Job, files *bundle.Bundle, stdout, stderr io.Writer) (wire.Status, error) {
	return e.withSession(ctx, &job, stderr, func(ctx context.Context, s *Session) (wire.Status, error) {
		folder, err := s.resultFolder(job)
		if err != nil {
			return wire.Status{}, err
		}
		defer func() { _ = os.RemoveAll(folder) }()
		job.Output = plan.Output{Location: filepath.Join(folder, "result")}
		status, err := s.follow(ctx, &job, files)
		status.Output = "stdout"
		if err != nil || status.State != wire.Succeeded {
			return status, err
		}
		// A reader that has seen enough, such as head, is no failure.
		if err := printResult(ctx, stdout, job.Output.Location); err != nil && !errors.Is(err, syscall.EPIPE) {
			return status, fmt.Errorf("print the result: %w", err)
		}
		return status, nil
	})
}

// resultFolder makes a folder that the executors reach as well as this process. For a cluster, the
// best guess is beside the job file.
func (s *Session) resultFolder(job plan.Job) (string, error) {
	if s.local != nil {
		return os.MkdirTemp(s.local.Folder(), "stdout-")
	}
	parent, err := filepath.Abs(cmp.Or(s.engine.Scratch, job.Folder))
	if err == nil {
		var folder string
		if folder, err = os.MkdirTemp(parent, ".sluice-stdout-"); err == nil {
			return folder, shareLike(folder, parent)
		}
	}
	failure := fault.New(fault.Refused, "make a folder for the result: %w", err)
	failure.Next = "name one that the executors share with this machine: --scratch DIR"
	return "", failure
}

// shareLike opens a folder to the daemons' user as far as its parent is.
func shareLike(folder, parent string) error {
	info, err := os.Stat(parent)
	if err != nil {
		return err
	}
	return os.Chmod(folder, info.Mode())
}

// printResult gives up when ctx ends. Nothing can interrupt a write to a stdout that is not being
// read, so that write is left to end with the process.
func printResult(ctx context.Context, w io.Writer, folder string) error {
	printed := make(chan error, 1)
	go func() { printed <- output.Print(ctx, w, folder) }()
	select {
	case err := <-printed:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
