package hadoop

import (
	"cmp"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"sluice/internal/frontend/ship"
	"sluice/internal/storage/hadoopconf"
	"sluice/pipes"
)

// A shipped file or archive has a URL, an absolute path, or one that starts at the caller's folder.
type shipped struct{ path, alias string }

// name is what tasks find it under.
func (s shipped) name() string { return cmp.Or(s.alias, filepath.Base(s.path)) }

func (s shipped) isRemote() bool {
	root, _ := hadoopconf.Split(s.path)
	return root != ""
}

func (c *compiler) files() []shipped {
	files := c.shippedBy("files", "tmpfiles", "cacheFile", "mapreduce.job.cache.files")
	for _, path := range c.args["file"] {
		files = append(files, c.shipped(path, ""))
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
		all = append(all, c.shipped(unescaped(path), unescaped(alias)))
	}
	for _, uri := range slices.Concat(commaList(strings.Join(c.args[olderOption], ",")), c.list(olderProperty)) {
		path, alias, _ := strings.Cut(uri, "#")
		all = append(all, c.shipped(c.location(unescaped(path)), unescaped(alias)))
	}
	return all
}

func (c *compiler) shipped(written, alias string) shipped {
	root, path := hadoopconf.Split(written)
	if root != "" {
		return shipped{c.location(written), alias}
	}
	if path == "" {
		c.refuse("cannot ship a file with an empty name")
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

// data lists the job's output and its input patterns.
func (j *Job) data() []string {
	locations := []string{j.Plan.Output.Location}
	for _, input := range j.Plan.Stages[0].Sources[0].Inputs {
		locations = append(locations, hadoopconf.Join(input.Base, input.Pattern))
	}
	return locations
}

// A Downloader copies a remote file or folder to the local disk, and returns its path there.
type Downloader func(location string) (path string, err error)

// Bundle collects what the job ships and names it in the plan, or gives nil if that is nothing.
// A file in the caller's folder that a command names goes too, since Hadoop's local mode runs
// commands there. The secretFiles never do. The bundle can be read until the job is closed.
func (j *Job) Bundle(secretFiles []string, download Downloader) (files *ship.Bundle, err error) {
	spec := ship.Spec{Folder: j.Plan.Folder, Data: j.data(), SecretFiles: secretFiles}
	if spec.Files, err = entries(download, j.files); err != nil {
		return nil, err
	}
	if spec.Archives, err = entries(download, j.archives); err != nil {
		return nil, err
	}
	for _, command := range j.commands() {
		if !command.Self {
			spec.Commands = append(spec.Commands, pipes.Command{Argv: command.Argv})
		}
	}
	if files, err = ship.Collect(spec); files != nil {
		j.Plan.Bundle = files.Hash()
	}
	return files, err
}

func entries(download Downloader, all []shipped) (entries []ship.Entry, err error) {
	for _, file := range all {
		path := file.path
		if file.isRemote() {
			if path, err = download(file.path); err != nil {
				return nil, fmt.Errorf("cannot ship %s: %w", file.path, err)
			}
		}
		entries = append(entries, ship.Entry{Path: path, Alias: file.name()})
	}
	return entries, nil
}
