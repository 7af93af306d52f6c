package driver

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"sluice/internal/data/output"
	"sluice/internal/fault"
	"sluice/internal/frontend/ship"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// Print is like Run, but writes the result to stdout. The job writes to a temporary folder first, so a job that
// fails prints nothing.
func (d Driver) Print(ctx context.Context, job plan.Job, files *ship.Bundle, stdout, stderr io.Writer) (protocol.Status, error) {
	return d.WithSession(ctx, &job, stderr, func(ctx context.Context, s *Session) (protocol.Status, error) {
		folder, err := s.resultFolder(job)
		if err != nil {
			return protocol.Status{}, err
		}
		defer func() { _ = os.RemoveAll(folder) }()
		job.Output = plan.Output{Location: filepath.Join(folder, "result")}
		status, err := s.follow(ctx, &job, files)
		status.Output = "stdout"
		if err != nil || status.State != protocol.Succeeded {
			return status, err
		}
		inlineSkippedLines(status.Warnings, job.Output.Location)
		// It is not a failure if the reader, such as head, closes the pipe early.
		if err := printResult(ctx, stdout, job.Output.Location); err != nil && !errors.Is(err, syscall.EPIPE) {
			return status, fmt.Errorf("print the result: %w", err)
		}
		return status, nil
	})
}

// inlineSkippedLines puts the first skipped lines into the warning about them, because the folder that the warning
// points to is about to be deleted.
func inlineSkippedLines(warnings []string, result string) {
	const maxLines, maxBytes = 10, 64 << 10
	var listed bytes.Buffer
	folder := filepath.Join(result, plan.SkippedFolder)
	lists, _ := os.ReadDir(folder) // On failure, the warning still gives the number of lines.
	for _, list := range lists {
		if file, err := os.Open(filepath.Join(folder, list.Name())); err == nil {
			_, _ = listed.ReadFrom(io.LimitReader(file, int64(maxBytes-listed.Len())))
			_ = file.Close()
		}
	}
	lines := slices.Collect(strings.Lines(listed.String()))
	for i, warning := range warnings {
		if count, _, found := strings.Cut(warning, "; "+plan.SkippedFolder); found {
			warnings[i] = count + "; only an output folder keeps " + plan.SkippedFolder + ", which would start:"
			for _, line := range lines[:min(len(lines), maxLines)] {
				warnings[i] += fmt.Sprintf("\n%.200s", strings.TrimSuffix(line, "\n"))
			}
		}
	}
}

// resultFolder creates a temporary folder that both this process and the executors can reach. On a cluster it goes
// under --scratch, or else beside the job file.
func (s *Session) resultFolder(job plan.Job) (string, error) {
	if s.local != nil {
		return os.MkdirTemp(s.local.Folder(), "stdout-")
	}
	parent, err := filepath.Abs(cmp.Or(s.driver.Scratch, job.Folder))
	if err == nil {
		var folder string
		if folder, err = os.MkdirTemp(parent, ".sluice-stdout-"); err == nil {
			return folder, copyPermissions(folder, parent)
		}
	}
	return "", fault.New(fault.Refused, "make a folder for the result: %w", err).
		WithNext("name one that the executors share with this machine: --scratch DIR")
}

// copyPermissions gives a folder its parent's mode, so that daemons running as another user can write to it.
func copyPermissions(folder, parent string) error {
	info, err := os.Stat(parent)
	if err != nil {
		return err
	}
	return os.Chmod(folder, info.Mode())
}

// printResult returns as soon as ctx ends. A write to a full pipe cannot be interrupted, so the goroutine is left
// to end with the process.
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
