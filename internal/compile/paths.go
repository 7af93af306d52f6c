package compile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"sluice/conf"
	"sluice/internal/plan"
	"sluice/internal/store"
)

// folderOf gives the absolute folder that holds a file. It follows the links on the way there, so
// that ".." in a path means what it does to the kernel.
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

// locate splits a path, as a user wrote it, into the folder that it starts at and the rest.
func locate(folder, path string) (base, rest string, err error) {
	if _, err := store.For(path); err != nil || strings.HasPrefix(path, "step:") {
		return "", "", fmt.Errorf("%s is not available in this version of Sluice; use a path", path)
	}
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", "", fmt.Errorf("%s: %w", path, err)
		}
		return home, "./" + rest, nil
	}
	return folder, path, nil
}

func absolute(folder, path string) (string, error) {
	base, rest, err := locate(folder, path)
	return join(base, rest), err
}

func join(base, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(base, path)
}

func (c *compiler) outputLocation() (string, error) {
	switch {
	case c.overrides.Output == Stdout:
		return "", nil
	case c.overrides.Output != "":
		return fromFlag("--output", c.overrides.Output, absolute)
	case c.job.Output == "":
		return "", c.job.Errorf("output", `output is missing; add output = "FOLDER", or pass --output`)
	case c.job.Output == Stdout:
		return "", c.job.Errorf("output", "output must be a folder; to print the result, pass --output -")
	}
	location, err := absolute(c.folder, c.job.Output)
	if err != nil {
		return "", c.job.Errorf("output", "output %w", err)
	}
	return location, nil
}

func (c *compiler) inputs(source *conf.Source) ([]plan.Input, error) {
	if len(c.overrides.Input) > 0 {
		return fromFlag("--input", c.overrides.Input, patterns)
	}
	if len(source.Input) == 0 {
		return nil, source.Errorf("input", `input is missing; add input = "PATH", or pass --input`)
	}
	inputs, err := patterns(c.folder, source.Input)
	if err != nil {
		return nil, source.Errorf("input", "input %w", err)
	}
	return inputs, nil
}

func patterns(folder string, paths []string) ([]plan.Input, error) {
	inputs := make([]plan.Input, len(paths))
	for i, path := range paths {
		if path == "" {
			return nil, errors.New("is empty")
		}
		var err error
		if inputs[i].Base, inputs[i].Pattern, err = locate(folder, path); err != nil {
			return nil, err
		}
	}
	return inputs, nil
}

// fromFlag resolves a flag's value from the caller's folder.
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

func inputsOf(job *plan.Job) []plan.Input {
	var inputs []plan.Input
	for _, stage := range job.Stages {
		for _, source := range stage.Sources {
			inputs = append(inputs, source.Inputs...)
		}
	}
	return inputs
}

// refuseInputInOutput catches what the paths alone show. Listing catches what a glob or a link reaches.
func (c *compiler) refuseInputInOutput(job *plan.Job) error {
	output := job.Output.Location
	for _, input := range inputsOf(job) {
		if _, inside := store.Within(output, join(input.Base, input.Pattern)+"/"); !inside || output == "" {
			continue
		}
		err := fmt.Errorf("the output may not hold an input, but %s holds %s; choose another output",
			store.Shorten(c.folder, output), input.Pattern)
		if c.overrides.Output != "" {
			return err
		}
		return c.job.Errorf("output", "%w", err)
	}
	return nil
}
