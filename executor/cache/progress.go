package cache

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"time"

	"sluice/executor/workdir"
	"sluice/internal/protocol"

	"golang.org/x/sys/unix"
)

// Every run keeps its finished tasks until it succeeds, so that it can be resumed. They are entries
// like any others, in a cache of their own for each output, which the size limit does not cover:
//
//	progress/ID/job       the ID of the job that last began there
//	progress/ID/KEY       an entry
//	progress/ID/KEY.body  its body, where that is a hard link
const (
	checkpointFolder = "progress"
	jobFile          = "job"
	// discardedSuffix marks a folder that is being deleted.
	discardedSuffix = ".discarded"
	checkpointAge   = 7 * 24 * time.Hour
)

// Checkpoint returns the cache of what the last runs for an output have finished.
func (c *Cache) Checkpoint(output string) *Cache {
	sum := sha256.Sum256([]byte(output))
	return c.checkpointByID(hex.EncodeToString(sum[:]))
}

func (c *Cache) checkpointByID(id string) *Cache {
	return &Cache{
		folder: filepath.Join(c.folder, checkpointFolder, id), route: checkpointFolder + "/" + id + "/",
		limit: math.MaxInt64, room: math.MaxInt64, peers: c.peers,
	}
}

// BeginRun makes an output's progress a job's. Unless that resumes, what earlier jobs kept is deleted.
// Another call for the same job does nothing.
func (c *Cache) BeginRun(output, jobID string, resumes bool) error {
	c.runs.Lock()
	defer c.runs.Unlock()
	progress := c.Checkpoint(output)
	if progress.job() == jobID {
		return nil
	}
	_, err := c.removeCheckpoints(func(folder fs.FileInfo) bool {
		return !resumes && folder.Name() == filepath.Base(progress.folder) || isExpired(folder)
	})
	if err == nil {
		err = os.MkdirAll(progress.folder, 0o700)
	}
	if err != nil {
		return err
	}
	return os.WriteFile(progress.path(jobFile), []byte(jobID), 0o600)
}

func isExpired(folder fs.FileInfo) bool {
	return time.Since(folder.ModTime()) > checkpointAge || strings.HasSuffix(folder.Name(), discardedSuffix)
}

func (c *Cache) job() string {
	id, _ := os.ReadFile(c.path(jobFile)) // Without it, no job has begun.
	return string(id)
}

// EndRun deletes the progress of a job that has succeeded. It calls gone as soon as none of that can be found.
func (c *Cache) EndRun(output, jobID string, gone func()) error {
	c.runs.Lock()
	progress := c.Checkpoint(output)
	discarded := progress.folder + discardedSuffix
	var err error
	if progress.job() == jobID {
		err = errors.Join(workdir.RemoveAll(discarded), os.Rename(progress.folder, discarded))
	}
	c.runs.Unlock()
	gone()
	return errors.Join(err, workdir.RemoveAll(discarded))
}

// ClearCheckpoints deletes that of every output, and says how much it was.
func (c *Cache) ClearCheckpoints() (protocol.CacheUsage, error) {
	return c.removeCheckpoints(func(fs.FileInfo) bool { return true })
}

func (c *Cache) removeCheckpoints(chosen func(folder fs.FileInfo) bool) (removed protocol.CacheUsage, err error) {
	err = c.eachCheckpoint(func(progress *Cache, folder fs.FileInfo) error {
		if !chosen(folder) {
			return nil
		}
		progress.addTo(&removed)
		return workdir.RemoveAll(progress.folder)
	})
	return removed, err
}

func (c *Cache) eachCheckpoint(visit func(*Cache, fs.FileInfo) error) error {
	folders, err := os.ReadDir(filepath.Join(c.folder, checkpointFolder))
	if err != nil {
		return ignoreNotExist(err)
	}
	for _, folder := range folders {
		if info, statErr := folder.Info(); statErr == nil { // Or else it has just been removed.
			err = errors.Join(err, visit(c.checkpointByID(folder.Name()), info))
		}
	}
	return err
}

// addTo counts one output's progress.
func (c *Cache) addTo(usage *protocol.CacheUsage) {
	files, _ := os.ReadDir(c.folder) // It may just have been removed.
	for _, file := range files {
		if info, err := file.Info(); err == nil && file.Name() != jobFile {
			usage.CheckpointBytes += onDisk(info.Size())
		}
		if isKey(file.Name()) {
			usage.CheckpointEntries++
		}
	}
}

// MakeRoom deletes all progress if the cache's disk is nearly full, and reports whether it has room.
func (c *Cache) MakeRoom() bool {
	if !c.isNearlyFull() {
		return true
	}
	_, _ = c.ClearCheckpoints() // What matters is the room.
	return !c.isNearlyFull()
}

func (c *Cache) isNearlyFull() bool {
	const leastFree = 256 << 20
	var stat unix.Statfs_t
	if unix.Statfs(c.folder, &stat) != nil {
		return false
	}
	block := uint64(stat.Bsize)
	return stat.Bavail*block < min(leastFree, stat.Blocks*block/20)
}
