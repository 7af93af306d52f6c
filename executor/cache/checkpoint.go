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
	"sluice/internal/plan"
	"sluice/internal/protocol"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// Every run saves its finished tasks in a checkpoint until it succeeds, so that it can be resumed. A
// checkpoint is a separate Cache for one output, and does not count towards the size limit:
//
//	progress/ID/job       the ID of the latest job for the output
//	progress/ID/KEY       an entry
//	progress/ID/KEY.body  the entry's body, if that is a hard link
//
// progress/ID may instead be a symbolic link to a folder beside the output; see shared.go.
const (
	checkpointFolder = "progress"
	jobFile          = "job"
	// discardedSuffix marks a folder that is being deleted.
	discardedSuffix = ".discarded"
	checkpointAge   = 7 * 24 * time.Hour
)

// Checkpoint returns the checkpoint with a name from plan.Job.CheckpointName.
func (c *Cache) Checkpoint(name string) *Cache {
	output, isBeside := strings.CutPrefix(name, plan.BesideOutput)
	sum := sha256.Sum256([]byte(output))
	checkpoint := c.checkpointByID(hex.EncodeToString(sum[:]))
	if isBeside {
		checkpoint.share(folderBeside(output))
	}
	return checkpoint
}

func (c *Cache) checkpointByID(id string) *Cache {
	checkpoint := &Cache{
		folder: filepath.Join(c.folder, checkpointFolder, id), route: checkpointFolder + "/" + id + "/",
		limit: math.MaxInt64, room: math.MaxInt64, peers: c.peers,
	}
	if target, err := os.Readlink(checkpoint.folder); err == nil {
		checkpoint.share(target)
	}
	return checkpoint
}

// BeginRun assigns an output's checkpoint to a job, and empties it unless the job resumes. A second call for
// the same job does nothing, even in another process that shares the folder.
func (c *Cache) BeginRun(name, jobID string, resumes bool) error {
	c.runs.Lock()
	defer c.runs.Unlock()
	if c.Checkpoint(name).job() == jobID {
		return nil
	}
	_, expiryErr := c.removeCheckpoints((*Cache).isExpired)
	checkpoint := c.Checkpoint(name)
	if err := os.MkdirAll(checkpoint.folder, 0o700); err != nil {
		return err
	}
	// Without the lock, a process could empty the folder after another had begun to save this job's tasks there.
	lock := flock.New(checkpoint.path(jobFile), flock.SetFlag(os.O_RDWR|os.O_CREATE))
	_ = lock.Lock() // On a file system without locks, the most that is lost is a few saved tasks.
	defer func() { _ = lock.Close() }()
	if checkpoint.job() == jobID {
		return nil
	}
	checkpoint.register()
	if !resumes {
		if err := checkpoint.empty(); err != nil {
			return err
		}
	}
	return errors.Join(expiryErr, os.WriteFile(checkpoint.path(jobFile), []byte(jobID), 0o600))
}

// empty deletes a checkpoint's entries, and keeps its folder and job file.
func (c *Cache) empty() error {
	files, err := os.ReadDir(c.folder)
	for _, file := range files {
		if name := file.Name(); isKey(strings.TrimSuffix(name, bodySuffix)) || strings.HasPrefix(name, unfinishedPrefix) {
			err = errors.Join(err, ignoreNotExist(os.Remove(c.path(name))))
		}
	}
	return err
}

// isExpired is also true of what is left of a checkpoint whose deletion was interrupted.
func (c *Cache) isExpired() bool {
	folder, err := os.Stat(c.folder)
	if err != nil {
		return c.link != "" && errors.Is(err, fs.ErrNotExist)
	}
	return time.Since(folder.ModTime()) > checkpointAge || strings.HasSuffix(c.folder, discardedSuffix)
}

func (c *Cache) job() string {
	id, _ := os.ReadFile(c.path(jobFile)) // A missing file means that no job has begun.
	return string(id)
}

