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

// A Unix socket's path holds at most 107 bytes, and Python's multiprocessing puts its sockets 32
// below TMPDIR. A scratch folder's path can be longer than that by itself, so commands reach their
// TMPDIR through a short link.

// LinkFolder returns this user's folder for those links, or "" if none can be had.
func LinkFolder() string {
	for _, parent := range []string{"/tmp", "/var/tmp"} {
		dir := fmt.Sprintf("%s/sluice-%d", parent, os.Geteuid())
		_ = os.Mkdir(dir, 0o700) // It is mostly there already.
		info, err := os.Lstat(dir)
		if err == nil && info.Mode() == fs.ModeDir|0o700 && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() {
			return dir
		}
	}
	return ""
}

// ShortTemp returns a short path to the folder's temp, which works until remove is called.
func ShortTemp(temp string) (path string, remove func()) {
	if dir := LinkFolder(); dir != "" {
		// The link is to the parent, so that TMPDIR itself is a real folder, as `find $TMPDIR` needs.
		link := filepath.Join(dir, rand.Text()[:10])
		if os.Symlink(filepath.Dir(temp), link) == nil {
			return filepath.Join(link, filepath.Base(temp)), func() { _ = os.Remove(link) }
		}
	}
	return temp, func() {}
}

// removeDeadLinks removes those of runs that were killed, once their scratch folders have gone.
func removeDeadLinks() {
	dir := LinkFolder()
	entries, _ := os.ReadDir(dir) // Without the folder there are none.
	for _, entry := range entries {
		link := filepath.Join(dir, entry.Name())
		if _, err := os.Stat(link); errors.Is(err, fs.ErrNotExist) {
			_ = os.Remove(link)
		}
	}
}
