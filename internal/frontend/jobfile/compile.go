// Package jobfile compiles a job file to a plan and a bundle of shipped files. Package conf has already checked
// the text; this package resolves paths and templates, and checks what needs the disk or the engine's own parsers.
//
// Compile makes the plan of one run. CompileUnbound leaves the dates open, for a schedule or a backfill.
package jobfile

import (
	"cmp"
	"fmt"
	"time"

	"sluice/conf"
	"sluice/internal/fault"
	"sluice/internal/frontend/ship"
	"sluice/internal/frontend/template"
	"sluice/internal/plan"
)

// Overrides are the command-line flags that replace a job file's settings for one run. Their paths are relative to
// the current directory.
type Overrides struct {
	Input []string
	// Output may be Stdout.
	Output   string
	IfExists string
	// KeepLines, with Stdout, checks lines against output_columns but does not convert them to output_format.
	KeepLines bool
	// Set holds parameters as NAME=VALUE.
	Set []string
	// At is the run's time, as a user wrote it. Empty is now.
	At string
	// Resume continues from the checkpoint of the last run for the same output.
	Resume bool
	// MinInterval is nil if it is not given.
	MinInterval *time.Duration
	// SecretFiles hold the cluster's token or keys. They are never shipped as part of a folder or glob.
	SecretFiles []string
}

// Stdout is the Output of a run whose result is printed. The caller must set the plan's output location.
// Compression and output folders are turned off.
const Stdout = "-"

// Compile compiles a job file for one run. The bundle is nil if nothing is shipped. Every error is fault.Refused.
func Compile(path string, overrides Overrides) (*plan.Job, *ship.Bundle, error) {
	return refusing(compile(path, overrides, true))
}

// CompileUnbound is Compile for many runs: it leaves the plan's dates for template.Bind to fill in.
func CompileUnbound(path string, overrides Overrides) (*plan.Job, *ship.Bundle, error) {
	return refusing(compile(path, overrides, false))
}

func refusing(job *plan.Job, files *ship.Bundle, err error) (*plan.Job, *ship.Bundle, error) {
	if err == nil {
		return job, files, nil
	}
	refusal := fault.From(err)
	refusal.Class = fault.Refused
	return nil, nil, refusal
}

// A compiler holds the state of one compilation.
type compiler struct {
	job       *conf.Job
	overrides Overrides
	// folder is the folder of the job file.
	folder string
	params *template.Params
	// declared are the parameters that the job file declares.
	declared []parameter
	// paramsError is a mistake in params or --set. It is the cause of any error in a key that uses them.
	paramsError error
	zone        *time.Location
	// at is the run's time, or zero under CompileUnbound.
	at         time.Time
	datedFiles bool
	// required lists the files that the requirements file needs shipped.
	required []ship.Entry
}

func compile(path string, overrides Overrides, bind bool) (*plan.Job, *ship.Bundle, error) {
	c := compiler{overrides: overrides}
	var err error
	if c.job, err = conf.LoadExpanded(path, c.expandSetting); err != nil {
		return nil, nil, cmp.Or(c.paramsError, err)
	}
	if c.folder, err = folderOf(path); err != nil {
		return nil, nil, err
	}
	if err := c.prepareTemplates(bind); err != nil {
		return nil, nil, err
	}
	job, err := c.plan()
	if err != nil {
		return nil, nil, err
	}
	files, err := c.ship(job)
	if err != nil {
		return nil, nil, err
	}
	setQuoteRules(job, files)
	if err := c.refuseUnpassedVariables(job, files); err != nil {
		return nil, nil, err
	}
	job.Incremental = c.job.Incremental
	if err := c.describeShipped(job, files); err != nil {
		return nil, nil, err
	}
	markLoopInvariant(job)
	addSamplers(job)
	addExports(job)
	job.Expect = c.conditions(job, files)
	job.Warnings = append(job.Warnings, overriddenGPUs(job)...)
	if job.Unobserved && (job.Incremental || job.Resume) {
		job.Warnings = append(job.Warnings, "nothing is reused, since the job sets observe = false")
	}
	if c.overrides.At == "" && c.params.UsesDates() {
		job.DefaultRunTime = c.at
	}
	if bind {
		job, err = template.Bind(job, c.at)
	}
	if err != nil {
		return nil, nil, err
	}
	if err := c.params.CheckUsed(); err != nil { // This must come after every template has been expanded.
		return nil, nil, fmt.Errorf("--set: %w", err)
	}
	return job, files, cmp.Or(c.refuseInputInOutput(job), c.checkFileName(job))
}

