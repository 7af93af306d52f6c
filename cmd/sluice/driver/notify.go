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

// A coordinator posts the status of every job that reaches it with a Notify. This file sees to the rest.

// TakeNotify takes a job's Notify away if its variable is set here and the job goes to a cluster, where
// it may not be. The caller follows the job to its end, and then passes the result to Post.
func (d *Driver) TakeNotify(job *plan.Job) (withheld *plan.Notify) {
	if to := job.Notify; to != nil && to.URLEnv != "" && os.Getenv(to.URLEnv) != "" && d.Resolve() == nil && d.Cluster != "" {
		withheld, job.Notify = to, nil
	}
	return withheld
}

// Post posts a status to the Notify that was withheld from its job or, if the job never got as far as
// an ID, to the one that it has. Either may be nil. It goes on after an interrupt, for its own bounded time.
func Notify(ctx context.Context, status protocol.Status, withheld, given *plan.Notify) protocol.Status {
	if withheld == nil && status.ID == "" {
		withheld = given
	}
	if err := notify.Send(context.WithoutCancel(ctx), withheld, status); err != nil {
		status.Warnings = append(status.Warnings, err.Error())
	}
	return status
}

// PrintUrgentWarnings prints the warnings that even --quiet must show: a post that failed, and a loop that
// never settled. It is for where no summary will show the job's warnings.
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
