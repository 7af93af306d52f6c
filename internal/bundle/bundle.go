// Package bundle carries a job's files to the folders that its commands run in.
//
// On the client, Collect finds the files and names the Bundle by a hash of its content. On an
// executor, a Cache unpacks it and runs the job's setup once, and the Prepared result fills the
// working folder of each attempt.
package bundle

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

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
	// OnlyListed ships nothing unasked. Commands still tell which files are programs.
	OnlyListed bool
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
	// BaseName uses the base name even for what lies within the job's folder.
	BaseName bool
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
	if b.hash, err = b.pack(io.Discard); err != nil {
		return nil, fault.New(fault.Refused, "%w", err)
	}
	return b, nil
}

// Hash identifies the names, modes and content of the files, wherever and whenever they were made.
func (b *Bundle) Hash() string { return b.hash }

// Mentions reports whether any of words may occur in the job's code: its commands, its programs,
// or a shipped file small enough to be source. A nil Bundle mentions nothing.
func (b *Bundle) Mentions(words ...string) bool {
	if b == nil {
		return false
	}
	for _, command := range b.commands {
		if text := command.String(); slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) }) {
			return true
		}
	}
	// A file that can no longer be read might mention them too.
	return b.walk(func(m member) error {
		if m.content == nil || m.size > maxSourceBytes && !m.executable() {
			return nil
		}
		return search(m.content, words)
	}) != nil
}

const maxSourceBytes = 1 << 20

var errFound = errors.New("found")

// search returns errFound if content holds one of words.
func search(content io.Reader, words []string) error {
	overlap := 0
	for _, word := range words {
		overlap = max(overlap, len(word))
	}
	window := make([]byte, overlap+32<<10)
	for kept := 0; ; {
		n, err := content.Read(window[kept:])
		text := window[:kept+n]
		if slices.ContainsFunc(words, func(word string) bool { return bytes.Contains(text, []byte(word)) }) {
			return errFound
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		kept = copy(window, text[max(len(text)-overlap, 0):])
	}
}