func (c *compiler) plan() (*plan.Job, error) {
	job := &plan.Job{
		Version: plan.Version, Name: c.job.Name, Unnamed: !c.job.Has("name"), Folder: c.folder,
		Setup:       command(c.job.Setup),
		Environment: plan.Environment{Values: c.job.Env, Pass: c.job.PassEnv, Optional: c.job.OptionalEnv},
		Attempts:    c.job.Attempts, IdleTimeout: c.job.IdleTimeout, Timeout: c.job.Timeout,
		OKExitCodes: c.job.OKExitCodes, Speculate: c.job.Speculate, Sandbox: c.job.Sandbox,
		TaskMemory: c.job.TaskMemory, Priority: c.job.Priority, MaxRunning: c.job.MaxRunning,
		Pool: c.job.Pool, Positions: positions([]conf.Table{c.job.Table}, "pool"),
		Resume: c.overrides.Resume, Unobserved: !c.job.Observe, ToStdout: c.overrides.Output == Stdout,
		MinInterval: cmp.Or(c.overrides.MinInterval, c.job.MinInterval), ParamsHash: c.params.Hash(),
		Timezone: c.job.Timezone, Notify: notify(c.job.Notify, c.folder),
		WaitForInput: c.job.WaitForInput, RetryWait: c.job.RetryWait,
	}
	if err := c.checkInputFlag(); err != nil {
		return nil, err
	}
	for i := range c.job.Steps {
		stage, err := c.stage(&c.job.Steps[i])
		if err != nil {
			return nil, err
		}
		if job.ToStdout && stage.Publish != "" {
			if !c.overrides.KeepLines {
				job.Warnings = append(job.Warnings, fmt.Sprintf("step %s is not published, since --output - prints only the last step's result", stage.Name))
			}
			stage.Publish = ""
		}
		job.Stages = append(job.Stages, stage)
	}
	var err error
	if job.Requirements, err = c.requirements(); err != nil {
		return nil, err
	}
	if job.Output, err = c.output(); err != nil {
		return nil, err
	}
	job.Schedule, err = c.schedule()
	return job, err
}

func (c *compiler) output() (output plan.Output, err error) {
	var known bool
	ifExists := cmp.Or(c.overrides.IfExists, c.job.IfExists)
	output.IfExists, known = map[string]plan.IfExists{"fail": plan.Fail, "skip": plan.Skip, "replace": plan.Replace, "update": plan.Update}[ifExists]
	if !known {
		return output, fmt.Errorf("--if-exists must be fail, skip, replace or update, not %q", ifExists)
	}
	output.SingleFile = c.job.SingleFile && c.overrides.Output != Stdout
	output.Location, err = c.outputLocation()
	output.Keep = c.job.KeepOutputs
	if err == nil && output.Keep > 0 && c.overrides.Output == "" && !template.HasDates(output.Location) {
		err = c.job.Errorf("keep_outputs", `keep_outputs removes the outputs of earlier dates, so output needs a date, as in "reports/{{date}}"`)
	}
	return output, err
}

func command(c *conf.Command) *plan.Command {
	if c == nil {
		return nil
	}
	return &plan.Command{Script: c.Script, Argv: c.Argv, Builtin: plan.Builtin(c.Builtin)}
}
