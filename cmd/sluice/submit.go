package main

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"sluice/cmd/sluice/driver"
)

func newSubmitCommand() *cobra.Command {
	options := runOptions{detach: true}
	command := &cobra.Command{
		Use:   "submit JOB",
		Short: "Hand a job to a cluster, and print its ID",
		Long: "Hand a job to a cluster, and print its ID. From then on the job survives this command,\n" +
			"the executors and the coordinator.\n\n" + exitCodeHelp,
		Example: `  id=$(sluice submit job.toml --cluster nats://head:4222)
  sluice wait "$id" --cluster nats://head:4222`,
		Args: oneJobFile,
		RunE: func(cmd *cobra.Command, args []string) error {
			status, err := options.run(cmd, args[0])
			driver.PrintUrgentWarnings(cmd.ErrOrStderr(), status)
			if options.json {
				return errors.Join(err, json.NewEncoder(cmd.OutOrStdout()).Encode(status))
			} else if err == nil {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), status.ID)
			}
			return err
		},
	}
	addAtFlag(command.Flags(), &options.overrides)
	options.addFlags(command.Flags(), "write `DIR` instead of the job's output", "print the job's status instead of its ID")
	for _, local := range []string{"slots", "memory", "memory-for-tasks", "gpus", "label", "scratch", "keep", "keep-jobs", "keep-size", "log-level"} {
		command.Flags().Lookup(local).Hidden = true
	}
	return command
}
