package workdir

import (
	"os"
	"path/filepath"
	"slices"
	"time"
)

// Pin keeps Evict from a bundle, with any setup, until the function that it returns is called.
func (c *Cache) Pin(hash string) (unpin func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pins[hash]++
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.pins[hash]--; c.pins[hash] == 0 {
			delete(c.pins, hash)
		}
	}
}

// Evict deletes the entries that were last used before a time, or are not among the keep latest,
// and returns how many went. It sees only this Cache's pins, so no other may share the folder.
func (c *Cache) Evict(before time.Time, keep int) (evicted int) {
	type entry struct {
		key  string
		used time.Time
	}
	var entries []entry
	folders, _ := os.ReadDir(c.dir) // There is none until a bundle is prepared.
	for _, folder := range folders {
		if info, err := folder.Info(); err == nil && folder.IsDir() {
			entries = append(entries, entry{folder.Name(), info.ModTime()})
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return b.used.Compare(a.used) })
	for rank, e := range entries {
		if (rank >= keep || e.used.Before(before)) && c.evict(e.key) {
			evicted++
		}
	}
	return evicted
}

func (c *Cache) evict(key string) bool {
	slot := c.slot(key)
	select {
	case slot.turn <- struct{}{}:
		defer func() { <-slot.turn }()
	default:
		return false
	}
	c.mu.Lock()
	pinned := slot.prepared != nil && c.pins[slot.hash] > 0
	c.mu.Unlock()
	if pinned {
		return false
	}
	slot.prepared = nil
	home := filepath.Join(c.dir, key)
	_ = os.Remove(filepath.Join(home, "manifest")) // First, so that what is left is never taken as whole.
	_ = os.Remove(home + ".lock")
	return RemoveAll(home) == nil
}

// markUsed dates an entry's folder, by which Evict goes.
func (c *Cache) markUsed(key string) {
	_ = os.Chtimes(filepath.Join(c.dir, key), time.Time{}, time.Now())
}
