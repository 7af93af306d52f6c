package workspace

import (
	"context"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sluice/conf"
	"sluice/internal/data/input/listing"
	"sluice/internal/fault"
	"sluice/internal/frontend/jobfile"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/local"
)

// Confine implements web.Workspace.
func (w *Workspace) Confine(location string) error {
	_, err := w.resolve(location)
	return err
}

// resolve follows all symbolic links in a location, which need not exist, and returns its path within the workspace.
func (w *Workspace) resolve(location string) (string, error) {
	if !storage.IsURL(location) {
		resolved, err := local.Store{}.Resolve(context.Background(), location)
		if name, relErr := filepath.Rel(w.folder, resolved); err == nil && relErr == nil && filepath.IsLocal(name) {
			return name, nil
		}
	}
	return "", outside(storage.Shorten(w.folder, location))
}

func outside(name string) error {
	return fault.New(fault.Refused, "%s leads outside the workspace", name).WithNext("copy the data into the workspace")
}

// shorten makes the paths in an error's message relative to the workspace.
func (w *Workspace) shorten(err error) error {
	if err == nil {
		return nil
	}
	failure := fault.From(err)
	failure.Message = strings.ReplaceAll(failure.Message, w.folder+"/", "")
	return failure
}

// compile returns the plan of a job file, if the paths that it names are all within the workspace. Any parameter may be a
// part of a path, so it is the plan that is checked, and not the values.
func (w *Workspace) compile(job string, form *conf.Form) (*plan.Job, error) {
	folder := filepath.Dir(w.absolute(job))
	for _, s := range form.Strings { // Compiling reads these files, so they are checked first.
		if slices.Contains([]string{"files", "archives", "requirements"}, s.Keys[0]) {
			if err := w.confinePattern(folder, s.Text); err != nil {
				return nil, err
			}
		}
	}
	planned, shipped, err := jobfile.Compile(w.absolute(job), jobfile.Overrides{SecretFiles: []string{w.tokenFile}})
	if err != nil {
		return nil, w.shorten(err)
	}
	for _, location := range shipped.Sources() {
		if err := w.Confine(location); err != nil {
			return nil, err
		}
	}
	// An output's lock and staging lie beside it, so it cannot be the workspace itself.
	for _, location := range []string{planned.Output.Location, storage.Parent(planned.Output.Location)} {
		if name, err := w.resolve(location); err != nil || name == "." && location == planned.Output.Location {
			return nil, fault.New(fault.Refused, "the output %s leads outside the workspace", storage.Shorten(w.folder, planned.Output.Location)).
				WithNext("set output in the job file to a folder within the workspace")
		}
	}
	for _, input := range externalInputs(planned) {
		if input.List {
			return nil, fault.New(fault.Refused, "a job with input_list cannot run from the workspace, since its list may name any file or URL")
		}
		if err := w.confinePattern(input.Base, input.Pattern); err != nil {
			return nil, err
		}
	}
	return planned, nil
}

func externalInputs(job *plan.Job) (inputs []plan.Input) {
	for _, stage := range job.Stages {
		for _, source := range stage.Sources {
			inputs = append(inputs, source.Inputs...)
		}
		for _, side := range stage.Sides {
			inputs = append(inputs, side.Inputs...)
		}
	}
	return slices.DeleteFunc(inputs, func(input plan.Input) bool { return input.Stage != "" })
}

// climbs matches the ways in which a glob could leave the folder that it starts in: by .., or by an absolute path or a URL
// in braces.
var climbs = regexp.MustCompile(`(?:^|[/{},])[\\.{},]*\.[\\{},]*\.(?:$|[/{},])|[{,]\\?[/~]|://`)

// confinePattern checks where a file, folder or glob starts, and that the rest of it leads only downwards.
func (w *Workspace) confinePattern(base, pattern string) error {
	start, rest := pattern, ""
	if mark := globMarks.FindStringIndex(pattern); mark != nil {
		start, _ = path.Split(pattern[:mark[0]])
		rest = pattern[len(start):]
	}
	if storage.IsURL(base) || storage.IsURL(pattern) || strings.HasPrefix(pattern, "~") || climbs.MatchString(rest) {
		return outside(pattern)
	}
	if !path.IsAbs(start) {
		start = base + "/" + start
	}
	// After a symbolic link, .. means one thing to the kernel and another to a program that cleans the path first.
	if w.Confine(start) != nil || w.Confine(path.Clean(start)) != nil {
		return outside(pattern)
	}
	return nil
}

// confineFiles lists a job's input as a run would, since a link anywhere below an input's folder may lead outside.
func (w *Workspace) confineFiles(ctx context.Context, job *plan.Job) error {
	for i := range job.Stages {
		files, err := listing.NewLister(job).ListExternal(ctx, &job.Stages[i])
		if err != nil {
			return w.shorten(err)
		}
		for _, file := range files {
			if err := w.Confine(file.Location); err != nil {
				return err
			}
		}
	}
	return nil
}
