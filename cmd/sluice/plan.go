package main

import (
	"encoding/json"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"sluice/cmd/sluice/driver"
	"sluice/cmd/sluice/preview"
	"sluice/internal/frontend/jobfile"
	"sluice/internal/storage"
)

// inspectOptions are shared by the commands that look at a job without running it.
type inspectOptions struct {
	driver    driver.Driver
	overrides jobfile.Overrides
	json      bool
}

func (o *inspectOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringArrayVar(&o.overrides.Input, "input", nil, "read `PATH`, a file, folder or glob, instead of the job's input; may be repeated")
	flags.StringVar(&o.overrides.Output, "output", "", "take `DIR` for the job's output; nothing is written there")
	flags.StringVar(&o.overrides.IfExists, "if-exists", "", "`HOW` a run would treat an output that exists: fail, skip, replace or update")
	addTemplateFlags(flags, &o.overrides)
	flags.BoolVar(&o.json, "json", false, "print the report as JSON")
	o.driver.AddFlags(flags)
}

type planOptions struct {
	inspectOptions
	all bool
}

func newPlanCommand() *cobra.Command {
	var options planOptions
	command := &cobra.Command{
		Use:   "plan JOB",
		Short: "Show a job's files, splits and tasks, and why there are that many",
		Long:  "List a job's input and cut it into tasks, as a run would now. Nothing is run or written.",
		Example: `  sluice plan job.toml
  sluice plan job.toml --slots 64 --at 2026-12-24`,
		Args: oneJobFile,
		RunE: func(cmd *cobra.Command, args []string) error { return options.run(cmd, args[0]) },
	}
	command.Flags().SortFlags = false
	command.Flags().BoolVar(&options.all, "all", false, "list every split")
	options.addFlags(command.Flags())
	return command
}

func (o *planOptions) run(cmd *cobra.Command, path string) error {
	job, _, err := jobfile.Compile(path, o.overrides)
	if err != nil {
		return err
	}
	ctx, err := o.driver.WithNodes(cmd.Context())
	if err != nil {
		return err
	}
	machines, err := o.driver.PlannedMachines(ctx, job)
	if err != nil {
		return err
	}
	shown, err := preview.Of(ctx, job, machines)
	if err != nil {
		return err
	}
	if o.json {
		return json.NewEncoder(cmd.OutOrStdout()).Encode(shown)
	}
	here, _ := os.Getwd() // If Getwd fails, the path is shown in full.
	shown.Output, shown.Removes = storage.Shorten(here, shown.Output), shortenAll(here, shown.Removes)
	return shown.Print(cmd.OutOrStdout(), o.all)
}
