package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"sluice/cmd/sluice/display"
	"sluice/cmd/sluice/driver"
	"sluice/internal/fault"
	"sluice/internal/frontend/jobfile"
	"sluice/internal/frontend/template"
	"sluice/internal/frontend/terminal"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

func newScheduleCommand() *cobra.Command {
	command := asGroup(&cobra.Command{
		Use:   "schedule",
		Short: "Have a cluster run jobs at set times",
		Long:  "Have a cluster's coordinator run jobs at the times that their [schedule] tables give.",
		Example: `  sluice schedule add nightly.toml --cluster nats://head:4222
  sluice schedule list --cluster nats://head:4222`,
	})
	command.AddCommand(
		newScheduleAddCommand(),
		newScheduleListCommand(),
		newScheduleChangeCommand(protocol.PauseSchedule, "paused", "Start no more of a schedule's runs"),
		newScheduleChangeCommand(protocol.ResumeSchedule, "resumed", "End a pause, without running the times that passed in it"),
		newScheduleChangeCommand(protocol.RemoveSchedule, "removed", "Forget a schedule"),
	)
	return command
}

// bindToSchedules is like bind, but requires a cluster.
func (q *query) bindToSchedules(command *cobra.Command, run func(ctx context.Context, args []string) error) *cobra.Command {
	return q.bind(command, func(ctx context.Context, args []string) error {
		if err := q.settings.NeedCluster("schedule"); err != nil {
			refusal := fault.From(err)
			refusal.Next += "; on one machine, put `sluice run JOB --quiet` in your crontab"
			return refusal
		}
		return run(ctx, args)
	})
}

type scheduleAddOptions struct {
	query
	overrides jobfile.Overrides
	since     string
	replace   bool
}

func newScheduleAddCommand() *cobra.Command {
	var o scheduleAddOptions
	command := &cobra.Command{
		Use:   "add JOB",
		Short: "Add a job's schedule, or update it",
		Long: "Store a job, with the files that it ships, under its name. Later edits take effect only when\n" +
			"it is added again.",
		Example: "  sluice schedule add nightly.toml --cluster nats://head:4222",
		Args:    oneJobFile,
	}
	o.bindToSchedules(command, func(ctx context.Context, args []string) error { return o.add(ctx, args[0]) })
	addSetFlag(command.Flags(), &o.overrides)
	addTimeFlag(command.Flags(), &o.since, "since", "take a new schedule's times from `TIME` on as missed, for catch_up to run")
	command.Flags().BoolVar(&o.replace, "replace", false, "update the schedule of this name even if it came from another file")
	return command
}

func (o *scheduleAddOptions) add(ctx context.Context, path string) (err error) {
	o.overrides.SecretFiles = o.settings.SecretFiles()
	job, files, err := jobfile.CompileUnbound(path, o.overrides)
	if err != nil {
		return err
	}
	if job.Schedule == nil {
		return fault.New(fault.Refused, `%s has no [schedule]; end it with that heading and a line such as cron = "15 2 * * *"`, path)
	}
	if job.DatedFiles {
		return fault.New(fault.Refused, "%s ships a file with a date in its path, but a schedule ships its files only once; make this one a side input", path)
	}
	request := protocol.ScheduleRequest{Replace: o.replace}
	if request.File, err = jobfile.CanonicalPath(path); err != nil {
		return err
	}
	if !job.Unobserved && !job.Schedule.OnInput {
		args := []string{"sluice", "run", request.File, "--cluster", o.settings.Cluster}
		for _, assignment := range o.overrides.Set {
			args = append(args, "--set", assignment)
		}
		job.ResumeCommand = driver.ResumeCommand(args, time.Time{}, job) // The coordinator adds each run's --at.
	}
	if o.since != "" {
		if request.Since, err = readTime(job, "--since", o.since); err != nil {
			return err
		}
	}
	answer, err := o.catalog.Cluster.AddSchedule(ctx, job, files, request)
	if err != nil {
		return err
	}
	warnings, done := answer.Status.Warnings, "added"
	if answer.Existed {
		done = "updated"
	}
	if answer.Existed && o.since != "" {
		warnings = append(warnings, "--since is for a new schedule; sluice backfill runs past dates")
	}
	if !job.Schedule.OnInput && !template.HasDates(job.Output.Location) && job.Output.IfExists != plan.Replace && job.Output.IfExists != plan.Update {
		warnings = append(warnings, `only one run can write the output; put {{date}} in it, or set if_exists = "replace"`)
	}
	err = o.reportSchedule(answer.Schedules[0], done)
	for _, warning := range warnings {
		o.inform("warning: %s", terminal.Escape(warning))
	}
	return err
}

func (q *query) reportSchedule(schedule protocol.Schedule, done string) error {
	switch {
	case schedule.Next != nil:
		done += fmt.Sprintf("; its next time is %s %s", schedule.Next.Format("2006-01-02 15:04"), schedule.Timezone)
	case schedule.OnInput && !schedule.Paused && done != "removed":
		done += "; it runs whenever its input changes"
	case schedule.Paused && done == "updated":
		done += ", and is still paused"
	}
	if schedule.Running != nil {
		done += fmt.Sprintf("; job %.8s is still running", schedule.Running.ID)
	}
	q.inform("schedule %s %s", terminal.Escape(schedule.Name), done)
	if q.json {
		return q.printJSON(schedule)
	}
	return nil
}

func newScheduleListCommand() *cobra.Command {
	var q query
	command := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "Show each schedule's next time and last result",
		Example: "  sluice schedule list --cluster nats://head:4222",
		Args:    noArguments,
	}
	return q.bindToSchedules(command, func(ctx context.Context, _ []string) error {
		schedules, err := q.catalog.Cluster.Schedules(ctx)
		if err != nil {
			return err
		}
		return printList(&q, schedules, display.Schedules, "there are no schedules; sluice schedule add JOB makes one")
	})
}

func newScheduleChangeCommand(verb protocol.ScheduleVerb, done, short string) *cobra.Command {
	var q query
	command := &cobra.Command{
		Use:     string(verb) + " NAME",
		Short:   short,
		Long:    short + ". A run that is under way goes on.\nThe job's file may stand for its name.",
		Example: "  sluice schedule " + string(verb) + " nightly --cluster nats://head:4222",
		Args:    arguments(1, "one schedule"),
	}
	return q.bindToSchedules(command, func(ctx context.Context, args []string) error {
		request := protocol.ScheduleRequest{Verb: verb, Name: args[0]}
		if info, err := os.Stat(args[0]); err == nil && info.Mode().IsRegular() && filepath.Ext(args[0]) == ".toml" {
			request.Name, _ = jobfile.LoadNotify(args[0])
			if request.File, err = jobfile.CanonicalPath(args[0]); err != nil {
				return err
			}
		}
		schedule, err := q.catalog.Cluster.ChangeSchedule(ctx, request)
		if err != nil {
			return err
		}
		return q.reportSchedule(schedule, done)
	})
}
