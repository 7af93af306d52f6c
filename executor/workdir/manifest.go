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

// A manifest lists the files of a finished cache entry. Comparing their sizes and times with it detects damage by
// a power cut, a tmp cleaner or a task running as root, without syncing or reading any content.
type manifest struct {
	Version int `json:"version"`
	// Files are in walk order: each folder is followed by its content.
	Files []fileState `json:"stamps"`
}

// A fileState describes a file, folder or link. Size and Modified are set only for regular files.
type fileState struct {
	// Name is bytes because JSON would change a string that is not UTF-8.
	Name     []byte      `json:"name"`
	Mode     fs.FileMode `json:"mode"`
	Size     int64       `json:"size,omitempty"`
	Modified int64       `json:"modified,omitempty"`
}

func newFileState(name string, info fs.FileInfo) fileState {
	s := fileState{Name: []byte(name), Mode: info.Mode()}
	if info.Mode().IsRegular() {
		s.Size, s.Modified = info.Size(), info.ModTime().UnixNano()
	}
	return s
}

func (s fileState) matches(files string) bool {
	info, err := os.Lstat(filepath.Join(files, string(s.Name)))
	if err != nil {
		return false
	}
	now := newFileState("", info)
	return now.Mode.Type() == s.Mode.Type() && now.Size == s.Size && now.Modified == s.Modified
}

func (s fileState) equals(other fileState) bool {
	return bytes.Equal(s.Name, other.Name) && s.Mode == other.Mode && s.Size == other.Size && s.Modified == other.Modified
}

// listTree returns the state of the file or folder top within dir, and of everything below it. A top of "." lists
// dir's content.
func listTree(dir, top string) (states []fileState, err error) {
	dir = filepath.Clean(dir)
	err = filepath.WalkDir(filepath.Join(dir, top), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == dir || entry.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 {
			return err
		}
		if entry.IsDir() && entry.Name() == "__pycache__" {
			return fs.SkipDir // Python rewrites these at any time.
		}
		info, err := entry.Info()
		if err == nil {
			states = append(states, newFileState(path[len(dir)+1:], info))
		}
		return err
	})
	return states, err
}

// seal makes the files under dir read-only, and returns a manifest with their original modes.
func seal(dir string) (manifest, error) {
	states, err := listTree(dir, ".")
	for i := 0; i < len(states) && err == nil; i++ {
		if states[i].Mode.IsRegular() {
			err = makeReadOnly(filepath.Join(dir, string(states[i].Name)))
		}
	}
	return manifest{Version: manifestVersion, Files: states}, err
}

// makeReadOnly skips a file with several hard links, since setup may have linked it from outside the cache.
func makeReadOnly(path string) error {
	info, err := os.Lstat(path)
	if err != nil || info.Sys().(*syscall.Stat_t).Nlink > 1 {
		return err
	}
	return os.Chmod(path, info.Mode()&^0o222)
}

func (m manifest) matches(files string) bool {
	for _, s := range m.Files {
		if !s.matches(files) {
			return false
		}
	}
	return true
}

// write needs no atomic rename, because a truncated manifest is invalid JSON.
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
