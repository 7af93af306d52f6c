// Package ship collects the files that a job sends to its tasks: those that it lists, and those that its commands
// name. It unpacks the user's archives, and normalizes scripts and lookup tables that were saved on Windows.
//
// Call Collect, put the Bundle's Hash in the plan, and upload it with WriteTo. Package bundle defines the format,
// and package workdir unpacks it on an executor.
package ship

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"sluice/internal/bundle"
	"sluice/internal/fault"
	"sluice/pipes"
)

// A Spec says what a job ships.
type Spec struct {
	// Folder is the job's folder, where relative paths start.
	Folder          string
	Files, Archives []Entry
	// Commands are all of the job's commands, including setup. Each file under Folder that one of them names is
	// shipped automatically, and so is every *.py beside a named .py.
	Commands []pipes.Command
	// Data holds the paths and globs of the job's input and output. Except for scripts, a file that they match is
	// shipped only if an Entry names it explicitly.
	Data []string
	// SecretFiles are shipped only if an Entry names them explicitly.
	SecretFiles []string
	// Redact, if set, may return content to ship instead of a file's own.
	Redact func(path string) (content []byte, changed bool)
	// CleanTables normalizes the encoding and line ends of .txt, .csv and .tsv files, as is done for input.
	CleanTables bool
}

// An Entry is a file, folder or archive to ship. An archive becomes a folder of its content.
//
// In the working folder it is called Alias, if there is one. Otherwise it keeps its path within
// the job's folder, or its base name if it lies elsewhere.
type Entry struct {
	Path, Alias string
	// Glob treats Path as a pattern, unless a file has exactly that name.
	Glob bool
}

// A Bundle is a set of files to ship. It holds only their paths, and reads the files again on each use.
type Bundle struct {
	items       []item // Sorted by name, so a folder comes before its content.
	commands    []pipes.Command
	hash        string
	cleanTables bool
}

// Collect finds and reads what spec ships. It returns nil if that is nothing. Every error is
// fault.Refused.
func Collect(spec Spec) (*Bundle, error) {
	items, err := collectItems(spec)
	if err != nil {
		return nil, fault.New(fault.Refused, "%w", err)
	}
	if len(items) == 0 {
		return nil, nil
	}
	b := &Bundle{items: items, commands: spec.Commands, cleanTables: spec.CleanTables}
	if b.hash, err = bundle.Hash(b.walk); err != nil {
		return nil, fault.New(fault.Refused, "%w", err)
	}
	return b, nil
}

// Hash returns a hash of the names, modes and content of the files. It does not depend on their times or owners.
func (b *Bundle) Hash() string { return b.hash }

// Sources returns the paths of the files and folders that the bundle is made from. The bundle may be nil.
func (b *Bundle) Sources() (paths []string) {
	for _, it := range cmp.Or(b, &Bundle{}).items {
		if it.source != "" {
			paths = append(paths, it.source)
		}
	}
	return paths
}

// Contains reports whether a file or folder with that name is shipped. A nil Bundle contains nothing.
func (b *Bundle) Contains(name string) bool {
	if b == nil {
		return false
	}
	_, found := slices.BinarySearchFunc(b.items, name, func(it item, name string) int { return strings.Compare(it.name, name) })
	return found
}

// WriteTo writes the bundle in its stored form. It fails if a file has changed since Collect read it.
func (b *Bundle) WriteTo(w io.Writer) (int64, error) {
	counted := &countingWriter{w: w}
	hash, err := bundle.Write(counted, b.walk)
	if err == nil && hash != b.hash {
		err = fault.New(fault.Refused, "a shipped file changed while the job was being submitted; run it again")
	}
	return counted.n, err
}

type countingWriter struct {
	w io.Writer
	n int64
}

func (c *countingWriter) Write(p []byte) (int, error) {
	n, err := c.w.Write(p)
	c.n += int64(n)
	return n, err
}
