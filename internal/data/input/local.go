package input

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/stores"
)

// Localize gives a split whose paths a mapper can open. If the format is one of paths, each file
// that is on another store is copied below folder, and keeps its name.
func Localize(ctx context.Context, format plan.Format, split plan.Split, folder string) (plan.Split, error) {
	if format.Kind != plan.PathsFormat {
		return split, nil
	}
	split.Pieces = slices.Clone(split.Pieces)
	for i, piece := range split.Pieces {
		if !storage.IsURL(piece.File.Location) {
			continue
		}
		name := storage.Name(piece.File.Location)
		if name == "." || name == ".." { // An object may have any name.
			name = "file"
		}
		path := filepath.Join(folder, strconv.Itoa(i), name)
		if err := download(ctx, piece.File, path); err != nil {
			return split, classify(piece.File, err)
		}
		split.Pieces[i].File = plan.File{Location: path, Size: piece.File.Size}
	}
	return split, nil
}

func download(ctx context.Context, file plan.File, path string) error {
	files, err := stores.For(file.Location)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	copied, err := os.Create(path)
	if err != nil {
		return err
	}
	if err := storage.Read(ctx, checked(copied, file), files, file); err != nil {
		_ = copied.Close()
		return err
	}
	return copied.Close()
}
