package process

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// A Unix socket's path is limited to 107 bytes, and Python's multiprocessing adds 32 bytes to TMPDIR for its
// sockets. The path of a scratch folder may be too long for that, so commands reach their TMPDIR through a
// short symbolic link.

// LinkFolder returns this user's private folder for TMPDIR links, or "" if it cannot be created.
func LinkFolder() string {
	for _, parent := range []string{"/tmp", "/var/tmp"} {
		dir := fmt.Sprintf("%s/sluice-%d", parent, os.Geteuid())
		_ = os.Mkdir(dir, 0o700) // It usually exists already.
		info, err := os.Lstat(dir)
		if err == nil && info.Mode() == fs.ModeDir|0o700 && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() {
			return dir
		}
	}
	return ""
}

// ShortTemp returns a short path to the folder temp, which is valid until remove is called.
func ShortTemp(temp string) (path string, remove func()) {
	if dir := LinkFolder(); dir != "" {
		// Link to the parent folder, so that TMPDIR's last element is a real folder. `find $TMPDIR` would not follow a
		// link.
		link := filepath.Join(dir, rand.Text()[:10])
		if os.Symlink(filepath.Dir(temp), link) == nil {
			return filepath.Join(link, filepath.Base(temp)), func() { _ = os.Remove(link) }
		}
	}
	return temp, func() {}
}

// removeDeadLinks removes the dangling links that killed runs have left.
func removeDeadLinks() {
	dir := LinkFolder()
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		link := filepath.Join(dir, entry.Name())
		if _, err := os.Stat(link); errors.Is(err, fs.ErrNotExist) {
			_ = os.Remove(link)
		}
	}
}
