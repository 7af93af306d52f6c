package driver

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/google/uuid"

	"sluice/cmd/sluice/local"
	"sluice/coordinator/notify"
	"sluice/internal/cluster/launch"
	"sluice/internal/fault"
	"sluice/internal/frontend/terminal"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// The coordinator records any job that reaches it, and notifies if the job has a Notify. This file handles the other
// cases: runs refused before submission, and notifications that only this process can send.

// recordTimeout bounds the wait for a cluster when recording a refusal, since the user is waiting for the message.
const recordTimeout = 3 * time.Second

// TakeNotify removes and returns a job's Notify if it depends on this machine, which a remote coordinator may not share:
// it has a command, or its URL comes from a variable that is set here. The caller must pass the result to Conclude.
func (d *Driver) TakeNotify(job *plan.Job) (taken *plan.Notify) {
	to := job.Notify
	if to == nil || d.Resolve() != nil || d.Cluster == "" {
		return nil
	}
	if to.URLEnv != "" && os.Getenv(to.URLEnv) != "" || to.URLEnv == "" && len(to.Command) > 0 {
		taken, job.Notify = to, nil
	}
	return taken
}

// Conclude records and notifies where the coordinator cannot. It writes a refused run, which was never submitted, to
// the history. It sends a notification to the target in taken, which is the result of TakeNotify. If taken is nil and
// the run was never submitted, it uses the target in given. Conclude continues after ctx ends, and turns a failed
// notification into a warning.
func (d *Driver) Conclude(ctx context.Context, status protocol.Status, taken, given *plan.Notify) protocol.Status {
	ctx = context.WithoutCancel(ctx)
	unsubmitted := status.ID == ""
	if unsubmitted && taken == nil {
		taken = given
	}
	if unsubmitted && status.Error != nil && status.Error.Class != fault.Unreachable && status.Error.Class != fault.Killed {
		status.ID = uuid.NewString()
		if d.record(ctx, protocol.Job{Status: protocol.FullStatus(status), Submitted: time.Now()}) != nil {
			status.ID = "" // The refusal itself still reaches the user.
		}
	}
	if err := notify.Send(ctx, taken, status); err != nil {
		status.Warnings = append(status.Warnings, err.Error())
	}
	return status
}

// record writes an ended job to the history of the cluster, or of local runs.
func (d *Driver) record(ctx context.Context, job protocol.Job) error {
	if err := d.Resolve(); err != nil {
		return err
	}
	if d.Cluster == "" {
		return local.Record(ctx, d.LocalOptions(), job)
	}
	ctx, cancel := context.WithTimeout(ctx, recordTimeout)
	defer cancel()
	ctx, catalog, disconnect, err := d.Open(ctx)
	if err != nil {
		return err
	}
	defer disconnect()
	return catalog.History.Finish(ctx, job, nil, nil)
}

// PrintUrgentWarnings prints the warnings that must be seen even with --quiet: a failed notification, a host that
// was left out or lost, and a loop that did not converge. Call it when no summary is printed.
func PrintUrgentWarnings(stderr io.Writer, status protocol.Status) {
	for _, warning := range status.Warnings {
		if IsUrgent(warning) {
			fmt.Fprintln(stderr, "sluice: warning:", terminal.Escape(warning))
		}
	}
}

// IsUrgent reports whether PrintUrgentWarnings would print a warning.
func IsUrgent(warning string) bool {
	return notify.IsWarning(warning) || launch.IsWarning(warning) || protocol.IsLoopLimitWarning(warning)
}
