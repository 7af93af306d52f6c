package conf

import (
	"maps"
	"slices"
)

// This file gives a job's own input, and the settings for it at the top of the file, to the steps that read it.

// JobInput, as an entry of an input or a side input, stands for the job's own input, or for --input if that is given.
const JobInput = "job:input"

// shareInput passes the input settings at the top of a pipeline down to its first step, and to each later step or
// source whose input is JobInput.
func (j *Job) shareInput(steps []Table) error {
	ofInput, readLater := new(Source).settings(), false
	for _, step := range steps[1:] {
		readLater = readLater || namesJobInput(step.values["side"])
		for _, table := range append(sourcesOf(step), step) {
			readLater = readLater || namesJobInput(table.values["input"])
			if table.values["input"] == JobInput {
				inherited := table.inherit(step, ofInput).inherit(j.Table, ofInput)
				maps.Copy(table.values, inherited.values)
				maps.Copy(table.position.entries, inherited.position.entries)
			}
		}
	}
	first := steps[0]
	if first.values["input"] == JobInput {
		delete(first.values, "input")
	}
	if first.inputKey() == "" {
		dropJobInput(first)
	}
	sources := sourcesOf(first)
	readsOtherInput := first.inputKey() != "" || sources != nil && !slices.ContainsFunc(sources, func(source Table) bool { return source.inputKey() == "" })
	if readLater && readsOtherInput {
		j.Input = new(newSource(j.Table))
		return Table{file: j.file}.inherit(j.Table, ofInput).decode(j.Input.settings())
	}
	if key := j.inputKey(); key != "" && first.inputKey() != "" {
		return j.Errorf(key, "%s would never be read, because the first step names its own; remove one of them, or read it in a later step as %q", key, JobInput)
	}
	steps[0] = first.inherit(j.Table, ofInput)
	return nil
}

// sourcesOf ignores a value that is not a list of tables, which readSources reports.
func sourcesOf(step Table) []Table {
	sources, _ := step.tables("source", "")
	return sources
}

// dropJobInput removes input = JobInput from the sources of the first step, which inherit that input anyway.
func dropJobInput(first Table) {
	for _, source := range sourcesOf(first) {
		if source.values["input"] == JobInput {
			delete(source.values, "input")
		}
	}
}

// namesJobInput reports whether a TOML value is JobInput, or holds it at any depth.
func namesJobInput(value any) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, namesJobInput)
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(value)), namesJobInput)
	}
	return value == JobInput
}
