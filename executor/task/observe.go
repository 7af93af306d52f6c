package task

import (
	"cmp"
	"path/filepath"
	"slices"

	"sluice/executor/depend"
	"sluice/executor/process"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/pipes"
)

// observer returns the settings for observing which files a command uses, or nil if the job turns that off.
func (r *runningAttempt) observer() *pipes.Observer {
	if r.Plan.Unobserved {
		return nil
	}
	installed, _ := r.runner.launcher.Shims() // Building the command has already checked the error.
	own := []string{r.dir.temp(), r.dir.inputs(), r.dir.output(), installed.Dir}
	if links := process.LinkFolder(); links != "" {
		own = append(own, links)
	}
	return &pipes.Observer{Own: own}
}

// dependencies returns the dependency set of the commands that a recorder has observed.
func (r *runningAttempt) dependencies(observed *depend.Recorder) depend.Set {
	installed, _ := r.runner.launcher.Shims() // Building the commands has already checked the error.
	scope := depend.Scope{
		WorkDir: r.dir.work(), Shipped: r.shipped, Counters: r.dir.counters(), Mounts: map[string]string{},
		Inputs:    []string{filepath.Join(string(r.dir), process.ZoneFile)},
		JobPath:   cmp.Or(r.stage.Env["PATH"], r.Plan.Environment.Values["PATH"]),
		Variables: append([]string{"HOME"}, r.Plan.Environment.Pass...),
		ByContent: r.Plan.Incremental || r.Plan.Portable || r.Plan.Output.IfExists == plan.Update,
	}
	for _, mount := range installed.Mounts {
		scope.Mounts[mount.Source] = mount.Target
	}
	for _, side := range r.stage.Sides {
		scope.Inputs = append(scope.Inputs, filepath.Join(r.dir.work(), side.Name))
	}
	if !storage.IsURL(r.Staging) {
		scope.Inputs = append(scope.Inputs, r.Staging)
	}
	if r.ReadsPaths() {
		for _, piece := range r.Split().Pieces {
			scope.Inputs = append(scope.Inputs, piece.File.Location)
		}
	}
	return observed.Set(&r.job.reuse.Checker, scope)
}

// checkShipped returns an error if a command looked for a file that is in the job's folder but was not shipped.
// Otherwise it returns the command's own error, which may be nil.
func (r *runningAttempt) checkShipped(f flow, command pipes.Command, seen pipes.Observation, failure error) error {
	for _, name := range depend.NotFound(seen, command.Dir) {
		if _, found := slices.BinarySearch(r.Plan.Unshipped, name); !found {
			continue
		}
		stop := fault.New(fault.Final, "the %s looked for %s, which is in the job's folder but was not shipped", f.role, name)
		stop.Next = adviceToShip(name)
		if failure != nil {
			stop.Stderr = fault.From(failure).Stderr
		}
		return stop
	}
	return failure
}
