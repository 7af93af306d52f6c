package jobfile

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"sluice/internal/storage/secreturl"

	"sluice/internal/frontend/ship"
	"sluice/internal/frontend/template"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/pipes"
)

// ship collects the job's files and records their hash in the plan. It also turns off the packing of small files
// into one split if the job's code asks for the name of its input file.
func (c *compiler) ship(job *plan.Job) (*ship.Bundle, error) {
	spec := ship.Spec{Folder: c.folder, Commands: commands(job), Data: dataPaths(job), CleanTables: true, SecretFiles: c.overrides.SecretFiles, Redact: c.withoutSecrets(secreturl.InJob(job))}
	var err error
	if spec.Files, err = c.entries("files", c.job.Files); err != nil {
		return nil, err
	}
	spec.Files = append(spec.Files, c.required...)
	if spec.Archives, err = c.entries("archives", c.job.Archives); err != nil {
		return nil, err
	}
	job.DatedFiles = c.datedFiles
	files, err := ship.Collect(spec)
	if err != nil {
		return nil, c.job.Errorf("", "%w", err)
	}
	if files != nil {
		job.Bundle = files.Hash()
	}
	// Hadoop's variables start with mapreduce_map_input_, or map_input_ in old versions.
	variables := []string{"SLUICE_INPUT_FILE", "map_input_file", "map_input_start", "map_input_length"}
	if mentions(job, files, variables...) || containsAny(strings.Join(environment(job), "\n"), variables) {
		for _, stage := range job.Stages {
			for i := range stage.Sources {
				stage.Sources[i].Splitting.Pack = false
			}
		}
	}
	return files, c.checkSideNames(files)
}

func (c *compiler) entries(key string, written []string) ([]ship.Entry, error) {
	var entries []ship.Entry
	for _, path := range written {
		entry, err := c.entry(path)
		if errors.Is(err, errDated) {
			c.datedFiles = true
			continue
		}
		if err != nil {
			return nil, c.job.Errorf(key, "%s %w", key, err)
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func (c *compiler) entry(written string) (entry ship.Entry, err error) {
	if entry, err = c.shipped(written); err != nil {
		return entry, err
	}
	// A # starts an alias, unless it is part of a file's name or of a template's value.
	cut := strings.LastIndex(written, "#")
	if _, err := os.Lstat(storage.Absolute(c.folder, entry.Path)); err == nil || cut < 0 {
		return entry, nil
	}
	if cut == 0 {
		return entry, fmt.Errorf("entry %q names no file before the #", written)
	}
	if entry, err = c.shipped(written[:cut]); err == nil {
		entry.Alias, err = c.fill(written[cut+1:], template.Path)
	}
	return entry, err
}

// shipped returns the entry for a path or a glob.
func (c *compiler) shipped(written string) (ship.Entry, error) {
	kind := template.KindOf(written)
	path, err := c.fill(written, kind)
	if err != nil {
		return ship.Entry{}, err
	}
	base, rest, err := locate(c.folder, path)
	if err == nil && storage.IsURL(path) {
		err = fmt.Errorf("%s is not on this machine; use a path, or make it a side input", secreturl.Public(path))
	}
	if base != c.folder {
		rest = storage.Absolute(base, rest)
	}
	return ship.Entry{Path: rest, Glob: kind == template.Pattern}, err
}

func commands(job *plan.Job) []pipes.Command {
	return processes(append([]*plan.Command{job.Setup}, stageCommands(job)...)...)
}

func stageCommands(job *plan.Job) (all []*plan.Command) {
	for _, stage := range job.Stages {
		all = append(all, stage.Commands()...)
	}
	return all
}

// processes converts commands for package pipes, omitting nil ones and built-ins.
func processes(all ...*plan.Command) (commands []pipes.Command) {
	for _, command := range all {
		if command != nil && command.Builtin == "" {
			commands = append(commands, pipes.Command{Script: command.Script, Argv: command.Argv})
		}
	}
	return commands
}

// checkSideNames rejects a side input whose folder would have the name of a shipped file.
func (c *compiler) checkSideNames(files *ship.Bundle) error {
	for _, step := range c.job.Steps {
		for _, side := range step.Sides {
			if files.Contains(side.Name) {
				return side.Errorf(side.Name, "side %s has the name of a file or folder that the job ships; rename one", side.Name)
			}
		}
	}
	return nil
}

// dataPaths lists the paths that must not be shipped by accident: the job's input and output, and the folder names of
// its side inputs.
func dataPaths(job *plan.Job) []string {
	var paths []string
	if job.Output.Location != "" {
		paths = append(paths, job.Output.Location)
	}
	for _, stage := range job.Stages {
		for _, side := range stage.Sides {
			paths = append(paths, side.Name)
		}
	}
	inputs, _ := externalInputs(job)
	for _, input := range inputs {
		if input.Base == job.Folder {
			paths = append(paths, input.Pattern)
		} else {
			paths = append(paths, storage.Absolute(input.Base, input.Pattern))
		}
	}
	for i, path := range paths {
		paths[i] = template.DateGlob(path) // Files for other dates are data too.
	}
	return paths
}

// mentions reports whether the job's commands or shipped code contain any of words.
func mentions(job *plan.Job, files *ship.Bundle, words ...string) bool {
	return files.Mentions(words...) || slices.ContainsFunc(commands(job), func(command pipes.Command) bool { return containsAny(command.String(), words) })
}

func containsAny(text string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}

// environment returns the variables that the job or any of its steps sets, as NAME=VALUE.
func environment(job *plan.Job) (settings []string) {
	for _, stage := range append([]plan.Stage{{Env: job.Environment.Values}}, job.Stages...) {
		for name, value := range stage.Env {
			settings = append(settings, name+"="+value)
		}
	}
	return settings
}

// describeShipped records in the plan the hashes of the scripts that each command names, and the files that were
// not shipped.
func (c *compiler) describeShipped(job *plan.Job, files *ship.Bundle) error {
	if job.Unobserved {
		return nil
	}
	job.Unshipped = ship.Unshipped(ship.Spec{Folder: c.folder, Data: dataPaths(job), SecretFiles: c.overrides.SecretFiles}, files)
	for _, command := range stageCommands(job) {
		for _, process := range processes(command) {
			scripts, err := files.Named(process.Words())
			if err != nil {
				return err
			}
			for name, text := range scripts {
				scripts[name] = fmt.Sprintf("%.16x", sha256.Sum256([]byte(text)))
			}
			if len(scripts) > 0 {
				command.ScriptHashes = scripts
			}
		}
	}
	return nil
}
