package display

import (
	"cmp"
	"io"

	"sluice/internal/protocol"
)

// Caches lists how full some caches are, a line each.
func Caches(w io.Writer, caches []protocol.CacheUsage) error {
	return Table(w, "CACHE ENTRIES SIZE LIMIT PROGRESS VIRTUALENVS FOLDER", len(caches), func(i int) []string {
		c := caches[i]
		return []string{
			cmp.Or(c.Executor, "local"), Number(int64(c.Entries)), Bytes(c.Bytes), Bytes(c.Limit),
			countAndSize(c.CheckpointEntries, c.CheckpointBytes), countAndSize(c.Virtualenvs, c.VirtualenvBytes), c.Folder,
		}
	})
}

// countAndSize is empty if there is nothing.
func countAndSize(count int, bytes int64) string {
	if count == 0 {
		return ""
	}
	return Number(int64(count)) + " (" + Bytes(bytes) + ")"
}

// Cleared describes what was removed from some caches.
func Cleared(caches []protocol.CacheUsage) string {
	var entries, progress, virtualenvs int
	var bytes int64
	for _, c := range caches {
		entries, progress, virtualenvs = entries+c.Entries, progress+c.CheckpointEntries, virtualenvs+c.Virtualenvs
		bytes += c.Bytes + c.CheckpointBytes + c.VirtualenvBytes
	}
	text := "removed " + Count(entries, "cached file")
	if progress > 0 {
		text += ", " + Count(progress, "file") + " of progress"
	}
	if virtualenvs > 0 {
		text += ", " + Count(virtualenvs, "virtualenv")
	}
	return text + ", " + Bytes(bytes)
}
