package cache

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"sluice/executor/workdir"
)

// A job that will be resumed on other machines, as under Slurm, keeps its checkpoint in a hidden folder beside its
// output. Every machine sees that folder, its file system is sized for the job's data, and parts can be hard-linked
// there. All executors use the one folder, so they do not ask each other for its entries.
//
// The cache has a symbolic link to the folder. Through it the checkpoint is measured, cleared and expired with the
// others, and a later run on one machine finds it.

// folderBeside returns the folder of the checkpoint that lies beside an output. Each user has their own, since the
// folder is private.
func folderBeside(output string) string {
	sum := sha256.Sum256(fmt.Append(nil, os.Getuid(), " ", filepath.Base(output)))
	return filepath.Join(filepath.Dir(output), fmt.Sprintf(".sluice-progress-%.8x", sum))
}

// share makes a checkpoint use a folder that all executors see.
func (c *Cache) share(folder string) {
	if c.link == "" {
		c.link = c.folder
	}
	c.folder, c.peers = folder, nil
}

// register links a shared checkpoint into the cache. If a run on one machine left its own checkpoint there, that one's
// entries are moved over first. Errors are ignored, because the checkpoint works without its link.
func (c *Cache) register() {
	if c.link == "" {
		return
	}
	if info, err := os.Lstat(c.link); err == nil && info.IsDir() {
		_ = os.Remove(filepath.Join(c.link, jobFile))
		_ = os.CopyFS(c.folder, os.DirFS(c.link))
		_ = workdir.RemoveAll(c.link)
	}
	_ = os.MkdirAll(filepath.Dir(c.link), 0o700)
	_ = os.Symlink(c.folder, c.link)
}

func (c *Cache) removeLink() error { return ignoreNotExist(os.Remove(c.link)) }

// makeFolder creates the folder for a new entry. Only BeginRun creates a shared checkpoint's folder, or a slow executor
// could bring back one that another has deleted.
func (c *Cache) makeFolder() error {
	if c.link != "" {
		return nil
	}
	return os.MkdirAll(c.folder, 0o700)
}
