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

// Every run saves its finished tasks in a checkpoint until it succeeds, so that it can be resumed. A
// checkpoint is a separate Cache for one output, and does not count towards the size limit:
//
//	progress/ID/job       the ID of the latest job for the output
//	progress/ID/KEY       an entry
//	progress/ID/KEY.body  the entry's body, if that is a hard link
const (
	checkpointFolder = "progress"
	jobFile          = "job"
	// discardedSuffix marks a folder that is being deleted.
	discardedSuffix = ".discarded"
	checkpointAge   = 7 * 24 * time.Hour
)

// Checkpoint returns the checkpoint of an output.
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

// BeginRun assigns an output's checkpoint to a job, and empties it unless the job resumes. A second call for
// the same job does nothing.
func (c *Cache) BeginRun(output, jobID string, resumes bool) error {
	c.runs.Lock()
	defer c.runs.Unlock()
	checkpoint := c.Checkpoint(output)
	if checkpoint.job() == jobID {
		return nil
	}
	_, err := c.removeCheckpoints(func(folder fs.FileInfo) bool {
		return !resumes && folder.Name() == filepath.Base(checkpoint.folder) || isExpired(folder)
	})
	if err == nil {
		err = os.MkdirAll(checkpoint.folder, 0o700)
	}
	if err != nil {
		return err
	}
	return os.WriteFile(checkpoint.path(jobFile), []byte(jobID), 0o600)
}

func isExpired(folder fs.FileInfo) bool {
	return time.Since(folder.ModTime()) > checkpointAge || strings.HasSuffix(folder.Name(), discardedSuffix)
}

func (c *Cache) job() string {
	id, _ := os.ReadFile(c.path(jobFile)) // A missing file means that no job has begun.
	return string(id)
}

// EndRun deletes the checkpoint of a job that has succeeded. Deleting the files may be slow, so it first renames the
// folder, and invokes the callback as soon as the checkpoint is out of use.
func (c *Cache) EndRun(output, jobID string, gone func()) error {
	c.runs.Lock()
	checkpoint := c.Checkpoint(output)
	discarded := checkpoint.folder + discardedSuffix
	var err error
	if checkpoint.job() == jobID {
		err = errors.Join(workdir.RemoveAll(discarded), os.Rename(checkpoint.folder, discarded))
	}
	c.runs.Unlock()
	gone()
	return errors.Join(err, workdir.RemoveAll(discarded))
}

// ClearCheckpoints deletes all checkpoints, and returns their size.
func (c *Cache) ClearCheckpoints() (protocol.CacheUsage, error) {
	return c.removeCheckpoints(func(fs.FileInfo) bool { return true })
}

func (c *Cache) removeCheckpoints(chosen func(folder fs.FileInfo) bool) (removed protocol.CacheUsage, err error) {
	err = c.eachCheckpoint(func(checkpoint *Cache, folder fs.FileInfo) error {
		if !chosen(folder) {
			return nil
		}
		checkpoint.addTo(&removed)
		return workdir.RemoveAll(checkpoint.folder)
	})
	return removed, err
}

func (c *Cache) eachCheckpoint(visit func(*Cache, fs.FileInfo) error) error {
	folders, err := os.ReadDir(filepath.Join(c.folder, checkpointFolder))
	if err != nil {
		return ignoreNotExist(err)
	}
	for _, folder := range folders {
		if info, statErr := folder.Info(); statErr == nil { // Skip a folder that was just removed.
			err = errors.Join(err, visit(c.checkpointByID(folder.Name()), info))
		}
	}
	return err
}

// addTo adds the size of this checkpoint to usage.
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

// MakeRoom deletes all checkpoints if the cache's disk is nearly full, and reports whether the disk then has
// room.
func (c *Cache) MakeRoom() bool {
	if !c.isNearlyFull() {
		return true
	}
	_, _ = c.ClearCheckpoints() // Ignore errors: the free space is measured again below.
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
