// Package driver takes a compiled job to its final status on behalf of a command: it connects to the
// cluster or starts a local one, submits the job, shows progress, kills the job on Ctrl-C and sends
// notifications. Compiling job files and printing summaries are left to the commands.
//
// For one job, call Driver.Run, Submit or Print. For many, call WithSession and then Session.Run.
package driver

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/pflag"

	"sluice/cmd/sluice/display"
	"sluice/cmd/sluice/settings"
	"sluice/internal/cluster/client"
	"sluice/internal/cluster/launch"
	"sluice/internal/fault"
	"sluice/internal/frontend/ship"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// A Driver runs jobs, on the cluster that its Settings name or else on this machine.
type Driver struct {
	settings.Settings
	// Quiet turns off the progress display.
	Quiet bool
	// OnStatus, if set, is called with every status of the job, including the final one.
	OnStatus func(protocol.Status)
	// ExpireHistory makes a local run delete old jobs from the history even if that was done recently.
	ExpireHistory bool
	// detach makes Run return once the job has locked its output.
	detach bool
	// sshList is the values of all --ssh flags, and sshHosts is what it names.
	sshList  string
	sshHosts []launch.Host
	onSlurm  bool
}

// AddFlags binds the Driver's settings to flags.
func (d *Driver) AddFlags(flags *pflag.FlagSet) {
	flags.BoolVarP(&d.Quiet, "quiet", "q", false, "print no messages unless the job fails")
	d.Settings.AddFlags(flags, settings.Runner)
}

// Run runs a job, shows its progress on stderr, and kills it if ctx ends. It always returns a final status. The
// error is nil only if the job succeeded or was skipped.
func (d Driver) Run(ctx context.Context, job *plan.Job, files *ship.Bundle, stderr io.Writer) (protocol.Status, error) {
	return d.WithSession(ctx, job, stderr, func(ctx context.Context, s *Session) (protocol.Status, error) {
		return s.follow(ctx, job, files)
	})
}

// Submit sends a job to the cluster, and returns once the job has locked its output or has ended.
func (d Driver) Submit(ctx context.Context, job *plan.Job, files *ship.Bundle, stderr io.Writer) (protocol.Status, error) {
	d.detach = true
	return d.Run(ctx, job, files, stderr)
}

// WithSession starts a Session, passes it to the run function, and closes it. It returns that function's results, or a
// status and error that say why the Session could not start.
func (d *Driver) WithSession(ctx context.Context, job *plan.Job, stderr io.Writer, run func(context.Context, *Session) (protocol.Status, error)) (protocol.Status, error) {
	// Catch SIGPIPE, so that a closed stdout or stderr gives an error and the process can clean up. Ignoring the
	// signal would not do, because the job's commands would inherit that.
	brokenPipe := make(chan os.Signal, 1)
	signal.Notify(brokenPipe, syscall.SIGPIPE)
	defer signal.Stop(brokenPipe)

	ctx, session, err := d.start(ctx, job, stderr)
	if err != nil {
		return finalStatus(job, protocol.Status{}, err)
	}
	status, err := run(ctx, session)
	if closeErr := session.close(); closeErr != nil {
		status.Warnings = append(status.Warnings, fmt.Sprintf("could not clean up: %v", closeErr))
	}
	if d.Cluster != "" && (d.HasFlag("slots") || d.HasFlag("memory")) {
		status.Warnings = append(status.Warnings, "--slots and --memory are for local runs; a cluster's executors have their own")
	}
	if d.Cluster != "" && slices.ContainsFunc([]string{"memory-for-tasks", "gpus", "label"}, d.HasFlag) {
		status.Warnings = append(status.Warnings, "--memory-for-tasks, --gpus and --label say what this machine offers to a local run; "+
			"a job asks a cluster for them with task_memory, task_gpus and needs")
	}
	return finalStatus(job, status, err)
}

// NewProgress returns the progress display that suits --quiet, --log-level and the terminal.
func (d *Driver) NewProgress(stderr io.Writer) display.Progress {
	switch {
	case d.Quiet:
		return display.NewPlainProgress(io.Discard)
	case d.LogsEnabled(): // Bars would draw over the log.
		return display.NewPlainProgress(stderr)
	default:
		return display.NewProgress(stderr)
	}
}

// finalStatus returns a status and an error that agree, whichever of the two held the failure.
func finalStatus(job *plan.Job, status protocol.Status, err error) (protocol.Status, error) {
	if status.ID == "" {
		status.Name, status.Output, status.RunTime = job.Name, job.Output.Location, job.RunTime
		status.Pool = job.Pool
	}
	if err != nil {
		status = Failed(status, err)
	}
	return status, JobError(status)
}

// JobError returns the error with which a command exits after following a job, or nil if the job succeeded.
func JobError(status protocol.Status) error {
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

// Failed marks a status as failed by an error from outside the job, such as a bad job file.
func Failed(status protocol.Status, err error) protocol.Status {
	status.State, status.Error = protocol.Failed, fault.From(err)
	if status.Owner == "" { // No coordinator has accepted the job.
		status.Owner = client.Owner()
		status.Pool = cmp.Or(status.Pool, status.Owner)
	}
	if status.Error.Class == fault.Killed {
		status.State = protocol.Killed
	}
	return status
}

// PlannedMachines returns the machines that a run would plan its splits for: this one, or the cluster's live executors.
// With --slots it is this one even if there is a cluster. Like a run, it refuses a pool that the cluster lacks.
func (d *Driver) PlannedMachines(ctx context.Context, job *plan.Job) (machines []protocol.Machine, err error) {
	if d.Cluster == "" || d.HasFlag("slots") {
		return []protocol.Machine{d.LocalOptions().Offer()}, nil
	}
	ctx, catalog, disconnect, err := d.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer disconnect()
	if err := catalog.Cluster.CheckPool(ctx, job); err != nil {
		return nil, err
	}
	nodes, err := catalog.Nodes(ctx)
	for _, node := range nodes {
		if node.State == protocol.Live {
			machines = append(machines, node.Machine)
		}
	}
	if err == nil && machines == nil {
		return nil, fault.New(fault.Refused, "the cluster has no live executor, and its slots decide the tasks").
			WithNext("start one, or pass --slots N")
	}
	return machines, err
}
