package task

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"

	"sluice/internal/bundle"
	"sluice/internal/codec"
	"sluice/internal/fault"
	"sluice/internal/input"
	"sluice/internal/plan"
	"sluice/internal/store"
	"sluice/pipes"
)

func inspectFile(path string) (codec.TextForm, error) {
	file, err := os.Open(path)
	if err != nil {
		return codec.TextForm{}, err
	}
	defer func() { _ = file.Close() }()
	return codec.InspectText(file)
}

// cleanTable rewrites the copy of a side's table, if it needs that, to hold the lines that the same
// file would give as input.
func cleanTable(copied string, file plan.SideFile) error {
	form, err := inspectFile(copied)
	if errors.Is(err, codec.ErrUnmarkedUTF16) {
		failure := fault.New(fault.Final, "%s %w", file.Name, err)
		failure.Next = "save it as UTF-8; or, if the command decodes it, set raw = true for the side"
		return failure
	}
	if err != nil || form.Quirk() == "" {
		return err
	}
	saved, err := os.Open(copied)
	if err != nil {
		return err
	}
	defer func() { _ = saved.Close() }()
	if err := os.Remove(copied); err != nil {
		return err
	}
	clean, err := os.OpenFile(copied, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o444)
	if err != nil {
		return err
	}
	_, err = io.Copy(clean, form.Clean(saved))
	return errors.Join(err, clean.Close())
}

// lineToolPaths gives the paths and globs that a stage's commands hand to tools such as grep.
func lineToolPaths(stage *plan.Stage) (paths []string) {
	var commands []*plan.Command
	for _, source := range stage.Sources {
		commands = append(commands, source.Mapper)
	}
	if stage.Shuffle != nil {
		commands = append(commands, stage.Shuffle.Combiner, stage.Shuffle.Reducer)
	}
	for _, command := range commands {
		if process(command) != nil {
			paths = append(paths, bundle.LineToolPaths(pipes.Command{Script: command.Script, Argv: command.Argv})...)
		}
	}
	return paths
}

// checkLineTools refuses a file of an outside side that a command hands to a line tool, if it needs
// cleaning but its name does not say that it is a table.
func (s *sideCopy) checkLineTools(side plan.Side, stage *plan.Stage) error {
	isOutside := func(input plan.Input) bool { return input.Stage == "" }
	if side.Raw || !slices.ContainsFunc(side.Inputs, isOutside) {
		return nil
	}
	patterns := lineToolPaths(stage)
	for _, file := range s.files {
		name := path.Join(side.Name, string(file.Name))
		isHanded := slices.ContainsFunc(patterns, func(pattern string) bool { return store.Match(pattern, name) })
		if !isHanded || codec.IsTableName(name) || file.File.Pin == "" { // A step's part has no pin.
			continue
		}
		if _, known := s.clean.Load(name); known {
			continue
		}
		form, err := inspectFile(s.path(file))
		quirk := form.Quirk()
		if errors.Is(err, codec.ErrUnmarkedUTF16) {
			quirk = err.Error()
		} else if err != nil {
			return err
		}
		if quirk != "" {
			failure := fault.New(fault.Final, "%s %s, so its lines would match none of the input's", name, quirk)
			failure.Next = "end its name in .txt, .csv or .tsv to have it converted; or, if the command allows for that, set raw = true for the side"
			return failure
		}
		s.clean.Store(name, true)
	}
	return nil
}

// checkTableEncodings refuses a side or shipped table in an encoding such as Windows-1252, if a
// command hands it to a line tool and the map's input is in UTF-8: no accented word would match. A table
// in the input's own encoding, whichever that is, passes.
func (r *run) checkTableEncodings(ctx context.Context) error {
	if r.Kind != Map || r.Job.Bundle == "" && len(r.stage.Sides) == 0 {
		return nil
	}
	source := &r.stage.Sources[r.Split.Source]
	format := source.FormatOf(r.Split)
	if format.Kind == plan.PathsFormat || source.Listing.AsMatched {
		return nil
	}
	table := r.tableNotInUTF8()
	if table == "" {
		return nil
	}
	_, err := input.Feed(ctx, encodingProbe{}, format, r.Split, func(int64) {})
	if !errors.Is(err, errInUTF8) {
		return nil // The map itself meets any failure to read.
	}
	failure := fault.New(fault.Final, "%s is not in UTF-8, but the input is, so its accented words would match none of the input's", table)
	failure.Next = "save it as UTF-8; or, if the command allows for that, make it a side with raw = true"
	return failure
}

// tableNotInUTF8 names the first such text in the working folder that a line tool is handed, or gives "".
func (r *run) tableNotInUTF8() string {
	folder := os.DirFS(r.folder.work())
	for _, pattern := range lineToolPaths(r.stage) {
		top, _, _ := strings.Cut(pattern, "/")
		if slices.ContainsFunc(r.stage.Sides, func(side plan.Side) bool { return side.Raw && side.Name == top }) {
			continue
		}
		if !codec.IsTableName(pattern) && !strings.HasSuffix(pattern, "*") {
			continue
		}
		names, _ := fs.Glob(folder, pattern) // Most words are no pattern.
		for _, name := range names {
			if codec.IsTableName(name) && !isUTF8File(folder, name) {
				return name
			}
		}
	}
	return ""
}

// isUTF8File leaves a file that cannot be read for the command to fail on.
func isUTF8File(folder fs.FS, name string) bool {
	file, err := folder.Open(name)
	if err != nil {
		return true
	}
	defer func() { _ = file.Close() }()
	_, err = io.Copy(io.Discard, transform.NewReader(file, encoding.UTF8Validator))
	return !errors.Is(err, encoding.ErrInvalidUTF8)
}

var errInUTF8, errNotInUTF8 = errors.New("it is in UTF-8"), errors.New("it is not in UTF-8")

// An encodingProbe takes lines up to the first that is not ASCII, and then fails with its verdict on that one.
type encodingProbe struct{}

func (encodingProbe) Write(lines []byte) (int, error) {
	first := slices.IndexFunc(lines, func(c byte) bool { return c >= utf8.RuneSelf })
	if first < 0 {
		return len(lines), nil
	}
	if line, _, _ := bytes.Cut(lines[first:], []byte("\n")); utf8.Valid(line) {
		return 0, errInUTF8
	}
	return 0, errNotInUTF8
}
