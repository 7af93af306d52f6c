package task

import (
	"cmp"
	"path/filepath"
	"slices"

	"sluice/executor/depend"
	"sluice/executor/process"
	"sluice/internal/fault"
	"sluice/internal/storage"
	"sluice/pipes"
)

// observer asks what a command uses beyond the attempt's own files, unless the job says not to.
func (r *runningAttempt) observer() *pipes.Observer {
	if r.Plan.Unobserved {
		return nil
	}
	installed, _ := r.runner.launcher.Shims() // The command has them already.
	own := []string{r.dir.temp(), r.dir.inputs(), installed.Dir}
	if links := process.LinkFolder(); links != "" {
		own = append(own, links)
	}
	return &pipes.Observer{Own: own}
}

// dependencies gives what the commands that a recorder has seen depend on.
func (r *runningAttempt) dependencies(observed *depend.Recorder) depend.Set {
	installed, _ := r.runner.launcher.Shims() // The commands have had them.
	scope := depend.Scope{
		WorkDir: r.dir.work(), Shipped: r.shipped, Counters: r.dir.counters(), Mounts: map[string]string{},
		Inputs:    []string{filepath.Join(string(r.dir), process.ZoneFile)},
		JobPath:   cmp.Or(r.stage.Env["PATH"], r.Plan.Environment.Values["PATH"]),
		Variables: append([]string{"HOME"}, r.Plan.Environment.Pass...),
		ByContent: r.Plan.Incremental,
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

// checkShipped fails a command that looked for a file which the job's folder has, but did not ship.
// failure is the command's own, if it had one.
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
