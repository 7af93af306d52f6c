package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"sluice/cmd/sluice/backfill"
	"sluice/cmd/sluice/display"
	"sluice/cmd/sluice/driver"
	dataoutput "sluice/internal/data/output"
	"sluice/internal/fault"
	"sluice/internal/frontend/jobfile"
	"sluice/internal/frontend/ship"
	"sluice/internal/frontend/template"
	"sluice/internal/frontend/terminal"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

type backfillOptions struct {
	runOptions
	from, to, every string
	parallel        int

	// The prepare method sets the fields below.
	path  string
	job   *plan.Job
	files *ship.Bundle
	runs  []backfill.Run
}

func newBackfillCommand() *cobra.Command {
	var o backfillOptions
	command := &cobra.Command{
		Use:   "backfill JOB --from DATE --to DATE",
		Short: "Run a job once for each of a stretch of dates",
		Long: "Run a job once for each date, as if it were given to --at, on this machine or a cluster.\n" +
			"Finished dates are skipped, unless --if-exists says otherwise, and one that fails does not\n" +
			"stop the others. It ends with a table of the results.\n\n" + exitCodeHelp,
		Example: "  sluice backfill job.toml --from 2026-12-01 --to 2026-12-24",
		Args:    oneJobFile,
		RunE:    func(cmd *cobra.Command, args []string) error { return o.backfill(cmd, args[0]) },
	}
	flags := command.Flags()
	addTimeFlag(flags, &o.from, "from", "the first run's `TIME`, such as 2026-12-01 or 2026-12-01T02:15")
	addTimeFlag(flags, &o.to, "to", "the last run's `TIME`")
	flags.StringVar(&o.every, "every", "day", "the `STEP` between runs: hour, day, week or month")
	flags.IntVar(&o.parallel, "parallel", 3, "keep `N` runs going at once")
	o.addFlags(flags, "write `DIR`, which needs a {{date}}, instead of the job's output", "print a list of the jobs' statuses instead of the table")
	return command
}

func (o *backfillOptions) backfill(cmd *cobra.Command, path string) error {
	o.path, o.overrides.IfExists = path, cmp.Or(o.overrides.IfExists, "skip")
	stderr := cmd.ErrOrStderr()
	if err := o.prepare(cmd); err != nil {
		driver.PrintUrgentWarnings(stderr, o.refuse(cmd.Context(), path, err))
		return err
	}
	taken := o.driver.TakeNotify(o.job)
	if !o.driver.Quiet {
		var reported sync.Map // The IDs of the runs whose wait for input has been reported.
		o.driver.OnStatus = func(status protocol.Status) {
			if !strings.HasPrefix(status.WaitingFor, "input") {
				return
			}
			if _, repeated := reported.LoadOrStore(status.ID, true); !repeated {
				fmt.Fprintf(stderr, "sluice: %s is waiting for %s\n", backfill.Label(status.RunTime), terminal.Escape(status.WaitingFor))
			}
		}
	}
	var results []backfill.Result
	quiet := o.driver
	quiet.Quiet = true
	session, err := quiet.WithSession(cmd.Context(), o.job, stderr, func(ctx context.Context, s *driver.Session) (protocol.Status, error) {
		results = backfill.RunAll(ctx, o.job.Name, o.runs, o.parallel, func(at time.Time) protocol.Status {
			status := o.driver.Conclude(ctx, o.runAt(ctx, s, at), taken, o.job.Notify)
			if !o.driver.Quiet {
				fmt.Fprintf(stderr, "sluice: %s %s\n", backfill.Label(at), status.State)
				here, _ := os.Getwd() // If Getwd fails, paths are shown in full.
				fmt.Fprint(stderr, display.Locations("removed", shortenAll(here, status.Removed), len(status.Removed)))
			}
			return status
		})
		return protocol.Status{}, nil
	})
	if err != nil {
		session.Output = template.Show(session.Output)
		driver.PrintUrgentWarnings(stderr, o.driver.Conclude(cmd.Context(), session, taken, o.job.Notify))
		return err
	}
	for i, result := range results {
		if failure := result.Status.Error; failure != nil && errors.Is(failure, backfill.ErrNeededRunFailed) {
			results[i].Status = o.driver.Conclude(cmd.Context(), result.Status, nil, nil) // No notification: the run that it needed has sent one.
		}
	}
	return o.reportAll(cmd, results, session.Warnings)
}

