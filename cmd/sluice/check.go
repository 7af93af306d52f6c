package main

import (
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"sluice/cmd/sluice/check"
	"sluice/internal/data/input/splitter"
	"sluice/internal/fault"
	"sluice/internal/frontend/jobfile"
	"sluice/internal/frontend/terminal"
)

type checkOptions struct {
	inspectOptions
	lines int
}

func newCheckCommand() *cobra.Command {
	var options checkOptions
	command := &cobra.Command{
		Use:   "check JOB",
		Short: "Try a job on a sample, and find what would make its answer wrong",
		Long: `Try a job on the first lines of its input, on this machine, and show a few lines at each stage.
It is run twice, with other splits and numbers of reducers, and with the combiner applied never, once
and twice. No output is written. The exit code is 1 if a command fails or the answers differ.`,
		Example: `  sluice check job.toml
  sluice check job.toml --lines 100000`,
		Args: oneJobFile,
		RunE: func(cmd *cobra.Command, args []string) error { return options.run(cmd, args[0]) },
	}
	command.Flags().SortFlags = false
	command.Flags().IntVar(&options.lines, "lines", 10_000, "sample `N` lines of each source")
	options.addFlags(command.Flags())
	return command
}

func (o *checkOptions) run(cmd *cobra.Command, path string) (err error) {
	const maxLines = 10_000_000 // The lines are limited because the sample's answers are compared in memory.
	if o.lines < 1 || o.lines > maxLines {
		return fault.New(fault.Refused, "--lines must be at least 1 and at most %d", maxLines)
	}
	o.overrides.Output, o.overrides.KeepLines = jobfile.Stdout, true // This makes every step write plain lines.
	if err := o.driver.Resolve(); err != nil {
		return err
	}
	o.overrides.SecretFiles = o.driver.SecretFiles()
	job, files, err := jobfile.Compile(path, o.overrides)
	if err != nil {
		return err
	}
	ctx, err := o.driver.WithNodes(cmd.Context())
	if err != nil {
		return err
	}
	if err := splitter.CheckInputs(ctx, job); err != nil {
		return err
	}
	report, err := check.Run(ctx, job, files, check.Options{Machine: o.driver.LocalOptions(), Lines: o.lines})
	switch {
	case err != nil:
	case o.json:
		err = json.NewEncoder(cmd.OutOrStdout()).Encode(report)
	case !o.driver.Quiet:
		err = report.PrintSample(cmd.OutOrStdout())
	}
	if err != nil || report.OK && !report.Incomplete && o.driver.Quiet {
		return err
	}
	report.PrintFindings(cmd.ErrOrStderr(), job.HasSteps())
	if !report.OK {
		return exitStatus(exitCode(fault.Failed))
	}
	verdict := "passed the check"
	if report.Incomplete {
		verdict = "could be checked only in part"
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "sluice: job %s %s\n", terminal.Escape(job.Name), verdict)
	return nil
}
