package task

import (
	"errors"
	"io"
	"os"
	"path"
	"slices"

	"sluice/internal/bundle"
	"sluice/internal/codec"
	"sluice/internal/fault"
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
