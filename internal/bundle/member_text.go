package bundle

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sluice/internal/codec"
	"sluice/pipes"
)

// lineTools take a CR or a byte-order mark for part of a line, and so fail to match it without a word.
var lineTools = []string{"grep", "egrep", "fgrep", "awk", "gawk", "mawk", "nawk", "join", "comm", "cut", "paste", "sort", "look"}

// LineToolPaths gives the paths and globs that a command hands to a tool such as grep or awk, unless
// the command deals with CRs itself.
func LineToolPaths(command pipes.Command) (paths []string) {
	if text := command.String(); strings.Contains(text, `\r`) || strings.Contains(text, "dos2unix") {
		return nil
	}
	words, programs := command.Words(), command.Programs()
	for i, word := range words {
		if program, _ := programOf(words[:i], programs); slices.Contains(lineTools, program) && !slices.Contains(programs, word) {
			for _, path := range pathsIn(word, words[:i]) {
				paths = append(paths, filepath.Clean(path))
			}
		}
	}
	return paths
}

// withCleanText visits a member that is named as a table with the lines that it would give as input.
// It refuses one with another name that needs the same, if a command hands it to a line tool.
func withCleanText(m member, it item, visit func(member) error) error {
	isTable := codec.IsTableName(m.name)
	if m.content == nil || !isTable && !it.readByLineTool {
		return visit(m)
	}
	content, release, err := rereadable(m)
	if err != nil {
		return err
	}
	defer release()
	fromStart := func() io.Reader { return io.NewSectionReader(content, 0, m.size) }
	form, err := codec.InspectText(fromStart())
	switch {
	case errors.Is(err, codec.ErrUnmarkedUTF16):
		return fmt.Errorf("%s %w; save it as UTF-8, or make it a side with raw = true", m.name, err)
	case err != nil:
		return err
	case form.Quirk() == "":
		m.content = fromStart()
		return visit(m)
	case !isTable:
		return fmt.Errorf("it %s, so its lines would match none of the input's; end its name in .txt to have it converted, or make it a side with raw = true", form.Quirk())
	}
	size, err := io.Copy(io.Discard, form.Clean(fromStart()))
	if err != nil {
		return err
	}
	m.content, m.size = form.Clean(fromStart()), size
	return visit(m)
}

// rereadable gives a member's content for several passes. An archive's member can be read only once,
// so it is copied: to a temporary file if it is large.
func rereadable(m member) (content io.ReaderAt, release func(), err error) {
	if content, ok := m.content.(io.ReaderAt); ok {
		return content, func() {}, nil
	}
	if m.size <= maxScriptBytes {
		text, err := io.ReadAll(m.content)
		return bytes.NewReader(text), func() {}, err
	}
	spool, err := os.CreateTemp("", "sluice-member-")
	if err != nil {
		return nil, nil, err
	}
	release = func() { _ = spool.Close() }
	err = os.Remove(spool.Name())
	if err == nil {
		_, err = io.Copy(spool, m.content)
	}
	if err != nil {
		release()
	}
	return spool, release, err
}
