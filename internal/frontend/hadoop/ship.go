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

// A shipped value names a file or archive to ship. Its path is a URL, absolute, or relative to the current directory.
type shipped struct{ path, alias string }

// name returns the file's name in a task's folder.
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

// shippedBy returns the files listed, as comma-separated URI#alias, by a command-line option, its property, and their
// older forms. A URI without a scheme is a local path, except in the older forms, where it is on the default file
// system.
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

// unescaped decodes a URI's percent escapes. Text with an invalid escape is taken as a plain path.
func unescaped(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// dataPaths lists the job's output and its input patterns.
func (j *Job) dataPaths() []string {
	locations := []string{j.Plan.Output.Location}
	for _, input := range j.Plan.Stages[0].Sources[0].Inputs {
		locations = append(locations, hadoopconf.Join(input.Base, input.Pattern))
	}
	return locations
}

// A Downloader copies a remote file or folder to the local disk, and returns its path there.
type Downloader func(location string) (path string, err error)

// Bundle collects the files that the job ships and records their hash in the plan. It returns nil if there are
// none. A file in the current directory that a command names is shipped too, since Hadoop's local mode runs
// commands there. The secretFiles are never shipped implicitly.
func (j *Job) Bundle(secretFiles []string, download Downloader) (files *ship.Bundle, err error) {
	spec := ship.Spec{Folder: j.Plan.Folder, Data: j.dataPaths(), SecretFiles: secretFiles}
	if spec.Files, err = entries(download, j.files); err != nil {
		return nil, err
	}
	if spec.Archives, err = entries(download, j.archives); err != nil {
		return nil, err
	}
	for _, command := range j.Plan.Stages[0].Commands() {
		if !command.Self {
			spec.Commands = append(spec.Commands, pipes.Command{Argv: command.Argv})
		}
	}
	files, err = ship.Collect(spec)
	if files != nil {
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
