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

// Digest identifies the names and the content of the inputs.
func (r *File) Digest() (string, error) {
	digest := sha256.New()
	for _, input := range r.Inputs {
		if err := hashPath(digest, r.Locate(input), input.Path, nil); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("%x", digest.Sum(nil)), nil
}

// ReadsOutside reports whether an input has an absolute path, and so is this machine's and not shipped.
func (r *File) ReadsOutside() bool {
	return slices.ContainsFunc(r.Inputs, func(input Input) bool { return filepath.IsAbs(input.Path) })
}

// hashPath follows links, as an installer does. The ancestors are the folders that it is within.
func hashPath(digest io.Writer, path, name string, ancestors []os.FileInfo) error {
	info, err := os.Stat(path)
	switch {
	case os.IsNotExist(err):
		return nil // A link that leads nowhere.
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

// isByproduct reports whether tools leave a path in a project, with no bearing on what is installed.
func isByproduct(path string) bool {
	name := filepath.Base(path)
	return name == ".git" || name == "__pycache__" || strings.HasSuffix(name, ".egg-info") || isSetuptoolsBuild(path)
}

// isSetuptoolsBuild reports whether a folder is the build/ that setuptools makes, with its bdist.PLATFORM.
func isSetuptoolsBuild(path string) bool {
	if filepath.Base(path) != "build" {
		return false
	}
	children, _ := os.ReadDir(path) // Then it is no such folder.
	return slices.ContainsFunc(children, func(child os.DirEntry) bool { return strings.HasPrefix(child.Name(), "bdist.") })
}

// RemoveOldBuilds deletes what setuptools has built in the projects among the shipped inputs. It
// would install a file from there in place of its source, unless that has a later time.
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
