package main

import (
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"sluice/cmd/sluice/display"
	"sluice/cmd/sluice/driver"
	"sluice/cmd/sluice/streaming"
	"sluice/internal/fault"
	"sluice/internal/frontend/hadoop"
	"sluice/internal/frontend/hadoop/builtin"
	"sluice/internal/protocol"
	"sluice/internal/storage/hdfs"
)

// Hadoop Streaming's exit statuses.
const (
	streamingFailed      exitStatus = 1
	streamingNotLaunched exitStatus = 5
)

const streamingExitHelp = `Exit codes, as Hadoop's:
    0  succeeded
    1  bad usage, or the job failed
    5  the job was not started: missing input, a subfolder in the input, output exists
  130  killed or interrupted`

type streamingOptions struct {
	driver   driver.Driver
	printJob bool
	json     bool
}

func newStreamingCommand() *cobra.Command {
	var options streamingOptions
	cmd := &cobra.Command{
		Use:                "streaming OPTIONS",
		Short:              "Run a job from Hadoop Streaming's options",
		Long:               "Run a job as Hadoop Streaming would.\n\n" + hadoop.Usage + "\n\n" + streamingExitHelp,
		Example:            "  sluice streaming -files map.py,reduce.py -input logs -output hits -mapper map.py -reducer reduce.py",
		DisableFlagParsing: true, // Hadoop's long options have one hyphen.
		RunE:               options.run,
	}
	options.driver.AddFlags(cmd.Flags())
	cmd.Flags().BoolVar(&options.printJob, "print-job", false, "print the nearest job.toml instead of running")
	cmd.Flags().BoolVar(&options.json, "json", false, "print the job's final status on stdout")
	return cmd
}

func (o *streamingOptions) run(cmd *cobra.Command, words []string) error {
	args, err := hadoop.ParseArgs(words, cmd.Flags())
	if err != nil {
		return o.reject(cmd, fault.New(fault.Refused, "%w", err).
			WithNext(cmd.CommandPath()+" -help"))
	}
	if args.WantsHelp() {
		return cmd.Help()
	}
	job, err := hadoop.Compile(args)
	if err != nil {
		return o.reject(cmd, fault.New(fault.Refused, "%w", err))
	}
	reporter := &streaming.Reporter{Out: cmd.ErrOrStderr()}
	reporter.Warn(job.Warnings)
	if o.printJob {
		_, err := fmt.Fprint(cmd.OutOrStdout(), job.JobFile())
		return err
	}
	return o.launch(cmd, job, reporter)
}

func (o *streamingOptions) launch(cmd *cobra.Command, job *hadoop.Job, reporter *streaming.Reporter) error {
	hdfs.UseConfig(job.Properties)
	var downloads streaming.Downloads
	defer downloads.Close() //nolint:errcheck // Leftovers are in the temporary folder, and do not affect the result.
	ctx, err := o.driver.WithNodes(cmd.Context())
	if err != nil {
		return o.reject(cmd, err)
	}
	shipped, err := job.Bundle(o.driver.SecretFiles(), downloads.Downloader(ctx))
	if err != nil {
		return o.reject(cmd, err)
	}
	quiet := o.driver.Quiet
	o.driver.Quiet = true
	if !quiet {
		o.driver.OnStatus = reporter.Update
	}
	status, err := o.driver.Run(cmd.Context(), job.Plan, shipped, reporter.Out)
	o.driver.Conclude(cmd.Context(), status, nil, nil) // Conclude records a run that was refused before submission.
	if !quiet && status.State.Ended() {
		reporter.Warn(status.Warnings)
		reporter.Finish(job, status)
	}
	if err == nil {
		return o.report(cmd, status)
	}
	switch class := fault.From(err).Class; class {
	case fault.Refused, fault.Locked, fault.Unreachable:
		return o.fail(cmd, status, err, streamingNotLaunched)
	default:
		return o.fail(cmd, status, err, exitStatus(exitCode(class)))
	}
}

func (o *streamingOptions) report(cmd *cobra.Command, status protocol.Status) error {
	if !o.json {
		return nil
	}
	return json.NewEncoder(cmd.OutOrStdout()).Encode(status)
}

// reject reports a command line that could not be turned into a job.
func (o *streamingOptions) reject(cmd *cobra.Command, err error) error {
	return o.fail(cmd, driver.Failed(protocol.Status{}, err), err, streamingFailed)
}

// fail prints an error, followed by the closing line that Hadoop's client prints.
func (o *streamingOptions) fail(cmd *cobra.Command, status protocol.Status, err error, exit exitStatus) error {
	_ = o.report(cmd, status) // Ignore a closed stdout, since the job's failure is the error to report.
	display.Failure(cmd.ErrOrStderr(), streaming.Reword(fault.From(err)))
	fmt.Fprintln(cmd.ErrOrStderr(), "Streaming Command Failed!")
	return exit
}

// newHadoopClassCommand returns the hidden command that tasks run in place of Hadoop's built-in classes.
func newHadoopClassCommand() *cobra.Command {
	return &cobra.Command{
		Use:                builtin.Subcommand,
		Hidden:             true,
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			return builtin.Run(args, cmd.InOrStdin(), cmd.OutOrStdout())
		},
	}
}
