// Package cli holds what the commands share: the settings of a machine and its cluster, and the way
// from a plan to its final status, with progress on the way and a kill on Ctrl-C.
package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/rs/zerolog"
	"github.com/spf13/pflag"

	"sluice/cmd/sluice/display"
	"sluice/internal/fault"
	"sluice/internal/frontend/ship"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// An Engine runs jobs, on the cluster that its Settings name or else on this machine.
type Engine struct {
	Settings
	// Quiet turns off the progress display.
	Quiet bool
	// Watch, if set, gets every status of the job, the last one too.
	Watch func(protocol.Status)
}

// AddFlags binds the Engine's settings to flags.
func (e *Engine) AddFlags(flags *pflag.FlagSet) {
	flags.BoolVarP(&e.Quiet, "quiet", "q", false, "print no messages unless the job fails")
	e.Settings.AddFlags(flags, Runner)
}

// Run runs a job, showing its progress on stderr, and kills it if ctx ends. The error is nil only
// if the job succeeded or was skipped. The status is final either way.
func (e Engine) Run(ctx context.Context, job *plan.Job, files *ship.Bundle, stderr io.Writer) (protocol.Status, error) {
	return e.withSession(ctx, job, stderr, func(ctx context.Context, s *Session) (protocol.Status, error) {
		return s.follow(ctx, job, files)
	})
}

// Submit hands a job to the cluster, and returns once the job holds its output or has ended.
func (e Engine) Submit(ctx context.Context, job *plan.Job, files *ship.Bundle, stderr io.Writer) (protocol.Status, error) {
	return e.withSession(ctx, job, stderr, func(ctx context.Context, s *Session) (status protocol.Status, err error) {
		id, err := s.submit(ctx, job, files)
		if err == nil {
			status, err = s.client.AwaitStaged(ctx, id)
		}
		if id != "" && err != nil && ctx.Err() != nil {
			status, err = s.kill(context.WithoutCancel(ctx), id, nil)
		}
		if id == "" {
			return status, err
		}
		return status, LostTouch(id, err)
	})
}

// withSession keeps a Session for as long as run takes.
func (e *Engine) withSession(ctx context.Context, job *plan.Job, stderr io.Writer, run func(context.Context, *Session) (protocol.Status, error)) (protocol.Status, error) {
	// A closed stdout or stderr must give an error, not end the process before it has cleaned up.
	// Ignoring the signal instead would pass that on to the job's commands.
	brokenPipe := make(chan os.Signal, 1)
	signal.Notify(brokenPipe, syscall.SIGPIPE)
	defer signal.Stop(brokenPipe)

	ctx, session, err := e.Start(ctx, stderr)
	if err != nil {
		return conclude(job, protocol.Status{}, err)
	}
	status, err := run(ctx, session)
	if closeErr := session.Close(); closeErr != nil {
		status.Warnings = append(status.Warnings, fmt.Sprintf("could not clean up: %v", closeErr))
	}
	if e.Cluster != "" && (e.typed["slots"] || e.typed["memory"]) {
		status.Warnings = append(status.Warnings, "--slots and --memory are for local runs; a cluster's executors have their own")
	}
	return conclude(job, status, err)
}

func (e *Engine) logs() bool { return e.logLevel != nil && *e.logLevel != zerolog.Disabled }

// NewProgress gives the display that the settings ask for.
func (e *Engine) NewProgress(stderr io.Writer) display.Progress {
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
func conclude(job *plan.Job, status protocol.Status, err error) (protocol.Status, error) {
	if status.ID == "" {
		status.Name, status.Output = job.Name, job.Output.Location
	}
	if err != nil {
		status = Failed(status, err)
	}
	return status, Verdict(status)
}

// Verdict gives the error with which a command that followed a job ends.
func Verdict(status protocol.Status) error {
	if status.Error == nil {
		return nil
	}
	switch status.Error.Class {
	case fault.Killed:
		return fault.New(fault.Killed, "job %s was interrupted", status.Name)
	case fault.Refused, fault.Locked, fault.Unreachable:
		return status.Error
	default:
		return fmt.Errorf("job %s failed: %w", status.Name, status.Error)
	}
}

// Failed ends a status with an error that arose outside the engine.
func Failed(status protocol.Status, err error) protocol.Status {
	status.State, status.Error = protocol.Failed, fault.From(err)
	if status.Error.Class == fault.Killed {
		status.State = protocol.Killed
	}
	return status
}
