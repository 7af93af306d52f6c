package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"sluice/internal/fault"
	"sluice/internal/frontend/terminal"
	"sluice/internal/protocol"
)

func newKillCommand() *cobra.Command {
	var q query
	command := &cobra.Command{
		Use:   "kill ID",
		Short: "Stop a job without publishing anything",
		Long: "Stop a job, and wait until its commands have ended and its unfinished files are gone.\n" +
			"It exits with 1 if the job has published its output, or begun to.\n" + idHelp,
		Example: "  sluice kill last",
	}
	return q.bindToJob(command, 0, func(ctx context.Context, id string, _ []string) error {
		status, err := q.catalog.Kill(ctx, id)
		if err != nil {
			return err
		}
		switch status.State {
		case protocol.Killed:
			q.inform("job %s was killed", terminal.Escape(status.Name))
		case protocol.Succeeded:
			err = fault.New(fault.Failed, "too late to kill job %s: it has succeeded", status.Name)
		default:
			q.inform("job %s had already ended: %s", terminal.Escape(status.Name), status.State)
		}
		if q.json {
			err = errors.Join(err, q.printJSON(status))
		}
		return err
	})
}
