package cache

import (
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"sluice/internal/protocol"
)

const (
	unfinishedPrefix = "unfinished-"
	// entryAge is longer than the gap between two runs of a monthly job. An unfinished file that has not been
	// written for abandonedAge was left by a killed run.
	entryAge     = 40 * 24 * time.Hour
	abandonedAge = time.Hour
	// blockBytes is the disk space that even the smallest file takes.
	blockBytes = 4 << 10
)

// A file is a finished or unfinished entry.
type file struct {
	name  string
	bytes int64
	used  time.Time
}

func onDisk(size int64) int64 { return (size + blockBytes - 1) / blockBytes * blockBytes }

// files lists the entries, and ignores anything else in the folder.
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
	err = errors.Join(err, c.eachCheckpoint(func(checkpoint *Cache) error {
		checkpoint.addTo(&usage)
		return nil
	}))
	return usage, err
}

// Clear removes all entries, checkpoints and unused virtualenvs, and returns their size.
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
	checkpoint, failed := c.ClearCheckpoints()
	usage.CheckpointEntries, usage.CheckpointBytes = checkpoint.CheckpointEntries, checkpoint.CheckpointBytes
	return usage, errors.Join(err, failed)
}

func (c *Cache) remove(f file) error { return ignoreNotExist(os.Remove(c.path(f.name))) }

// account adds a new entry to the size, and trims the cache if it may now exceed its limit.
func (c *Cache) account(size int64) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.room -= onDisk(size)
	if c.room >= 0 {
		return nil
	}
	return c.trim()
}

// Trim removes expired entries and then, if the cache exceeds its limit, the least recently used ones.
func (c *Cache) Trim() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, err := c.removeCheckpoints((*Cache).isExpired)
	return errors.Join(err, c.trim())
}

// trim frees a tenth of the limit at a time. Other processes may be adding entries too, so the folder is
// measured again after at most another tenth.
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
