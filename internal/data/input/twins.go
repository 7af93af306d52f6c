package input

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"sluice/internal/data/codec"
	"sluice/internal/plan"
	"sluice/internal/storage"
)

// This file judges a source's files by the names of their neighbours.

var (
	packedSuffixes   = []string{".gz", ".gzip", ".bgz", ".z", ".bz2", ".zst", ".zstd", ".xz", ".lzma", ".lz4", ".deflate", ".snappy"}
	archiveSuffixes  = []string{".zip", ".tar", ".tgz", ".tbz2", ".txz"}
	backupSuffixes   = []string{".bak", ".orig"}
	checksumSuffixes = []string{".md5", ".sha1", ".sha256", ".sha512", ".md5sum", ".sha256sum"}
	// unfinishedSuffixes are those that downloaders, Flume and Spark give a file until it is whole.
	// Unlike ._COPYING_, finished data may have them too.
	unfinishedSuffixes = []string{".tmp", ".part", ".partial", ".inprogress"}
)

// cutSuffix removes one of the suffixes, in either case.
func cutSuffix(location string, suffixes []string) (stem string, found bool) {
	suffix := path.Ext(location)
	if !slices.ContainsFunc(suffixes, func(known string) bool { return len(known) == len(suffix) && strings.EqualFold(known, suffix) }) {
		return location, false
	}
	return location[:len(location)-len(suffix)], true
}

// isChecksumFile reports whether a file is such as a.csv.md5 where the source has a.csv, and the
// input does not spell out that suffix.
func (w *walker) isChecksumFile(ctx context.Context, input plan.Input, file storage.Info) bool {
	stem, ok := cutSuffix(file.Location, checksumSuffixes)
	if !ok || spellsSuffix(input, file) {
		return false
	}
	key, err := w.keyOf(ctx, stem)
	return err == nil && w.files[key] // A folder that has gone fails the file's task.
}

// spellsSuffix reports whether an input asks for a file by its suffix, and not as a folder's content.
func spellsSuffix(input plan.Input, file storage.Info) bool {
	_, inFolder := storage.Within(storage.Absolute(input.Base, input.Pattern), file.Location)
	return !inFolder && strings.Contains(path.Base(input.Pattern), path.Ext(file.Location)[1:])
}

// checkUnfinished refuses a file that is named as unfinished among others that are not, unless the
// input spells out its suffix.
func (w *walker) checkUnfinished(inputs []listed) error {
	isFinished := func(file storage.Info) bool {
		_, unfinished := cutSuffix(file.Location, unfinishedSuffixes)
		return !unfinished
	}
	for _, input := range inputs {
		for _, file := range input.files {
			suffix := path.Ext(file.Location)
			if isFinished(file) || file.Size == 0 || spellsSuffix(input.Input, file) {
				continue
			}
			if !slices.ContainsFunc(input.files, isFinished) {
				break
			}
			return refusal(fmt.Sprintf("to leave such files out, add exclude = [%q]; to read them, list %q in input before the other entries",
				"*"+suffix, storage.Shorten(w.folder, storage.Join(storage.Parent(file.Location), "*"+suffix))),
				"input %s is named as a file that is still being written", w.short(file))
		}
	}
	return nil
}

// originalOf gives what a file would be a compressed copy, an archive or a backup of, going by its name.
func originalOf(location string) (original string, isCopy bool) {
	if original, ok := strings.CutSuffix(location, "~"); ok {
		return original, true
	}
	for _, suffixes := range [][]string{packedSuffixes, archiveSuffixes, backupSuffixes} {
		if original, ok := cutSuffix(location, suffixes); ok {
			return original, true
		}
	}
	return location, false
}

// checkTwins refuses a source that holds the same lines twice: app.log.1 beside app.log.1.gz, or
// logs.tar.gz beside the folder logs. It cannot tell which to read, as either may be half made.
func (w *walker) checkTwins(ctx context.Context, inputs []listed) error {
	if !w.unpacks {
		return nil
	}
	copies := map[string]storage.Info{}
	for file := range outsideFiles(inputs) {
		for original, isCopy := originalOf(file.Location); isCopy && file.Size > 0; original, isCopy = originalOf(original) {
			other, taken := copies[original]
			if taken && !w.bothNamed(other, file) && startAlike(ctx, other, file) {
				return w.twinRefusal(other.Location, file)
			}
			copies[original] = file
		}
	}
	if len(copies) == 0 {
		return nil
	}
	lastFolder := ""
	for file := range outsideFiles(inputs) {
		if twin, ok := copies[file.Location]; ok && file.Size > 0 && !w.bothNamed(file, twin) {
			return w.twinRefusal(file.Location, twin)
		}
		if parent := storage.Parent(file.Location); parent != lastFolder {
			lastFolder = parent
			for folder := parent; folder != storage.Parent(folder); folder = storage.Parent(folder) {
				if twin, ok := copies[folder]; ok && isArchive(twin.Location) && !w.namedOutright[twin.Location] {
					return w.twinRefusal(folder, twin)
				}
			}
		}
	}
	return nil
}

func isArchive(location string) bool {
	unpacked, _ := cutSuffix(location, packedSuffixes)
	_, ok := cutSuffix(unpacked, archiveSuffixes)
	return ok
}

func (w *walker) bothNamed(a, b storage.Info) bool {
	return w.namedOutright[a.Location] && w.namedOutright[b.Location]
}

func (w *walker) twinRefusal(original string, twin storage.Info) error {
	return refusal(fmt.Sprintf("add exclude = [%q]; or, if they differ, write out both names in input", w.short(twin)),
		"input %s looks like a copy of %s, so its lines would count twice", w.short(twin), storage.Shorten(w.folder, original))
}

// startAlike reports whether two copies of one name, such as a.gz and a.xz, start with the same bytes
// once they are decompressed. Neither is the other's original, so they may well be unrelated.
func startAlike(ctx context.Context, a, b storage.Info) bool {
	startA, startB := ReadPrefix(ctx, a.File), ReadPrefix(ctx, b.File)
	return len(startA) > 0 && len(startB) > 0 && (bytes.HasPrefix(startA, startB) || bytes.HasPrefix(startB, startA))
}

// ReadPrefix gives the first 64 KiB of a file, decompressed as its name says.
func ReadPrefix(ctx context.Context, file plan.File) []byte {
	var start startWriter
	_ = CopySide(ctx, &start, plan.SideFile{File: file, Codec: codec.Of(file.Location, sideCodecs)}) // The file's task reports damage.
	return start
}

// A startWriter keeps the first bytes that are written to it, and then fails.
type startWriter []byte

func (s *startWriter) Write(p []byte) (int, error) {
	const startBytes = 64 << 10
	n := min(len(p), startBytes-len(*s))
	*s = append(*s, p[:n]...)
	if len(*s) == startBytes {
		return n, errors.New("the start is enough")
	}
	return n, nil
}
