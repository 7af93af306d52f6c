package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"sluice/internal/bundle"
	"sluice/internal/local"
	"sluice/internal/plan"
	"sluice/internal/store"
	"sluice/internal/wire"
)

// Print is Run with the result on stdout instead of in the job's output. The result waits in the
// scratch folder until it is whole, so a job that fails prints none of it.
func (e Engine) Print(ctx context.Context, job plan.Job, files *bundle.Bundle, stdout, stderr io.Writer) (wire.Status, error) {
	return e.withCluster(ctx, &job, stderr, func(cluster *local.Cluster) (wire.Status, error) {
		job.Output = plan.Output{Location: filepath.Join(cluster.Folder(), "result")}
		status, err := e.follow(ctx, cluster.Client(), &job, files, stderr)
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

// printResult gives up when ctx ends. Nothing can interrupt a write to a stdout that is not being
// read, so that write is left to end with the process.
func printResult(ctx context.Context, w io.Writer, folder string) error {
	printed := make(chan error, 1)
	go func() { printed <- printParts(w, folder) }()
	select {
	case err := <-printed:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func printParts(w io.Writer, folder string) error {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	// A longer name has a higher number: part-100000 follows part-99999.
	slices.SortStableFunc(entries, func(a, b os.DirEntry) int { return len(a.Name()) - len(b.Name()) })
	for _, entry := range entries {
		if store.Hidden(entry.Name()) {
			continue
		}
		if err := printFile(w, filepath.Join(folder, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

func printFile(w io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	_, err = io.Copy(w, file)
	return err
}
