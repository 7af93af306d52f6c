package splitter

import (
	"context"
	"fmt"
	"path"
	"strings"

	"sluice/internal/data/codec"
	"sluice/internal/data/input"
	"sluice/internal/data/input/listing"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/stores"
)

func (l *stagePlanner) listSides(ctx context.Context) (sides [][]plan.SideFile, err error) {
	for i, side := range l.stage.Sides {
		if l.isLoopInvariant(side.Inputs, side.Feedback) {
			sides = append(sides, l.LastRound.Sides[i])
			continue
		}
		files, err := l.listSide(ctx, side)
		if err != nil {
			return nil, inSide(side, err)
		}
		sides = append(sides, files)
	}
	return sides, nil
}

func inSide(side plan.Side, err error) error {
	return fault.From(fmt.Errorf("side %s: %w", side.Name, err))
}

// listSide lists a side input. It names an earlier step's parts by their order, and other files by their path within the
// input.
func (l *stagePlanner) listSide(ctx context.Context, side plan.Side) ([]plan.SideFile, error) {
	inputs, err := l.listInputs(ctx, side.Inputs, side.Feedback, listing.SideRules(side))
	if err != nil {
		return nil, err
	}
	var files []plan.SideFile
	var modified []int64
	parts := 0
	for _, listed := range inputs {
		root := listed.Root()
		for _, info := range listed.Files {
			file, suffix := plan.SideFile{File: info.File}, codec.Of(info.Location, input.SideCodecs)
			if !side.Raw {
				file.Codec, suffix = suffix, ""
			}
			if listed.FromStage {
				file.Name = fmt.Appendf(nil, "part-%05d%s", parts, suffix)
				parts++
			} else {
				file.Name = []byte(sideName(root, file))
				file.File, err = fingerprint(ctx, file)
				if err != nil {
					return nil, err
				}
			}
			files, modified = append(files, file), append(modified, info.ModTime.UnixNano())
		}
	}
	if err := l.hashSide(ctx, files, modified); err != nil {
		return nil, err
	}
	return l.distinctNames(files)
}

func (l *stagePlanner) hashSide(ctx context.Context, side []plan.SideFile, modified []int64) error {
	files := make([]plan.File, len(side))
	for i := range side {
		files[i] = side[i].File
	}
	isPlain := func(file plan.File) bool { return codec.Of(file.Location, input.SideCodecs) == "" }
	_, err := l.hashFiles(ctx, files, modified, isPlain)
	for i := range side {
		side[i].File = files[i]
	}
	return err
}

// fingerprint adds a content fingerprint to a side file, which lets a task tell a file that has grown from one that
// was rewritten. A compressed file needs none, since its checksum reveals a rewrite.
func fingerprint(ctx context.Context, side plan.SideFile) (plan.File, error) {
	files, err := stores.For(side.File.Location)
	if err != nil || side.File.Size == 0 || side.Codec != "" {
		return side.File, err
	}
	pinned, err := storage.Fingerprint(ctx, files, side.File)
	return pinned, input.ClassifyError(side.File, err)
}

func sideName(root string, file plan.SideFile) string {
	name, _ := storage.Within(root, file.File.Location)
	if root == "" {
		_, name, _ = strings.Cut(file.File.Location, "://")
	}
	if plain := strings.TrimSuffix(name, string(file.Codec)); strings.Trim(path.Base("/"+plain), "./") != "" && !strings.HasSuffix(plain, "/") {
		return plain
	}
	return name
}

// distinctNames drops repeats of a file that two inputs name, and refuses different files whose names would collide.
func (l *stagePlanner) distinctNames(files []plan.SideFile) (distinct []plan.SideFile, err error) {
	owners := map[string]string{}
	for _, file := range files {
		switch other, taken := owners[string(file.Name)]; {
		case !taken:
			owners[string(file.Name)], distinct = file.File.Location, append(distinct, file)
		case other != file.File.Location:
			return nil, l.nameClash(other, file.File.Location, string(file.Name))
		}
	}
	for _, file := range distinct {
		for folder := path.Dir(string(file.Name)); folder != "."; folder = path.Dir(folder) {
			if other, taken := owners[folder]; taken {
				return nil, l.nameClash(other, file.File.Location, folder)
			}
		}
	}
	return distinct, nil
}

func (l *stagePlanner) nameClash(a, b, name string) error {
	return fault.New(fault.Refused, "%s and %s would both be %s in its folder; give each a side input of its own, or name only one",
		storage.Shorten(l.job.Folder, a), storage.Shorten(l.job.Folder, b), name)
}
