// Package disk clears up what users' commands and archives leave on this machine.
package workdir

import (
	"io/fs"
	"os"
	"path/filepath"
)

// RemoveAll is os.RemoveAll, also for a tree with read-only folders in it.
func RemoveAll(root string) error {
	if os.RemoveAll(root) == nil {
		return nil
	}
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // If this fails, so does the removal, which says why.
		}
		return nil
	})
	return os.RemoveAll(root)
}
