package cache

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"sluice/internal/protocol"
)

const (
	unfinishedPrefix = "unfinished-"
	// An entry outlasts the time between two runs of a monthly job. A file that is not finished
	// after abandonedAge of silence is a killed run's.
	entryAge     = 40 * 24 * time.Hour
	abandonedAge = time.Hour
	// blockBytes is what even the smallest file takes of a disk.
	blockBytes = 4 << 10
)

// A file is an entry, or the start of one.
type file struct {
	name  string
	bytes int64
	used  time.Time
}

func onDisk(size int64) int64 { return (size + blockBytes - 1) / blockBytes * blockBytes }

// files leaves out whatever else is in the folder.
func (c *Cache) files() (entries, unfinished []file, err error) {
	listed, err := os.ReadDir(c.folder)
	for _, entry := range listed {
		info, err := entry.Info()
		if err != nil {
			continue // It has just been removed.
		}
		if found := (file{entry.Name(), onDisk(info.Size()), info.ModTime()}); isKey(found.name) {
			entries = append(entries, found)
		} else if strings.HasPrefix(found.name, unfinishedPrefix) {
			unfinished = append(unfinished, found)
		}
	}
	return entries, unfinished, ignoreNotExist(err)
}

func (c *Cache) usageOf(entries []file) protocol.CacheUsage {
	usage := protocol.CacheUsage{Folder: c.folder, Entries: len(entries), Limit: c.limit}
	for _, entry := range entries {
		usage.Bytes += entry.bytes
	}
	return usage
}

// Usage measures the cache.
func (c *Cache) Usage() (protocol.CacheUsage, error) {
	entries, _, err := c.files()
	usage := c.usageOf(entries)
	if c.Virtualenvs != nil && err == nil {
		usage.Virtualenvs, usage.VirtualenvBytes, err = c.Virtualenvs.Usage()
	}
	err = errors.Join(err, c.eachCheckpoint(func(progress *Cache, _ fs.FileInfo) error {
		progress.addTo(&usage)
		return nil
	}))
	return usage, err
}

// Clear removes every entry and all progress, and says how much that was.
func (c *Cache) Clear() (protocol.CacheUsage, error) {
	entries, unfinished, err := c.files()
	for _, f := range slices.Concat(entries, unfinished) {
		if failed := c.remove(f); err == nil {
			err = failed
		}
	}
	usage := c.usageOf(entries)
	if c.Virtualenvs != nil && err == nil {
		usage.Virtualenvs, usage.VirtualenvBytes, err = c.Virtualenvs.Clear()
	}
	progress, failed := c.ClearCheckpoints()
	usage.CheckpointEntries, usage.CheckpointBytes = progress.CheckpointEntries, progress.CheckpointBytes
	return usage, errors.Join(err, failed)
}

func (c *Cache) remove(f file) error { return ignoreNotExist(os.Remove(c.path(f.name))) }

// account notes a new entry, and trims the cache if it may have passed its limit.
func (c *Cache) account(size int64) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.room -= onDisk(size); c.room >= 0 {
		return nil
	}
	return c.trim()
}

// Trim removes the entries that have expired and, past the limit, those that were used longest ago.
func (c *Cache) Trim() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, err := c.removeCheckpoints(isExpired)
	return errors.Join(err, c.trim())
}

// trim frees a tenth of the limit at a time, and looks again after at most as much has been added,
// since other processes may be adding too.
func (c *Cache) trim() error {
	entries, unfinished, err := c.files()
	for _, f := range unfinished {
		if time.Since(f.used) > abandonedAge {
			err = errors.Join(err, c.remove(f))
		}
	}
	slices.SortFunc(entries, func(a, b file) int { return a.used.Compare(b.used) })
	held, goal, tenth := c.usageOf(entries).Bytes, c.limit, c.limit/10
	if held > goal {
		goal -= tenth
	}
	for _, entry := range entries {
		if err != nil || held <= goal && time.Since(entry.used) < entryAge {
			break
		}
		held, err = held-entry.bytes, c.remove(entry)
	}
	c.room = min(c.limit-held, tenth)
	return err
}
