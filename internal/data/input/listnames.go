package input

import (
	"slices"
	"strings"
)

// This file says which names in a folder are not part of the data set that the folder holds. A name
// that an input writes out is read whatever it is.

// isBookkeeping reports whether a name is one that Sluice, Hadoop or Spark gives to its markers,
// checksums, staging or unfinished uploads.
func isBookkeeping(name string) bool {
	switch {
	case strings.HasPrefix(name, "_"):
		return slices.Contains([]string{"_SUCCESS", "_SUCCESS.crc", "_skipped", "_logs", "_temporary", "_impala_insert_staging"}, name) ||
			hasAnyPrefix(name, "_started_", "_committed_", "_tmp.", "_task_tmp.", "_distcp_") || isBeingCopied(name)
	case strings.HasPrefix(name, "."):
		return hasAnySuffix(name, ".crc", ".sluice") || isBeingCopied(name) ||
			hasAnyPrefix(name, ".sluice-", ".hive-staging", ".spark-staging", ".distcp.tmp.", ".nfs0")
	default:
		return isBeingCopied(name)
	}
}

// isBeingCopied knows the names that hadoop fs -put, WinSCP and Chrome use until a file is whole.
func isBeingCopied(name string) bool {
	return hasAnySuffix(name, "._COPYING_", ".filepart", ".crdownload")
}

// isClutter reports whether a name is one that desktops, editors and git leave in any folder.
func isClutter(name string) bool {
	return slices.Contains([]string{".git", ".DS_Store", ".ipynb_checkpoints", "__MACOSX", "Thumbs.db", "desktop.ini"}, name) ||
		hasAnyPrefix(name, "._", ".#", ".~lock.", "~$") || strings.HasPrefix(name, ".") && strings.HasSuffix(name, ".swp")
}

// describesTable reports whether a name is that of a table's metadata, which a program that opens the
// whole folder may need, but which holds none of its rows.
func describesTable(name string) bool {
	return slices.Contains([]string{"_metadata", "_common_metadata", "_delta_log", "_spark_metadata", "_symlink_format_manifest", "_partition.lst"}, name)
}

// describesFiles reports whether a name is that of a list of checksums, an export's manifest or marker,
// or the note of where a download came from, which Windows keeps in a stream beside it.
func describesFiles(name string) bool {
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

func hiddenFromInput(name string) bool {
	return strings.HasPrefix(name, ".") || hiddenFromSide(name) || describesTable(name) || describesFiles(name) || name == "__pycache__" ||
		len(name) > 2 && name[0] == '#' && name[len(name)-1] == '#' // Emacs saves a file that is being edited so.
}

func hiddenFromSide(name string) bool { return isBookkeeping(name) || isClutter(name) }

func hasAnyPrefix(name string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

func hasAnySuffix(name string, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
}
