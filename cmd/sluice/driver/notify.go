package driver

import (
	"context"
	"fmt"
	"io"
	"os"

	"sluice/coordinator/notify"
	"sluice/internal/frontend/terminal"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// The coordinator sends the notification for any job that reaches it with a Notify. This file handles the other
// cases: jobs refused before submission, and URLs that only this process knows.

// TakeNotify removes and returns a job's Notify if its URL comes from a variable that is set here, since a remote
// coordinator may not have that variable. The caller must pass the result to Notify when the job ends.
func (d *Driver) TakeNotify(job *plan.Job) (taken *plan.Notify) {
	if to := job.Notify; to != nil && to.URLEnv != "" && os.Getenv(to.URLEnv) != "" && d.Resolve() == nil && d.Cluster != "" {
		taken, job.Notify = to, nil
	}
	return taken
}

// Notify sends a notification to taken, if TakeNotify returned one, or to given if the job was never submitted.
// Either may be nil. It continues after ctx ends, and adds a failure to the warnings.
func Notify(ctx context.Context, status protocol.Status, taken, given *plan.Notify) protocol.Status {
	if taken == nil && status.ID == "" {
		taken = given
	}
	if err := notify.Send(context.WithoutCancel(ctx), taken, status); err != nil {
		status.Warnings = append(status.Warnings, err.Error())
	}
	return status
}

// PrintUrgentWarnings prints the warnings that must be seen even with --quiet: a failed notification, and a loop
// that did not converge. Call it when no summary is printed.
func PrintUrgentWarnings(stderr io.Writer, status protocol.Status) {
	for _, warning := range status.Warnings {
		if IsUrgent(warning) {
			fmt.Fprintln(stderr, "sluice: warning:", terminal.Escape(warning))
		}
	}
}

// IsUrgent reports whether PrintUrgentWarnings would print a warning.
func IsUrgent(warning string) bool {
	return notify.IsWarning(warning) || protocol.IsLoopLimitWarning(warning)
}
