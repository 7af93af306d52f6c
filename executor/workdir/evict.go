package workdir

import (
	"os"
	"path/filepath"
	"slices"
	"time"
)

// Pin protects every entry of a bundle from Evict until unpin is called.
func (c *Cache) Pin(hash string) (unpin func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pins[hash]++
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.pins[hash]--
		if c.pins[hash] == 0 {
			delete(c.pins, hash)
		}
	}
}

// Evict deletes the entries that were last used before the given time, and all but the `keep` most recently used. It
// returns how many it deleted. It knows only this Cache's pins, so do not call it on a folder that another Cache
// shares.
func (c *Cache) Evict(before time.Time, keep int) (evicted int) {
	type usage struct {
		key  string
		used time.Time
	}
	var entries []usage
	folders, _ := os.ReadDir(c.dir) // The folder does not exist until a bundle is prepared.
	for _, folder := range folders {
		if info, err := folder.Info(); err == nil && folder.IsDir() {
			entries = append(entries, usage{folder.Name(), info.ModTime()})
		}
	}
	slices.SortFunc(entries, func(a, b usage) int { return b.used.Compare(a.used) })
	for rank, e := range entries {
		if (rank >= keep || e.used.Before(before)) && c.evict(e.key) {
			evicted++
		}
	}
	return evicted
}

func (c *Cache) evict(key string) bool {
	entry := c.entry(key)
	select {
	case entry.busy <- struct{}{}:
		defer func() { <-entry.busy }()
	default:
		return false
	}
	c.mu.Lock()
	pinned := entry.prepared != nil && c.pins[entry.hash] > 0
	c.mu.Unlock()
	if pinned {
		return false
	}
	entry.prepared = nil
	home := filepath.Join(c.dir, key)
	_ = os.Remove(filepath.Join(home, "manifest")) // Removed first, so that a partly deleted entry is never used.
	_ = os.Remove(home + ".lock")
	return RemoveAll(home) == nil
}

// markUsed sets the modification time of an entry's folder, which Evict reads as its time of last use.
func (c *Cache) markUsed(key string) {
	_ = os.Chtimes(filepath.Join(c.dir, key), time.Time{}, time.Now())
}
