package cli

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

// Withhold takes a job's Notify away if its variable is set here and the job goes to a cluster, where
// it may not be. The caller follows the job to its end, and then passes the result to Post.
func (e *Engine) Withhold(job *plan.Job) (withheld *plan.Notify) {
	if to := job.Notify; to != nil && to.URLEnv != "" && os.Getenv(to.URLEnv) != "" && e.Resolve() == nil && e.Cluster != "" {
		withheld, job.Notify = to, nil
	}
	return withheld
}

// Post posts a status to the Notify that was withheld from its job or, if the job never got as far as
// an ID, to the one that it has. Either may be nil. It goes on after an interrupt, for its own bounded time.
func Post(ctx context.Context, status protocol.Status, withheld, given *plan.Notify) protocol.Status {
	if withheld == nil && status.ID == "" {
		withheld = given
	}
	if err := notify.Send(context.WithoutCancel(ctx), withheld, status); err != nil {
		status.Warnings = append(status.Warnings, err.Error())
	}
	return status
}

// WarnUrgently prints the warnings that even --quiet must show: a post that failed, and a loop that
// never settled. It is for where no summary will show the job's warnings.
func WarnUrgently(stderr io.Writer, status protocol.Status) {
	for _, warning := range status.Warnings {
		if IsUrgent(warning) {
			fmt.Fprintln(stderr, "sluice: warning:", terminal.Escape(warning))
		}
	}
}

// IsUrgent reports whether WarnUrgently would print a warning.
func IsUrgent(warning string) bool {
	return notify.IsWarning(warning) || protocol.IsLoopLimitWarning(warning)
}

// WithSession lends a quiet Session to a command that runs many jobs like the one given. The status
// and error are those of the Session itself, as for a job that could not start.
func (e Engine) WithSession(ctx context.Context, job *plan.Job, stderr io.Writer, use func(context.Context, *Session)) (protocol.Status, error) {
	e.Quiet = true
	return e.withSession(ctx, job, stderr, func(ctx context.Context, s *Session) (protocol.Status, error) {
		use(ctx, s)
		return protocol.Status{}, nil
	})
}