func (o *backfillOptions) prepare(cmd *cobra.Command) (err error) {
	switch {
	case o.from == "" || o.to == "":
		return fault.New(fault.Refused, "backfill needs --from and --to, as in --from 2026-12-01 --to 2026-12-24")
	case o.parallel < 1:
		return fault.New(fault.Refused, "--parallel must be at least 1")
	case o.overrides.Output == jobfile.Stdout:
		return fault.New(fault.Refused, "a backfill cannot print its results; use run with --at")
	}
	if err := o.check(cmd); err != nil {
		return err
	}
	if err := o.driver.Resolve(); err != nil {
		return err
	}
	o.overrides.SecretFiles = o.driver.SecretFiles()
	if o.job, o.files, err = jobfile.CompileUnbound(o.path, o.overrides); err != nil {
		return err
	}
	from, fromErr := readTime(o.job, "--from", o.from)
	to, toErr := readTime(o.job, "--to", o.to)
	if err := cmp.Or(fromErr, toErr); err != nil {
		return err
	}
	o.runs, err = backfill.Plan(o.job, from, to, o.every)
	return err
}

func (o *backfillOptions) runAt(ctx context.Context, s *driver.Session, at time.Time) protocol.Status {
	job, files, err := o.planAt(at)
	if err != nil {
		return driver.Failed(protocol.Status{Name: o.job.Name, RunTime: at}, err)
	}
	job.Notify, job.Output.KeepFrom = o.job.Notify, o.runs[0].At.Truncate(time.Second)
	if job.WaitForInput > 0 {
		// Do not wait for the input of a date whose output is finished. That input did arrive, so if it is missing now
		// it was deleted. If the output cannot be opened, the run will report it.
		if finished, _ := dataoutput.Open(ctx, job.Output.Location, job.Output.SingleFile); finished != nil {
			job.WaitForInput = 0
		}
	}
	status, _ := s.Run(ctx, job, files) // The error can be ignored, since the status holds it too.
	return status
}

// planAt returns the plan for one time. It recompiles the job file only if the shipped files depend on the date.
func (o *backfillOptions) planAt(at time.Time) (*plan.Job, *ship.Bundle, error) {
	if o.job.DatedFiles {
		overrides := o.overrides
		overrides.At = at.Format(time.RFC3339)
		return jobfile.Compile(o.path, overrides)
	}
	job, err := template.Bind(o.job, at)
	return job, o.files, err
}

func (o *backfillOptions) reportAll(cmd *cobra.Command, results []backfill.Result, warnings []string) error {
	failure := backfill.Failure(cmd.Context(), results, len(o.runs))
	canResume := func(result backfill.Result) bool { return driver.CanResume(result.Status) }
	if failure != nil && !o.job.Unobserved && slices.ContainsFunc(results, canResume) {
		failure = driver.WithResume(failure, driver.ResumeCommand(os.Args, time.Time{}, o.job))
	}
	verbose := failure != nil || !o.driver.Quiet
	shown := func(warning string) bool { return verbose || driver.IsUrgent(warning) }
	for _, warning := range backfill.Warnings(results, warnings, shown) {
		fmt.Fprintln(cmd.ErrOrStderr(), "sluice: warning:", terminal.Escape(warning))
	}
	switch {
	case o.json:
		return errors.Join(failure, json.NewEncoder(cmd.OutOrStdout()).Encode(results))
	case verbose:
		here, _ := os.Getwd() // If Getwd fails, paths are shown in full.
		return errors.Join(failure, backfill.WriteTable(cmd.OutOrStdout(), results, here))
	}
	return nil
}
