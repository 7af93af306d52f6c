package jobfile

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sluice/internal/storage/secreturl"

	"sluice/conf"
	"sluice/internal/data/input/filename"
	"sluice/internal/frontend/template"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/stores"
)

// folderOf returns the absolute folder that contains a file. It resolves symbolic links, so that ".." in a
// relative path means what it does to the kernel.
func folderOf(file string) (string, error) {
	folder, _ := filepath.Split(file)
	if !filepath.IsAbs(folder) {
		here, err := os.Getwd()
		if err != nil {
			return "", err
		}
		folder = here + "/" + folder
	}
	return filepath.EvalSymlinks(folder)
}

// locate splits a path, as the user wrote it, into the folder that it is relative to and the rest.
func locate(folder, path string) (base, rest string, err error) {
	if _, isStep := conf.StepOf(path); isStep {
		return "", "", fmt.Errorf("%s cannot be used here; only a later step's input or side input can name a step", template.Show(path))
	}
	// If this were taken for a local path, messages would show its password and query.
	if scheme, rest, found := strings.Cut(strings.ToLower(path), ":/"); found && (scheme == "http" || scheme == "https") && !strings.HasPrefix(rest, "/") {
		return "", "", fmt.Errorf("starts with %s:/, but a URL has two slashes there", scheme)
	}
	if _, err := stores.For(template.Show(path)); err != nil {
		return "", "", err
	}
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", "", fmt.Errorf("%s: %w", template.Show(path), err)
		}
		return home, "./" + rest, nil
	}
	return folder, path, nil
}

// expandAndLocate is locate for a path with templates. It expands parameters, and leaves dates for template.Bind.
func (c *compiler) expandAndLocate(folder, path string, kind template.Kind) (base, rest string, err error) {
	if folder, path, err = c.resolvePathParam(folder, path); err != nil {
		return "", "", err
	}
	if path, err = c.params.Expand(path, kind); err != nil {
		return "", "", err
	}
	return locate(folder, path)
}

func (c *compiler) absolute(folder, path string) (string, error) {
	base, rest, err := c.expandAndLocate(folder, path, template.Path)
	if err == nil && secreturl.IsHTTP(rest) {
		return "", fmt.Errorf("%s can only be read; name a path, or one on s3://, hdfs:// or node://", template.Show(secreturl.Public(rest)))
	}
	return storage.Absolute(base, rest), err
}

// listBase resolves input_base to an absolute location. An HTTP URL is kept as it is, since its query must not be
// cleaned as a path is.
func (c *compiler) listBase(written string) (string, error) {
	base, rest, err := c.expandAndLocate(c.folder, written, template.Path)
	if secreturl.IsHTTP(rest) {
		return rest, err
	}
	return storage.Absolute(base, rest), err
}

func (c *compiler) outputLocation() (string, error) {
	switch {
	case c.overrides.Output == Stdout:
		return "", nil
	case c.job.SingleFile && strings.HasSuffix(cmp.Or(c.overrides.Output, c.job.Output), "/"):
		return "", c.job.Errorf("single_file", "with single_file the output names a file, but it ends in /; add the file's name")
	case c.overrides.Output != "":
		return fromFlag("--output", c.overrides.Output, c.absolute)
	case c.job.Output == "":
		return "", c.job.Errorf("output", `output is missing; add output = "FOLDER", or pass --output`)
	case c.job.Output == Stdout:
		return "", c.job.Errorf("output", "output must be a folder; to print the result, pass --output -")
	}
	location, err := c.absolute(c.folder, c.job.Output)
	if err != nil {
		return "", c.job.Errorf("output", "output %w", err)
	}
	return location, nil
}

// jobSource returns the source that holds the job's own input, or nil. --input replaces that input wherever the job
// reads it.
func (c *compiler) jobSource() *conf.Source {
	if c.job.Input != nil {
		return c.job.Input
	}
	sources := c.job.Steps[0].Sources
	for i, source := range sources {
		if source.Inherits || len(sources) == 1 {
			return &sources[i]
		}
	}
	return nil
}

func (c *compiler) checkInputFlag() error {
	if c.jobSource() != nil || len(c.overrides.Input) == 0 {
		return nil
	}
	return c.job.Steps[0].Errorf("source", "each source names its own input, so --input has none to replace; "+
		"move one source's input to the top of the file")
}

// isOverridden reports whether --input replaces the given input and input_list.
func (c *compiler) isOverridden(paths, lists []string) bool {
	return len(c.overrides.Input) > 0 && slices.Equal(paths, c.jobSource().Input) && slices.Equal(lists, c.jobSource().InputList)
}

// sourceInputs resolves a source's input, followed by its input_list.
func (c *compiler) sourceInputs(source *conf.Source) ([]plan.Input, error) {
	if c.isOverridden(source.Input, source.InputList) {
		return fromFlag("--input", c.overrides.Input, c.patterns)
	}
	inputs, err := c.inputs(source.Input, source.Table, "input", "input")
	if err != nil {
		return nil, err
	}
	lists, err := c.patterns(c.folder, source.InputList)
	if err != nil {
		return nil, source.Errorf("input_list", "input_list %w", err)
	}
	var base string
	if source.InputBase != "" {
		if base, err = c.listBase(source.InputBase); err != nil {
			return nil, source.Errorf("input_base", "input_base %w", err)
		}
	}
	for i := range lists {
		lists[i].List, lists[i].ListBase = true, base
	}
	return append(inputs, lists...), nil
}

