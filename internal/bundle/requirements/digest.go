package requirements

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Digest returns a hash of the names and content of the inputs.
func (r *File) Digest() (string, error) {
	digest := sha256.New()
	for _, input := range r.Inputs {
		if err := hashPath(digest, r.Locate(input), input.Path, nil); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("%x", digest.Sum(nil)), nil
}

// ReadsOutside reports whether any input has an absolute path. Such an input is not shipped: it is read from the
// executor's disk.
func (r *File) ReadsOutside() bool {
	return slices.ContainsFunc(r.Inputs, func(input Input) bool { return filepath.IsAbs(input.Path) })
}

// hashPath hashes a file or folder, following links as an installer does. The ancestors are the enclosing folders,
// for detecting link cycles.
func hashPath(digest io.Writer, path, name string, ancestors []os.FileInfo) error {
	info, err := os.Stat(path)
	switch {
	case os.IsNotExist(err):
		return nil // A dangling link.
	case err != nil:
		return err
	case info.Mode().IsRegular():
		_, _ = fmt.Fprintf(digest, "%q %d\n", name, info.Size())
		return copyFile(digest, path)
	case !info.IsDir() || slices.ContainsFunc(ancestors, func(above os.FileInfo) bool { return os.SameFile(above, info) }):
		return nil
	}
	children, err := os.ReadDir(path)
	if err != nil {
		return err
	}
	for _, child := range children {
		below := filepath.Join(path, child.Name())
		if isByproduct(below) {
			continue
		}
		if err := hashPath(digest, below, name+"/"+child.Name(), append(ancestors, info)); err != nil {
			return err
		}
	}
	return nil
}

func copyFile(to io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	_, err = io.Copy(to, file)
	return err
}

// isByproduct reports whether path is something that tools leave in a project, and that does not affect what is
// installed.
func isByproduct(path string) bool {
	name := filepath.Base(path)
	return name == ".git" || name == "__pycache__" || strings.HasSuffix(name, ".egg-info") || isSetuptoolsBuild(path)
}

// isSetuptoolsBuild reports whether a folder is the build/ that setuptools makes, with its bdist.PLATFORM.
func isSetuptoolsBuild(path string) bool {
	if filepath.Base(path) != "build" {
		return false
	}
	children, _ := os.ReadDir(path) // An unreadable folder counts as empty.
	return slices.ContainsFunc(children, func(child os.DirEntry) bool { return strings.HasPrefix(child.Name(), "bdist.") })
}

// RemoveOldBuilds deletes setuptools' build folders from the shipped projects. Otherwise setuptools would install
// a stale file from there, unless its source had a later modification time.
func (r *File) RemoveOldBuilds(dir string) error {
	for _, input := range r.Inputs {
		build := filepath.Join(dir, input.Path, "build")
		if input.Kind != Package || filepath.IsAbs(input.Path) || !isSetuptoolsBuild(build) {
			continue
		}
		if err := os.RemoveAll(build); err != nil {
			return err
		}
	}
	return nil
}
