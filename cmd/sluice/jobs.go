package main

import (
	"context"

	"github.com/spf13/cobra"

	"sluice/cmd/sluice/display"
	"sluice/cmd/sluice/driver"
	"sluice/internal/protocol"
)

func newJobsCommand() *cobra.Command {
	var q query
	var limit uint
	command := &cobra.Command{
		Use:     "jobs",
		Short:   "List jobs, the latest first",
		Long:    "List a cluster's jobs, or else this user's local runs, the latest first.",
		Example: "  sluice jobs --limit 10",
		Args:    noArguments,
	}
	command.Flags().UintVarP(&limit, "limit", "n", 0, "list only the latest `N`")
	return q.bind(command, func(ctx context.Context, _ []string) error {
		jobs, err := q.catalog.Jobs(ctx)
		if err != nil {
			return err
		}
		if limit > 0 {
			jobs = jobs[:min(uint(len(jobs)), limit)]
		}
		if q.json {
			return q.printJSON(protocol.ListJobs(jobs))
		}
		return printList(&q, jobs, display.Jobs, "there are no jobs yet")
	})
}

// An attemptJSON is one element of the list that status --attempts --json prints.
type attemptJSON struct {
	protocol.Attempt
	Task string `json:"task"`
}

func newStatusCommand() *cobra.Command {
	var q query
	var listAttempts bool
	command := &cobra.Command{
		Use:     "status ID",
		Short:   "Show how a job stands",
		Long:    "Show how a job stands, or how it ended. It exits with 0 whatever the job's state.\n" + idHelp,
		Example: "  sluice status last --json",
	}
	command.Flags().BoolVar(&listAttempts, "attempts", false, "list the job's attempts instead")
	return q.bindToJob(command, 0, func(ctx context.Context, id string, _ []string) error {
		job, attempts, err := q.catalog.Job(ctx, id)
		if err != nil {
			return err
		}
		if command := driver.StoredResumeCommand(ctx, q.catalog, protocol.Status(job.Status)); command != "" {
			job.Status.Error = driver.WithResume(job.Status.Error, command)
		}
		switch {
		case listAttempts && q.json:
			shown := make([]attemptJSON, len(attempts))
			for i, attempt := range attempts {
				shown[i] = attemptJSON{attempt, attempt.Task()}
			}
			return q.printJSON(shown)
		case listAttempts:
			return display.Attempts(q.cmd.OutOrStdout(), attempts)
		case q.json:
			return q.printJSON(protocol.ListedJob(job))
		default:
			return display.Job(q.cmd.OutOrStdout(), job)
		}
	})
}
