// Package filename holds the rules that depend only on a file's name: what its suffix means, which names are hidden,
// and exclude patterns. It reads no files. Folders and archives share these rules.
package filename

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// TypeSuffix returns a file's suffix in lower case, ignoring those of compression and rotation: ".csv" for "Sales.CSV.gz.1".
func TypeSuffix(name string) string {
	for {
		suffix := path.Ext(name)
		isRotation := len(suffix) > 1 && strings.Trim(suffix[1:], "0123456789-") == ""
		lower := strings.ToLower(suffix)
		if !isRotation && !slices.Contains(compressionSuffixes, lower) {
			return lower
		}
		name = strings.TrimSuffix(name, suffix)
	}
}

var compressionSuffixes = []string{".gz", ".gzip", ".bgz", ".bz2", ".zst", ".zstd", ".xz", ".lzma", ".lz4", ".deflate", ".zz", ".snappy", ".sz"}

// TableSuffixes are the suffixes of delimited text files.
var TableSuffixes = []string{".csv", ".tsv", ".psv", ".tab"}

var (
	packedSuffixes   = []string{".gz", ".gzip", ".bgz", ".z", ".bz2", ".zst", ".zstd", ".xz", ".lzma", ".lz4", ".deflate", ".snappy"}
	archiveSuffixes  = []string{".zip", ".tar", ".tgz", ".tbz2", ".txz"}
	backupSuffixes   = []string{".bak", ".orig"}
	ChecksumSuffixes = []string{".md5", ".sha1", ".sha256", ".sha512", ".md5sum", ".sha256sum"}
	// UnfinishedSuffixes are used by downloaders, Flume and Spark until a file is complete. Unlike ._COPYING_, they also
	// occur on finished data.
	UnfinishedSuffixes = []string{".tmp", ".part", ".partial", ".inprogress"}
)

// CutSuffix removes any one of the suffixes, ignoring case.
func CutSuffix(location string, suffixes []string) (stem string, found bool) {
	suffix := path.Ext(location)
	if !slices.ContainsFunc(suffixes, func(known string) bool { return len(known) == len(suffix) && strings.EqualFold(known, suffix) }) {
		return location, false
	}
	return location[:len(location)-len(suffix)], true
}

// OriginalOf returns the name of the original, if this name is that of a compressed copy, an archive or a backup.
func OriginalOf(location string) (original string, isCopy bool) {
	if original, ok := strings.CutSuffix(location, "~"); ok {
		return original, true
	}
	for _, suffixes := range [][]string{packedSuffixes, archiveSuffixes, backupSuffixes} {
		if original, ok := CutSuffix(location, suffixes); ok {
			return original, true
		}
	}
	return location, false
}

// IsArchive reports whether a file is named as a zip or a tar, compressed or not.
func IsArchive(location string) bool {
	unpacked, _ := CutSuffix(location, packedSuffixes)
	_, ok := CutSuffix(unpacked, archiveSuffixes)
	return ok
}

// IsPlainText reports whether a file's suffix marks it as plain text, whose line endings and encoding may be normalized.
func IsPlainText(name string) bool {
	return slices.Contains([]string{".txt", ".csv", ".tsv"}, strings.ToLower(path.Ext(name)))
}

// MayBeTable reports whether a file may be delimited text, judging by its name. It is false for formats such as JSON,
// whose quotes are syntax and never part of a value.
func MayBeTable(name string) bool {
	return !slices.Contains([]string{".json", ".jsonl", ".toml", ".yaml", ".yml", ".xml", ".html", ".md"}, strings.ToLower(path.Ext(name)))
}

// Printable quotes a name that has control characters, so that they do not reach a terminal.
func Printable(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || r == 0x7f }) {
		return fmt.Sprintf("%q", name)
	}
	return name
}
