package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"sluice/internal/cli"
	"sluice/internal/display"
	"sluice/internal/fault"
	"sluice/internal/hadoop"
	"sluice/internal/hadoop/builtin"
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
	engine   cli.Engine
	printJob bool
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
	options.engine.AddFlags(cmd.Flags())
	cmd.Flags().BoolVar(&options.printJob, "print-job", false, "print the nearest job.toml instead of running")
	return cmd
}

func (o *streamingOptions) run(cmd *cobra.Command, words []string) error {
	stderr := cmd.ErrOrStderr()
	args, err := hadoop.ParseArgs(words, cmd.Flags())
	if err != nil {
		misuse := fault.From(err)
		misuse.Next = cmd.CommandPath() + " -help"
		return streamingFailure(stderr, misuse, streamingFailed)
	}
	if args.WantsHelp() {
		return cmd.Help()
	}
	job, err := hadoop.Compile(args)
	if err != nil {
		return streamingFailure(stderr, err, streamingFailed)
	}
	reporter := &hadoop.Reporter{Out: stderr}
	reporter.Warn(job.Warnings)
	if o.printJob {
		_, err := fmt.Fprint(cmd.OutOrStdout(), job.JobFile())
		return err
	}
	return o.launch(cmd.Context(), job, reporter)
}

func (o *streamingOptions) launch(ctx context.Context, job *hadoop.Job, reporter *hadoop.Reporter) error {
	shipped, err := job.Bundle()
	if err != nil {
		return streamingFailure(reporter.Out, err, streamingFailed)
	}
	engine, quiet := o.engine, o.engine.Quiet
	if engine.Quiet = true; !quiet {
		engine.Watch = reporter.Update
	}
	status, err := engine.Run(ctx, job.Plan, shipped, reporter.Out)
	if !quiet && status.State.Ended() {
		reporter.Warn(status.Warnings)
		reporter.Finish(job, status)
	}
	if err == nil {
		return nil
	}
	switch class := fault.From(err).Class; class {
	case fault.Refused, fault.Locked, fault.Unreachable:
		return streamingFailure(reporter.Out, err, streamingNotLaunched)
	default:
		return streamingFailure(reporter.Out, err, exitStatus(exitCode(class)))
	}
}

// streamingFailure explains an error, and ends with the line that Hadoop's client ends with.
func streamingFailure(stderr io.Writer, err error, status exitStatus) error {
	display.Failure(stderr, fault.From(err))
	_, _ = fmt.Fprintln(stderr, "Streaming Command Failed!")
	return status
}

// newHadoopClassCommand is what a task runs in place of one of Hadoop's built-in classes.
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
