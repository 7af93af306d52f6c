package output

import (
	"context"
	"io"
	"slices"
	"strings"

	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/stores"
)

// StagedFile returns a staged part as an input file for a later stage. See NewStageAttempt for when that is
// readable.
func StagedFile(staging string, part plan.Part) plan.File {
	return plan.File{Location: storage.Join(staging, part.Staged), Size: part.Size, Content: part.Content}
}

// PartNameOf is the inverse of StagedFile: it returns the part's name.
func PartNameOf(staging string, file plan.File) string {
	staged, _ := storage.Within(staging, file.Location)
	_, name, _ := strings.Cut(staged, "/")
	return withPrefix(name, stagedPrefix, partPrefix)
}

// RemoveAttempts removes all the files of the attempts that staged the parts. It is idempotent.
func RemoveAttempts(ctx context.Context, staging string, parts []plan.Part) error {
	files, err := stores.For(staging)
	if err != nil {
		return err
	}
	var folders []string
	for _, part := range parts {
		attempt, _, _ := strings.Cut(part.Staged, "/")
		if folder := storage.Join(staging, attempt); storage.Parent(folder) == staging {
			folders = append(folders, folder)
		}
	}
	slices.Sort(folders)
	return forEach(ctx, staging, slices.Compact(folders), files.RemoveAll)
}

// Print writes the stored bytes of a published output to w: first a folder's own parts in order of number,
// and then its subfolders in order of name.
func Print(ctx context.Context, w io.Writer, folder string) error {
	files, err := stores.For(folder)
	if err != nil {
		return err
	}
	var parts []plan.File
	var subfolders []string
	for entry, err := range files.List(ctx, folder, func(name string, _ bool) bool { return !storage.Hidden(name) }) {
		switch {
		case err != nil:
			return err
		case entry.Mode.IsDir():
			subfolders = append(subfolders, entry.Location)
		default:
			parts = append(parts, entry.File)
		}
	}
	// A longer name has a higher number: part-100000 follows part-99999.
	slices.SortStableFunc(parts, func(a, b plan.File) int { return len(a.Location) - len(b.Location) })
	for _, part := range parts {
		if err := storage.Read(ctx, w, files, part); err != nil {
			return err
		}
	}
	slices.Sort(subfolders)
	for _, subfolder := range subfolders {
		if err := Print(ctx, w, subfolder); err != nil {
			return err
		}
	}
	return nil
}
