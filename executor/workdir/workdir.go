// Package workdir puts a job's shipped files into the working folders of attempts, and deletes those folders. It
// plays the part of Hadoop's distributed cache.
//
// Cache.Prepare unpacks a bundle and runs the job's setup, once per executor. A CopyPool then fills each attempt's
// folder from the Prepared result, so that no attempt sees another's changes.
package workdir

import (
	"io/fs"
	"os"
	"path/filepath"
)

// RemoveAll is like os.RemoveAll, but also removes trees that contain read-only folders.
func RemoveAll(root string) error {
	if os.RemoveAll(root) == nil {
		return nil
	}
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // If this fails, the removal fails too and reports why.
		}
		return nil
	})
	return os.RemoveAll(root)
}
