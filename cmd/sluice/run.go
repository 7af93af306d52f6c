package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"sluice/cmd/sluice/display"
	"sluice/cmd/sluice/driver"
	"sluice/conf"
	"sluice/internal/fault"
	"sluice/internal/frontend/calendar"
	"sluice/internal/frontend/jobfile"
	"sluice/internal/frontend/ship"
	"sluice/internal/plan"
	"sluice/internal/protocol"
	"sluice/internal/storage"
)

type runOptions struct {
	driver    driver.Driver
	overrides jobfile.Overrides
	json      bool
	// detach makes `sluice run` return once the cluster has accepted the job. `sluice submit` sets it.
	detach bool
}

func newRunCommand() *cobra.Command {
	var options runOptions
	var watch bool
	command := &cobra.Command{
		Use:   "run JOB",
		Short: "Run a job file and follow it to its end",
		Long:  "Run a job file on this machine, or on a cluster, and follow it to its end.\n\n" + exitCodeHelp,
		Example: `  sluice run job.toml
  sluice run job.toml --input 'samples/*.log' --output -
  sluice run job.toml --quiet --if-exists skip
  sluice run job.toml --resume
  sluice run job.toml --watch
  sluice run job.toml --ssh a,b,c`,
		Args: oneJobFile,
		RunE: func(cmd *cobra.Command, args []string) error {
			if watch {
				return options.watch(cmd, args[0])
			} else if options.overrides.MinInterval != nil {
				return fault.New(fault.Refused, "--min-interval needs --watch")
			}
			status, err := options.run(cmd, args[0])
			return options.report(cmd, status, err)
		},
	}
	addAtFlag(command.Flags(), &options.overrides)
	command.Flags().BoolVar(&watch, "watch", false, "keep the output up to date: run again, incrementally, whenever the input or the job changes")
	command.Flags().Func("min-interval", "with --watch, start runs at least this `TIME` apart; default: the job's min_interval, or 1s", func(text string) error {
		if interval, err := time.ParseDuration(text); err == nil && interval == 0 {
			options.overrides.MinInterval = &interval
			return nil
		}
		interval, err := conf.ParseDuration(text)
		options.overrides.MinInterval = &interval
		return err
	})
	options.addFlags(command.Flags(), "write `DIR` instead of the job's output; - prints the result", "print the job's final status on stdout")
	return command
}

// addFlags adds the flags that run, submit and backfill share.
func (o *runOptions) addFlags(flags *pflag.FlagSet, outputUsage, jsonUsage string) {
	flags.SortFlags = false
	flags.StringArrayVar(&o.overrides.Input, "input", nil, "read `PATH`, a file, folder or glob, instead of the job's input; may be repeated")
	flags.StringVar(&o.overrides.Output, "output", "", outputUsage)
	flags.StringVar(&o.overrides.IfExists, "if-exists", "", "`HOW` to treat an output that exists: fail, skip, replace or update")
	addSetFlag(flags, &o.overrides)
	flags.BoolVar(&o.overrides.Resume, "resume", false, "keep the unchanged tasks that the last run for this output finished, if it did not succeed")
	flags.BoolVar(&o.json, "json", false, jsonUsage)
	if !o.detach {
		o.driver.AddLaunchFlags(flags)
	}
	o.driver.AddFlags(flags)
}

func oneJobFile(cmd *cobra.Command, args []string) error {
	switch {
	case len(args) == 1:
		inside := filepath.Join(args[0], "job.toml")
		if _, err := os.Stat(inside); err == nil && args[0] != "" {
			return fmt.Errorf("%s is a folder; did you mean %s?", args[0], inside)
		}
		return nil
	case len(args) > 1 && cmd.Flags().Changed("input"):
		return fmt.Errorf("name one job file, not %d; quote a glob, or repeat --input for each path", len(args))
	default:
		return fmt.Errorf("name one job file, as in: %s job.toml", cmd.CommandPath())
	}
}

