package main

import (
	"context"

	"github.com/spf13/cobra"

	"sluice/cmd/sluice/driver"
	"sluice/internal/fault"
	"sluice/internal/protocol"
)

func newWaitCommand() *cobra.Command {
	var q query
	var options runOptions
	command := &cobra.Command{
		Use:     "wait ID",
		Short:   "Follow a job to its end",
		Long:    "Follow a job to its end, and exit as sluice run would. Ctrl-C leaves the job running.\n" + idHelp + "\n\n" + exitCodeHelp,
		Example: "  sluice wait last",
	}
	command.PreRun = func(cmd *cobra.Command, _ []string) { q.settings.AwaitRestart(cmd.ErrOrStderr(), q.quiet) }
	return q.bindToJob(command, 0, func(ctx context.Context, id string, _ []string) error {
		options.json, options.driver.Quiet = q.json, q.quiet
		progress := options.driver.NewProgress(q.cmd.ErrOrStderr())
		status, err := q.catalog.Follow(ctx, id, progress.Update)
		progress.Close()
		if err != nil && ctx.Err() != nil {
			return fault.New(fault.Killed, "stopped waiting; job %s goes on", id)
		} else if err != nil {
			return driver.ExplainDisconnect(id, err)
		}
		err = driver.JobError(status)
		if status.State == protocol.Killed {
			err = fault.New(fault.Killed, "job %s was killed", status.Name)
		}
		if command := driver.StoredResumeCommand(ctx, q.catalog, status); command != "" {
			status, err = offerResume(status, err, command)
		}
		return options.report(q.cmd, status, err)
	})
}
