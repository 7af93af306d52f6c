package workdir

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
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

func allMatch(states []fileState, files string) bool {
	return !slices.ContainsFunc(states, func(s fileState) bool { return !s.matches(files) })
}

// readManifest returns false for a manifest that is missing, truncated or of another version.
func readManifest(path string) (m manifest, ok bool) {
	text, err := os.ReadFile(path)
	ok = err == nil && json.Unmarshal(text, &m) == nil
	return m, ok && m.Version == manifestVersion
}
