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

// Print is Run with the result on stdout instead of in the job's output. The result waits in a
// folder until it is whole, so a job that fails prints none of it.
func (d Driver) Print(ctx context.Context, job plan.Job, files *ship.Bundle, stdout, stderr io.Writer) (protocol.Status, error) {
	return d.withSession(ctx, &job, stderr, func(ctx context.Context, s *Session) (protocol.Status, error) {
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
		showSkipped(status.Warnings, job.Output.Location)
		// A reader that has seen enough, such as head, is no failure.
		if err := printResult(ctx, stdout, job.Output.Location); err != nil && !errors.Is(err, syscall.EPIPE) {
			return status, fmt.Errorf("print the result: %w", err)
		}
		return status, nil
	})
}

// showSkipped makes the warning that points to a result's skipped lines show them instead, since the
// result is about to go.
func showSkipped(warnings []string, result string) {
	const mostLines, mostBytes = 10, 64 << 10
	var listed bytes.Buffer
	folder := filepath.Join(result, plan.SkippedFolder)
	lists, _ := os.ReadDir(folder) // Without them, the warning still gives their number.
	for _, list := range lists {
		if file, err := os.Open(filepath.Join(folder, list.Name())); err == nil {
			_, _ = listed.ReadFrom(io.LimitReader(file, int64(mostBytes-listed.Len())))
			_ = file.Close()
		}
	}
	lines := slices.Collect(strings.Lines(listed.String()))
	for i, warning := range warnings {
		if count, _, found := strings.Cut(warning, "; "+plan.SkippedFolder); found {
			warnings[i] = count + "; only an output folder keeps " + plan.SkippedFolder + ", which would start:"
			for _, line := range lines[:min(len(lines), mostLines)] {
				warnings[i] += fmt.Sprintf("\n%.200s", strings.TrimSuffix(line, "\n"))
			}
		}
	}
}

// resultFolder makes a folder that the executors reach as well as this process. For a cluster, the
// best guess is beside the job file.
func (s *Session) resultFolder(job plan.Job) (string, error) {
	if s.local != nil {
		return os.MkdirTemp(s.local.Folder(), "stdout-")
	}
	parent, err := filepath.Abs(cmp.Or(s.driver.Scratch, job.Folder))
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
