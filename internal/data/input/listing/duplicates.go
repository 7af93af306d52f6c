package listing

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"sluice/internal/storage/secreturl"

	"sluice/internal/data/input"
	"sluice/internal/data/input/charset"
	"sluice/internal/data/input/filename"
	"sluice/internal/data/input/unpack"
	"sluice/internal/plan"
	"sluice/internal/storage"
)

// This file detects duplicate and unfinished files by comparing the names in a listing.

// isChecksumFile reports whether a file is the checksum of another listed file, as a.csv.md5 is of a.csv, and the input does
// not ask for its suffix.
func (w *walker) isChecksumFile(ctx context.Context, input plan.Input, file storage.Info) bool {
	stem, ok := filename.CutSuffix(file.Location, filename.ChecksumSuffixes)
	if !ok || namesSuffix(input, file) {
		return false
	}
	key, err := w.keyOf(ctx, stem)
	return err == nil && w.files[key] // If the folder has vanished, the file's task will report it.
}

// namesSuffix reports whether an input's pattern asks for a file's suffix explicitly.
func namesSuffix(input plan.Input, file storage.Info) bool {
	if secreturl.IsHTTP(file.Location) {
		return true
	}
	_, inFolder := storage.Within(storage.Absolute(input.Base, input.Pattern), file.Location)
	return !inFolder && strings.Contains(path.Base(input.Pattern), path.Ext(file.Location)[1:])
}

// checkUnfinished refuses a file with a suffix such as .tmp among files without one, unless the input asks for that suffix.
func (w *walker) checkUnfinished(inputs []Listed) error {
	isFinished := func(file storage.Info) bool {
		_, unfinished := filename.CutSuffix(file.Location, filename.UnfinishedSuffixes)
		return !unfinished
	}
	for _, input := range inputs {
		for _, file := range input.Files {
			suffix := path.Ext(file.Location)
			if isFinished(file) || file.Size == 0 || namesSuffix(input.Input, file) {
				continue
			}
			if !slices.ContainsFunc(input.Files, isFinished) {
				break
			}
			return lateError{refusal(fmt.Sprintf("to leave such files out, add exclude = [%q]; to read them, list %q in input before the other entries",
				"*"+suffix, storage.Shorten(w.folder, storage.Join(storage.Parent(file.Location), "*"+suffix))),
				"input %s is named as a file that is still being written", w.displayName(file))}
		}
	}
	return nil
}

// checkDuplicates refuses a source that has the same data twice, such as app.log.1 and app.log.1.gz, or logs.tar.gz and the
// folder logs. It cannot choose between them, because either may be incomplete.
func (w *walker) checkDuplicates(ctx context.Context, inputs []Listed) error {
	if !w.unpacks {
		return nil
	}
	copies := map[string]storage.Info{}
	for file := range externalFiles(inputs) {
		for original, isCopy := filename.OriginalOf(file.Location); isCopy && file.Size > 0; original, isCopy = filename.OriginalOf(original) {
			other, taken := copies[original]
			if taken && !w.bothNamedExactly(other, file) && haveSamePrefix(ctx, other, file) {
				return w.duplicateError(other.Location, file)
			}
			copies[original] = file
		}
	}
	if len(copies) == 0 {
		return nil
	}
	lastFolder := ""
	for file := range externalFiles(inputs) {
		if duplicate, ok := copies[file.Location]; ok && file.Size > 0 && !w.bothNamedExactly(file, duplicate) {
			return w.duplicateError(file.Location, duplicate)
		}
		if parent := storage.Parent(file.Location); parent != lastFolder {
			lastFolder = parent
			for folder := parent; folder != storage.Parent(folder); folder = storage.Parent(folder) {
				if duplicate, ok := copies[folder]; ok && filename.IsArchive(duplicate.Location) && !w.namedExactly[duplicate.Location] {
					return w.duplicateError(folder, duplicate)
				}
			}
		}
	}
	return nil
}

func (w *walker) bothNamedExactly(a, b storage.Info) bool {
	return w.namedExactly[a.Location] && w.namedExactly[b.Location]
}

func (w *walker) duplicateError(original string, duplicate storage.Info) error {
	return refusal(fmt.Sprintf("add exclude = [%q]; or, if they differ, write out both names in input", w.displayName(duplicate)),
		"input %s looks like a copy of %s, so its lines would count twice", w.displayName(duplicate), storage.Shorten(w.folder, original))
}

// haveSamePrefix reports whether two files, such as a.gz and a.xz, start with the same bytes once decompressed. Neither is
// the other's original, so their names alone do not prove that they are duplicates.
func haveSamePrefix(ctx context.Context, a, b storage.Info) bool {
	startA, startB := input.ReadPrefix(ctx, a.File), input.ReadPrefix(ctx, b.File)
	return len(startA) > 0 && len(startB) > 0 && (bytes.HasPrefix(startA, startB) || bytes.HasPrefix(startB, startA))
}

// checkUnpackedArchives refuses an archive that is listed along with files that were extracted from it.
func (w *walker) checkUnpackedArchives(ctx context.Context, inputs []Listed) error {
	var archives []storage.Info
	for file := range externalFiles(inputs) {
		if filename.IsArchive(file.Location) {
			archives = append(archives, file)
		}
	}
	if len(archives) == 0 || !w.unpacks {
		return nil
	}
	loose := map[string]storage.Info{}
	for file := range externalFiles(inputs) {
		if !filename.IsArchive(file.Location) && file.Size > 0 {
			loose[file.Location] = file
		}
	}
	for i := 0; i < len(archives) && len(loose) > 0; i++ {
		if duplicate, found := w.findExtractedMember(ctx, archives[i], loose); found && !w.bothNamedExactly(duplicate, archives[i]) {
			return w.duplicateError(duplicate.Location, archives[i])
		}
	}
	return ctx.Err()
}

// findExtractedMember finds a listed file with the same path and first bytes as one of an archive's first members.
func (w *walker) findExtractedMember(ctx context.Context, archive storage.Info, loose map[string]storage.Info) (storage.Info, bool) {
	const maxMembers, maxBytes, comparedBytes = 100, 16 << 20, 32 << 10
	r := unpack.NewReader(ctx, plan.Format{Exclude: w.Exclude})
	defer r.Release()
	r.SetFile(archive.File)
	defer func() { _ = r.Close() }() // The task that reads the archive will report any error.
	if r.OpenRange(ctx, 0, archive.Size) != nil || r.OpenFirst(ctx) != nil {
		return storage.Info{}, false
	}
	for more := true; more; more, _ = r.OpenNext(ctx) {
		if file, ok := loose[storage.Join(storage.Parent(archive.Location), r.Member)]; ok {
			start, _ := io.ReadAll(io.LimitReader(r.Stream, comparedBytes))
			start = bytes.TrimPrefix(start, []byte(charset.UTF8BOM))
			if len(start) > 0 && bytes.HasPrefix(bytes.TrimPrefix(input.ReadPrefix(ctx, file.File), []byte(charset.UTF8BOM)), start) {
				return file, true
			}
		}
		if r.MembersSeen >= maxMembers || r.Codec != plan.Zip && r.MemberSize+r.Stored.BytesRead > maxBytes {
			break
		}
	}
	return storage.Info{}, false
}
