package workdir

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

const manifestVersion = 1

// A manifest lists a finished entry of the cache. Checking the files against it finds what a power
// cut, a cleaner of old files or a task running as root has damaged, with nothing synced or read.
type manifest struct {
	Version int `json:"version"`
	// Stamps are in the order of a walk: each folder is followed by its content.
	Stamps []stamp `json:"stamps"`
}

// A stamp describes a file, folder or link. Size and Modified are a file's only.
type stamp struct {
	// Name is bytes because JSON would change a string that is not UTF-8.
	Name     []byte      `json:"name"`
	Mode     fs.FileMode `json:"mode"`
	Size     int64       `json:"size,omitempty"`
	Modified int64       `json:"modified,omitempty"`
}

func newStamp(name string, info fs.FileInfo) stamp {
	s := stamp{Name: []byte(name), Mode: info.Mode()}
	if info.Mode().IsRegular() {
		s.Size, s.Modified = info.Size(), info.ModTime().UnixNano()
	}
	return s
}

func (s stamp) matches(files string) bool {
	info, err := os.Lstat(filepath.Join(files, string(s.Name)))
	if err != nil {
		return false
	}
	now := newStamp("", info)
	return now.Mode.Type() == s.Mode.Type() && now.Size == s.Size && now.Modified == s.Modified
}

func (s stamp) equals(other stamp) bool {
	return bytes.Equal(s.Name, other.Name) && s.Mode == other.Mode && s.Size == other.Size && s.Modified == other.Modified
}

// listTree stamps the file or folder top within dir, and all below it. "." stands for dir's content.
func listTree(dir, top string) (stamps []stamp, err error) {
	dir = filepath.Clean(dir)
	err = filepath.WalkDir(filepath.Join(dir, top), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == dir || entry.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 {
			return err
		}
		if entry.IsDir() && entry.Name() == "__pycache__" {
			return fs.SkipDir // Python rewrites these as it sees fit.
		}
		info, err := entry.Info()
		if err == nil {
			stamps = append(stamps, newStamp(path[len(dir)+1:], info))
		}
		return err
	})
	return stamps, err
}

// seal makes the files under dir read-only, and lists them with the modes that they had.
func seal(dir string) (manifest, error) {
	stamps, err := listTree(dir, ".")
	for i := 0; i < len(stamps) && err == nil; i++ {
		if stamps[i].Mode.IsRegular() {
			err = protect(filepath.Join(dir, string(stamps[i].Name)))
		}
	}
	return manifest{Version: manifestVersion, Stamps: stamps}, err
}

// protect spares a file with other names: setup may have linked it from outside the cache.
func protect(path string) error {
	info, err := os.Lstat(path)
	if err != nil || info.Sys().(*syscall.Stat_t).Nlink > 1 {
		return err
	}
	return os.Chmod(path, info.Mode()&^0o222)
}

func (m manifest) matches(files string) bool {
	for _, s := range m.Stamps {
		if !s.matches(files) {
			return false
		}
	}
	return true
}

// write needs no rename: half a manifest is not JSON.
func (m manifest) write(path string) error {
	text, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o644)
}

func readManifest(path string) (m manifest, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return m, err
	}
	if err := json.Unmarshal(text, &m); err != nil {
		return m, err
	}
	if m.Version != manifestVersion {
		return m, fmt.Errorf("%s has version %d", path, m.Version)
	}
	return m, nil
}