func (c *compiler) sideInputs(side conf.Side) ([]plan.Input, error) {
	if c.isOverridden(side.Input, nil) {
		return fromFlag("--input", c.overrides.Input, c.patterns)
	}
	inputs, err := c.inputs(side.Input, side.Table, side.Name, "side "+side.Name+":")
	if slices.ContainsFunc(inputs, func(input plan.Input) bool { return input.List }) {
		return nil, side.Errorf(side.Name, "side %s cannot be read from an input_list; read %s in a step, and make that step the side", side.Name, conf.JobInput)
	}
	return inputs, err
}

// inputs resolves the paths listed under key in table. Error messages start with what.
func (c *compiler) inputs(paths []string, table conf.Table, key, what string) ([]plan.Input, error) {
	inputs := make([]plan.Input, 0, len(paths))
	for _, path := range paths {
		named, err := c.input(path)
		if err != nil {
			return nil, table.Errorf(key, "%s %w", what, err)
		}
		inputs = append(inputs, named...)
	}
	return inputs, nil
}

// input resolves one entry of an input or a side input.
func (c *compiler) input(path string) ([]plan.Input, error) {
	if name, isStep := conf.StepOf(path); isStep {
		return []plan.Input{{Stage: name}}, nil
	}
	if path != conf.JobInput {
		return c.patterns(c.folder, []string{path})
	}
	source := c.jobSource()
	if source == nil || slices.Contains(source.Input, conf.JobInput) || source.Input == nil && source.InputList == nil && len(c.overrides.Input) == 0 {
		return nil, fmt.Errorf("names %s, which is the input at the top of the file, but there is none", conf.JobInput)
	}
	return c.sourceInputs(source)
}

// excludes expands the parameters in a source's exclude patterns, and leaves dates for template.Bind.
func (c *compiler) excludes(source *conf.Source) ([]string, error) {
	var patterns []string
	for _, written := range source.Exclude {
		home, pattern, err := c.expandAndLocate("", written, template.Input)
		if err == nil {
			err = filename.CheckExclude(template.DateGlob(pattern))
		}
		if err != nil {
			return nil, source.Errorf("exclude", "exclude %w", err)
		}
		if secreturl.IsHTTP(pattern) { // Files are matched by their URLs with credentials and query removed, so remove them from the pattern too. A ? starts a query only if = follows; otherwise it is a wildcard.
			u := secreturl.Split(pattern)
			u.User = ""
			pattern = u.String()
			if strings.Contains(u.Query, "=") {
				pattern = secreturl.Public(pattern)
			}
		}
		if home != "" {
			pattern = storage.Join(home, pattern)
		}
		patterns = append(patterns, pattern)
	}
	return patterns, nil
}

func (c *compiler) patterns(folder string, paths []string) ([]plan.Input, error) {
	inputs := make([]plan.Input, len(paths))
	for i, path := range paths {
		if path == "" {
			return nil, errors.New("is empty")
		}
		var err error
		if inputs[i].Base, inputs[i].Pattern, err = c.expandAndLocate(folder, path, template.Input); err != nil {
			return nil, err
		}
	}
	return inputs, nil
}

// fromFlag resolves a flag's value relative to the current directory.
func fromFlag[V, T any](flag string, value V, resolve func(folder string, value V) (T, error)) (resolved T, err error) {
	here, err := folderOf("")
	if err == nil {
		resolved, err = resolve(here, value)
	}
	if err != nil {
		err = fmt.Errorf("%s %w", flag, err)
	}
	return resolved, err
}

// externalInputs returns the inputs of a job's sources and side inputs, except those that name a stage.
func externalInputs(job *plan.Job) (sources, sides []plan.Input) {
	for _, stage := range job.Stages {
		for _, source := range stage.Sources {
			sources = append(sources, source.Inputs...)
		}
		for _, side := range stage.Sides {
			sides = append(sides, side.Inputs...)
		}
	}
	isStage := func(input plan.Input) bool { return input.Stage != "" }
	return slices.DeleteFunc(sources, isStage), slices.DeleteFunc(sides, isStage)
}

// refuseInputInOutput rejects an input whose path is inside the output. Package listing catches those that get there
// through a glob or a link.
func (c *compiler) refuseInputInOutput(job *plan.Job) error {
	output := job.Output.Location
	for _, input := range slices.Concat(externalInputs(job)) {
		if _, inside := storage.Within(output, storage.Absolute(input.Base, input.Pattern)+"/"); !inside || output == "" {
			continue
		}
		err := fmt.Errorf("the output may not hold an input, but %s holds %s; choose another output",
			template.Show(storage.Shorten(c.folder, output)), template.Show(input.Pattern))
		if c.overrides.Output != "" {
			return err
		}
		return c.job.Errorf("output", "%w", err)
	}
	return nil
}