func (o *runOptions) run(cmd *cobra.Command, path string) (status protocol.Status, err error) {
	ctx := cmd.Context()
	if err := o.check(cmd); err != nil {
		return o.refuse(ctx, path, err), err
	}
	if err := o.driver.Resolve(); err != nil {
		return o.refuse(ctx, path, err), err
	}
	o.overrides.SecretFiles = o.driver.SecretFiles()
	job, files, err := jobfile.Compile(path, o.overrides)
	if err != nil {
		return o.refuse(ctx, path, err), err
	}
	return o.runCompiled(cmd, job, files)
}

func (o *runOptions) runCompiled(cmd *cobra.Command, job *plan.Job, files *ship.Bundle) (status protocol.Status, err error) {
	ctx, stderr := cmd.Context(), cmd.ErrOrStderr()
	if !job.Unobserved && !job.Continuous {
		job.ResumeCommand = driver.ResumeCommand(os.Args, job.DefaultRunTime, job)
	}
	var taken *plan.Notify
	if !o.detach {
		taken = o.driver.TakeNotify(job)
	}
	switch {
	case o.detach:
		status, err = o.driver.Submit(ctx, job, files, stderr)
	case o.overrides.Output == jobfile.Stdout:
		status, err = o.driver.Print(ctx, *job, files, cmd.OutOrStdout(), stderr)
	default:
		status, err = o.driver.Run(ctx, job, files, stderr)
	}
	if driver.CanResume(status) {
		status, err = offerResume(status, err, job.ResumeCommand)
	}
	return o.driver.Conclude(ctx, status, taken, job.Notify), err
}

// offerResume adds the resume command to both the status and the error of a failed job.
func offerResume(status protocol.Status, err error, command string) (protocol.Status, error) {
	status.Error = driver.WithResume(status.Error, command)
	return status, driver.WithResume(err, command)
}

// refuse returns the status of a job that could not be compiled. It records that, and notifies if the job file names a target.
func (o *runOptions) refuse(ctx context.Context, path string, err error) protocol.Status {
	name, to := jobfile.LoadNotify(path)
	at, atErr := calendar.Parse(o.overrides.At, time.UTC) // Use UTC, since the job's time zone may be unreadable.
	if atErr != nil {
		at = time.Now().UTC()
	}
	return o.driver.Conclude(ctx, driver.Failed(protocol.Status{Name: name, RunTime: at}, err), nil, to)
}

func (o *runOptions) check(cmd *cobra.Command) error {
	switch {
	case cmd.Flags().Changed("output") && o.overrides.Output == "":
		// This is most likely an unset shell variable, so do not fall back to the job's own output.
		return fault.New(fault.Refused, "--output is empty")
	case o.json && o.overrides.Output == jobfile.Stdout:
		return fault.New(fault.Refused, "--json and --output - both print to stdout; choose one")
	case o.detach && o.overrides.Output == jobfile.Stdout:
		return fault.New(fault.Refused, "submit does not wait for the result, so it cannot print it; use run")
	case o.detach:
		return o.driver.NeedCluster("submit")
	}
	return nil
}

// report prints how the job ended, and returns the failure for main to print.
func (o *runOptions) report(cmd *cobra.Command, status protocol.Status, failure error) error {
	if o.json {
		failure = errors.Join(failure, json.NewEncoder(cmd.OutOrStdout()).Encode(status))
	}
	if failure == nil && !o.driver.Quiet {
		here, _ := os.Getwd() // If Getwd fails, the path is shown in full.
		status.Output = storage.Shorten(here, status.Output)
		status.Removed = shortenAll(here, status.Removed)
		display.Summary(cmd.ErrOrStderr(), status)
	} else {
		driver.PrintUrgentWarnings(cmd.ErrOrStderr(), status)
	}
	return failure
}

// shortenAll returns locations relative to a folder, where they lie in it.
func shortenAll(folder string, locations []string) (short []string) {
	for _, location := range locations {
		short = append(short, storage.Shorten(folder, location))
	}
	return short
}
