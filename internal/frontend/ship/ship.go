// Package bundle carries a job's files to the folders that its commands run in.
//
// On the client, Collect finds the files and names the Bundle by a hash of its content. On an
// executor, a Cache unpacks it and runs the job's setup once, and the Prepared result fills the
// working folder of each attempt.
package ship

import (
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
	// Commands are all of the job's, its setup too. Each file under Folder that one of them names
	// is shipped unasked, as are the *.py beside a named .py.
	Commands []pipes.Command
	// Data are paths and globs of the job's input and output. Scripts aside, what they cover is
	// shipped only by an Entry that names it outright.
	Data []string
	// SecretFiles are shipped only by an Entry that names them outright.
	SecretFiles []string
	// Redact, if set, may give the content to ship in place of a file's own.
	Redact func(path string) (content []byte, changed bool)
	// CleanTables ships text named .txt, .csv or .tsv as the lines that it would give as input.
	CleanTables bool
}

// An Entry is a file, folder or archive to ship. An archive becomes a folder of its content.
//
// In the working folder it is called Alias, if there is one. Otherwise it keeps its path within
// the job's folder, or its base name if it lies elsewhere.
type Entry struct {
	Path, Alias string
	// Glob takes Path for a pattern, unless a file has that very name.
	Glob bool
}

// A Bundle is a set of files to ship. It holds their paths, and reads them whenever it is used.
type Bundle struct {
	items       []item // By name, so a folder comes before its content.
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

// Hash identifies the names, modes and content of the files, wherever and whenever they were made.
func (b *Bundle) Hash() string { return b.hash }

// Contains reports whether a file or folder of that name is shipped.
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
