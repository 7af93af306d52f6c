package display

import (
	"cmp"
	"io"

	"sluice/internal/cache"
)

// Caches lists how full some caches are, a line each.
func Caches(w io.Writer, caches []cache.Usage) error {
	return table(w, "CACHE ENTRIES SIZE LIMIT FOLDER", len(caches), func(i int) []string {
		c := caches[i]
		return []string{cmp.Or(c.Executor, "local"), grouped(int64(c.Entries)), byteSize(c.Bytes), byteSize(c.Limit), c.Folder}
	})
}

// Cleared words what was removed from some caches.
func Cleared(caches []cache.Usage) string {
	var entries, bytes int64
	for _, c := range caches {
		entries, bytes = entries+int64(c.Entries), bytes+c.Bytes
	}
	return "removed " + counted(entries, "cached file") + ", " + byteSize(bytes)
}
