// Package cli holds what the commands that run jobs share: the engine's flags, and the way from a
// plan to its final status, with progress on the way and a kill on Ctrl-C.
package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"sluice/internal/bundle"
	"sluice/internal/display"
	"sluice/internal/fault"
	"sluice/internal/local"
	"sluice/internal/plan"
	"sluice/internal/wire"
)

// An Engine runs jobs on this machine. A setting that is left zero comes from SLUICE_<FLAG>, or
// else has its default.
type Engine struct {
	Slots   int
	Memory  int64
	Scratch string
	// Quiet turns off the progress display.
	Quiet bool
	// Watch, if set, gets every status of the job, the last one too.
	Watch func(wire.Status)

	logLevel *zerolog.Level
}

// Run runs a job, showing its progress on stderr, and kills it if ctx ends. The error is nil only
// if the job succeeded or was skipped. The status is final either way.
func (e Engine) Run(ctx context.Context, job *plan.Job, files *bundle.Bundle, stderr io.Writer) (wire.Status, error) {
	return e.withCluster(ctx, job, stderr, func(cluster *local.Cluster) (wire.Status, error) {
		return e.follow(ctx, cluster.Client(), job, files, stderr)
	})
}

// withCluster keeps a local cluster up for as long as run takes.
func (e *Engine) withCluster(ctx context.Context, job *plan.Job, stderr io.Writer, run func(*local.Cluster) (wire.Status, error)) (wire.Status, error) {
	// A closed stdout or stderr must give an error, not end the process before it has cleaned up.
	// Ignoring the signal instead would pass that on to the job's commands.
	brokenPipe := make(chan os.Signal, 1)
	signal.Notify(brokenPipe, syscall.SIGPIPE)
	defer signal.Stop(brokenPipe)

	cluster, err := e.start(ctx, stderr)
	if err != nil {
		return conclude(job, wire.Status{}, err)
	}
	status, err := run(cluster)
	if closeErr := cluster.Close(); closeErr != nil {
		status.Warnings = append(status.Warnings, fmt.Sprintf("could not clean up: %v", closeErr))
	}
	return conclude(job, status, err)
}

func (e *Engine) start(ctx context.Context, stderr io.Writer) (*local.Cluster, error) {
	if err := e.readEnvironment(); err != nil {
		return nil, err
	}
	log := zerolog.Nop()
	if e.logs() {
		console := zerolog.ConsoleWriter{Out: zerolog.SyncWriter(stderr), NoColor: true, TimeFormat: time.TimeOnly}
		log = zerolog.New(console).Level(*e.logLevel).With().Timestamp().Logger()
	}
	cluster, err := local.Start(ctx, local.Options{Slots: e.Slots, Memory: e.Memory, Scratch: e.Scratch, Log: log})
	if err == nil {
		boundHeap(cluster.Memory())
	}
	return cluster, err
}

func (e *Engine) logs() bool { return e.logLevel != nil && *e.logLevel != zerolog.Disabled }

// boundHeap keeps the Go heap within what the sort and copy buffers, which are mapped outside it,
// leave of the engine's memory. Below that bound, collecting often would only cost time.
func boundHeap(memory int64) {
	const runtimeBytes = 32 << 20
	if os.Getenv("GOMEMLIMIT") == "" && os.Getenv("GOGC") == "" {
		debug.SetMemoryLimit(runtimeBytes + memory/8)
		debug.SetGCPercent(300)
	}
}

func (e *Engine) newProgress(stderr io.Writer) display.Progress {
	switch {
	case e.Quiet:
		return display.NewPlainProgress(io.Discard)
	case e.logs(): // Bars would draw over the log.
		return display.NewPlainProgress(stderr)
	default:
		return display.NewProgress(stderr)
	}
}

// conclude makes a status and an error that agree, whichever of them held the failure.
func conclude(job *plan.Job, status wire.Status, err error) (wire.Status, error) {
	if status.ID == "" {
		status.Name, status.Output = job.Name, job.Output.Location
	}
	if err != nil {
		status = Failed(status, err)
	}
	if status.Error == nil {
		return status, nil
	}
	switch status.Error.Class {
	case fault.Killed:
		return status, fault.New(fault.Killed, "job %s was interrupted", job.Name)
	case fault.Refused, fault.Locked:
		return status, status.Error
	default:
		return status, fmt.Errorf("job %s failed: %w", job.Name, status.Error)
	}
}

// Failed ends a status with an error that arose outside the engine.
func Failed(status wire.Status, err error) wire.Status {
	status.State, status.Error = wire.Failed, fault.From(err)
	if status.Error.Class == fault.Killed {
		status.State = wire.Killed
	}
	return status
}
