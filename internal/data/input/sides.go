package input

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"sluice/internal/data/codec"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/stores"
)

// sideCodecs are those that a side's files are decompressed from.
var sideCodecs = []plan.Codec{plan.Gzip, plan.Bzip2, plan.Zstd, plan.XZ}

func (l *stageLister) listSides(ctx context.Context) (sides [][]plan.SideFile, err error) {
	for i, side := range l.stage.Sides {
		if l.unchanged(side.Inputs, side.Feedback) {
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

// listSide names a stage's parts by their order, and outside files by their path within the input.
func (l *stageLister) listSide(ctx context.Context, side plan.Side) ([]plan.SideFile, error) {
	inputs, err := l.resolve(ctx, side.Inputs, side.Feedback, rulesOfSide(side))
	if err != nil {
		return nil, err
	}
	var files []plan.SideFile
	var modified []int64
	parts := 0
	for _, input := range inputs {
		root := input.root()
		for _, info := range input.files {
			file, suffix := plan.SideFile{File: info.File}, codec.Of(info.Location, sideCodecs)
			if !side.Raw {
				file.Codec, suffix = suffix, ""
			}
			if input.fromStage {
				file.Name = fmt.Appendf(nil, "part-%05d%s", parts, suffix)
				parts++
			} else {
				file.Name = []byte(sideName(root, file))
				if file.File, err = fingerprint(ctx, file); err != nil {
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

func (l *stageLister) hashSide(ctx context.Context, side []plan.SideFile, modified []int64) error {
	files := make([]plan.File, len(side))
	for i := range side {
		files[i] = side[i].File
	}
	isPlain := func(file plan.File) bool { return codec.Of(file.Location, sideCodecs) == "" }
	_, err := hashFiles(ctx, files, l.chooseToHash(ctx, files, modified, isPlain))
	for i := range side {
		side[i].File = files[i]
	}
	return err
}

// fingerprint lets a task tell a file that has grown from one that was rewritten. A compressed file's
// own checksum does that.
func fingerprint(ctx context.Context, side plan.SideFile) (plan.File, error) {
	files, err := stores.For(side.File.Location)
	if err != nil || side.File.Size == 0 || side.Codec != "" {
		return side.File, err
	}
	pinned, err := files.Fingerprint(ctx, side.File)
	return pinned, classify(side.File, err)
}

// root is the folder that the input names, or else the deepest that holds all of its files.
// It is empty if they lie on different machines.
func (input listed) root() string {
	if len(input.files) == 0 || input.fromStage {
		return ""
	}
	holdsAll := func(folder string) bool {
		return !slices.ContainsFunc(input.files, func(file storage.Info) bool {
			_, inside := storage.Within(folder, file.Location)
			return !inside
		})
	}
	if named := storage.Absolute(input.Base, input.Pattern); holdsAll(named) {
		return named
	}
	root := storage.Parent(input.files[0].Location)
	for ; !holdsAll(root); root = storage.Parent(root) {
		if root == storage.Parent(root) {
			return ""
		}
	}
	return root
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

// distinctNames keeps one of a file that two inputs name, and refuses files that cannot share a folder.
func (l *lister) distinctNames(files []plan.SideFile) (distinct []plan.SideFile, err error) {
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

func (l *lister) nameClash(a, b, name string) error {
	return fault.New(fault.Refused, "%s and %s would both be %s in its folder; give each a side of its own, or name only one",
		storage.Shorten(l.folder, a), storage.Shorten(l.folder, b), name)
}

// CopySide writes the content of a side's file, decompressed but otherwise untouched.
func CopySide(ctx context.Context, w io.Writer, side plan.SideFile) error {
	files, err := stores.For(side.File.Location)
	if err != nil {
		return err
	}
	file, err := files.Open(ctx, side.File, 0, side.File.Size)
	if err != nil {
		return classify(side.File, err)
	}
	stored := &storedReader{ctx: ctx, file: file, size: side.File.Size, checks: checksOf(plan.Piece{File: side.File})}
	var content io.Reader = stored
	if side.Codec != "" {
		decompressor := new(codec.Reader)
		decompressor.Reset(content, side.Codec)
		content = decompressor
	}
	_, err = io.Copy(w, content)
	return classify(side.File, cmp.Or(file.Close(), err))
}
