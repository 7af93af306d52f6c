package hadoop

import (
	"cmp"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"sluice/internal/bundle"
	"sluice/internal/hadoop/config"
	"sluice/pipes"
)

// A shipped file or archive is on the local disk. Its path is absolute, or starts at the caller's folder.
type shipped struct{ path, alias string }

// name is what tasks find it under.
func (s shipped) name() string { return cmp.Or(s.alias, filepath.Base(s.path)) }

func (c *compiler) files() []shipped {
	files := c.shippedBy("files", "tmpfiles", "cacheFile", "mapreduce.job.cache.files")
	for _, path := range c.args["file"] {
		files = append(files, c.local(path, ""))
	}
	return files
}

func (c *compiler) archives() []shipped {
	return c.shippedBy("archives", "tmparchives", "cacheArchive", "mapreduce.job.cache.archives")
}

// shippedBy reads lists of URI#alias. Without a scheme, those of the generic option and its
// property are local, and those of the older option and its property are on the default file system.
func (c *compiler) shippedBy(option, property, olderOption, olderProperty string) []shipped {
	var all []shipped
	for _, uri := range slices.Concat(commaList(c.args.first(option)), c.list(property)) {
		path, alias, _ := strings.Cut(uri, "#")
		all = append(all, c.local(unescaped(path), unescaped(alias)))
	}
	for _, uri := range slices.Concat(commaList(strings.Join(c.args[olderOption], ",")), c.list(olderProperty)) {
		path, alias, _ := strings.Cut(uri, "#")
		all = append(all, c.local(c.location(unescaped(path)), unescaped(alias)))
	}
	return all
}

func (c *compiler) local(written, alias string) shipped {
	root, path := config.Split(written)
	if root != "" || path == "" {
		c.refuse("cannot ship %q: only local files are shipped, so copy it here first", written)
	}
	return shipped{filepath.Clean(path), alias}
}

// unescaped undoes a URI's percent escapes. Text with a stray percent sign is a plain path.
func unescaped(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// Bundle collects what the job ships and names it in the plan, or gives nil if that is nothing.
// A file in the caller's folder that a command names goes too, since Hadoop's local mode runs
// commands there.
func (j *Job) Bundle() (*bundle.Bundle, error) {
	spec := bundle.Spec{Folder: j.Plan.Folder, Data: []string{j.Plan.Output.Location}}
	for _, input := range j.Plan.Stages[0].Sources[0].Inputs {
		spec.Data = append(spec.Data, config.Join(input.Base, input.Pattern))
	}
	for _, file := range j.files {
		spec.Files = append(spec.Files, bundle.Entry{Path: file.path, Alias: file.name()})
	}
	for _, archive := range j.archives {
		spec.Archives = append(spec.Archives, bundle.Entry{Path: archive.path, Alias: archive.name()})
	}
	for _, command := range j.commands() {
		if !command.Self {
			spec.Commands = append(spec.Commands, pipes.Command{Argv: command.Argv})
		}
	}
	files, err := bundle.Collect(spec)
	if files != nil {
		j.Plan.Bundle = files.Hash()
	}
	return files, err
}