// EndRun deletes the checkpoint of a job that has succeeded. Deleting the files may be slow, so it first renames the
// folder, and invokes the callback as soon as the checkpoint is out of use.
func (c *Cache) EndRun(name, jobID string, gone func()) error {
	c.runs.Lock()
	checkpoint := c.Checkpoint(name)
	discarded := checkpoint.folder + discardedSuffix
	var err error
	if checkpoint.job() == jobID {
		// Another process that shares the folder may rename it first.
		err = errors.Join(workdir.RemoveAll(discarded), ignoreNotExist(os.Rename(checkpoint.folder, discarded)))
	}
	c.runs.Unlock()
	gone()
	removeBodies(discarded)
	err = errors.Join(err, workdir.RemoveAll(discarded))
	if err == nil && checkpoint.link != "" && checkpoint.isExpired() {
		err = checkpoint.removeLink()
	}
	return err
}

// removeBodies deletes a folder's linked files several at a time. The job's exit waits for this, and freeing a large file
// takes a core or a round trip to the disk. The removal of the folder reports any failure.
func removeBodies(folder string) {
	var removals errgroup.Group
	removals.SetLimit(8)
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), bodySuffix) {
			removals.Go(func() error { return os.Remove(filepath.Join(folder, entry.Name())) })
		}
	}
	_ = removals.Wait()
}

// ClearCheckpoints deletes all checkpoints, and returns their size.
func (c *Cache) ClearCheckpoints() (protocol.CacheUsage, error) {
	return c.removeCheckpoints(func(*Cache) bool { return true })
}

// ClearCheckpointsForSpace is ClearCheckpoints for a job that has filled a disk, given the name of its checkpoint.
// It spares those that lie beside other outputs, which belong to jobs on other machines.
func (c *Cache) ClearCheckpointsForSpace(name string) (protocol.CacheUsage, error) {
	own := c.Checkpoint(name)
	return c.removeCheckpoints(func(checkpoint *Cache) bool { return checkpoint.link == "" || checkpoint.folder == own.folder })
}

func (c *Cache) removeCheckpoints(chosen func(checkpoint *Cache) bool) (removed protocol.CacheUsage, err error) {
	err = c.eachCheckpoint(func(checkpoint *Cache) error {
		if !chosen(checkpoint) {
			return nil
		}
		checkpoint.addTo(&removed)
		err := workdir.RemoveAll(checkpoint.folder)
		if err == nil && checkpoint.link != "" {
			err = errors.Join(workdir.RemoveAll(checkpoint.folder+discardedSuffix), checkpoint.removeLink())
		}
		return err
	})
	return removed, err
}

func (c *Cache) eachCheckpoint(visit func(checkpoint *Cache) error) error {
	folders, err := os.ReadDir(filepath.Join(c.folder, checkpointFolder))
	if err != nil {
		return ignoreNotExist(err)
	}
	for _, folder := range folders {
		err = errors.Join(err, visit(c.checkpointByID(folder.Name())))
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

// MakeRoom deletes checkpoints if the disk of the named one is nearly full, and reports whether the disk then has
// room.
func (c *Cache) MakeRoom(name string) bool {
	disk := c.folder
	if checkpoint := c.Checkpoint(name); checkpoint.link != "" {
		disk = filepath.Dir(checkpoint.folder)
	}
	if !isNearlyFull(disk) {
		return true
	}
	_, _ = c.ClearCheckpointsForSpace(name) // Ignore errors: the free space is measured again below.
	return !isNearlyFull(disk)
}

func isNearlyFull(folder string) bool {
	const leastFree = 256 << 20
	var stat unix.Statfs_t
	if unix.Statfs(folder, &stat) != nil {
		return false
	}
	block := uint64(stat.Bsize)
	return stat.Bavail*block < min(leastFree, stat.Blocks*block/20)
}
