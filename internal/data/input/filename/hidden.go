package filename

import (
	"slices"
	"strings"
)

// This file lists the names that are skipped in an input folder because they hold no data. A file that an input names
// exactly is always read.

// IsBookkeeping reports whether Sluice, Hadoop or Spark uses a name for markers, checksums, staging or unfinished uploads.
func IsBookkeeping(name string) bool {
	switch {
	case strings.HasPrefix(name, "_"):
		return slices.Contains([]string{"_SUCCESS", "_SUCCESS.crc", "_skipped", "_logs", "_temporary", "_impala_insert_staging"}, name) ||
			hasAnyPrefix(name, "_started_", "_committed_", "_tmp.", "_task_tmp.", "_distcp_") || isBeingCopied(name)
	case strings.HasPrefix(name, "."):
		return hasAnySuffix(name, ".crc", ".sluice", ".sluice.json") || isBeingCopied(name) ||
			hasAnyPrefix(name, ".sluice-", ".hive-staging", ".spark-staging", ".distcp.tmp.", ".nfs0")
	default:
		return isBeingCopied(name)
	}
}

// isBeingCopied matches the names that hadoop fs -put, WinSCP and Chrome use until a file is complete.
func isBeingCopied(name string) bool {
	return hasAnySuffix(name, "._COPYING_", ".filepart", ".crdownload")
}

// isClutter reports whether a name is one that desktops, editors and git leave in any folder.
func isClutter(name string) bool {
	return slices.Contains([]string{".git", ".DS_Store", ".ipynb_checkpoints", "__MACOSX", "Thumbs.db", "desktop.ini"}, name) ||
		hasAnyPrefix(name, "._", ".#", ".~lock.", "~$") || strings.HasPrefix(name, ".") && strings.HasSuffix(name, ".swp")
}

// isTableMetadata matches the metadata files of a dataset. They hold no rows, but a program that opens the whole
// folder may need them.
func isTableMetadata(name string) bool {
	return slices.Contains([]string{"_metadata", "_common_metadata", "_delta_log", "_spark_metadata", "_symlink_format_manifest", "_partition.lst"}, name)
}

// isFileMetadata matches checksum lists, an export's manifest or marker, and Windows's Zone.Identifier notes on downloads.
func isFileMetadata(name string) bool {
	if strings.HasPrefix(name, "_") {
		stem, _, _ := strings.Cut(strings.ToLower(name), ".")
		return slices.Contains([]string{"_manifest", "_metadata", "_meta", "_schema", "_checksums", "_readme", "_success", "_done"}, stem)
	}
	const longestList = len("sha512sums.txt")
	if name != "" && len(name) <= longestList && strings.IndexByte("mMsSbB", name[0]) >= 0 {
		stem := strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(name), ".txt"), "s")
		return slices.Contains([]string{"md5sum", "sha1sum", "sha256sum", "sha512sum", "b2sum"}, stem)
	}
	return hasAnySuffix(name, ":Zone.Identifier", "\uf03aZone.Identifier")
}

// HiddenFromInput reports whether a name is skipped in an input folder.
func HiddenFromInput(name string) bool {
	return strings.HasPrefix(name, ".") || HiddenFromSide(name) || isTableMetadata(name) || isFileMetadata(name) || name == "__pycache__" ||
		len(name) > 2 && name[0] == '#' && name[len(name)-1] == '#' // An Emacs auto-save file.
}

// HiddenFromSide reports whether a name is skipped in a side input's folder.
func HiddenFromSide(name string) bool { return IsBookkeeping(name) || isClutter(name) }

func hasAnyPrefix(name string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

func hasAnySuffix(name string, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
}
