// Package bundletest holds the helpers that the tests of packing and unpacking bundles share.
package bundletest

import (
	"archive/tar"
	"bytes"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sluice/internal/bundle"
	"sluice/pipes"
)

// A Tree maps relative paths to the content of files.
type Tree = map[string]string

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// WriteTree makes a folder of files. A content that starts with "-> " makes a symbolic link.
func WriteTree(t testing.TB, files Tree) string {
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			must(t, os.Symlink(target, path))
		} else {
			must(t, os.WriteFile(path, []byte(content), 0o644))
		}
	}
	return dir
}

// ReadTree is the inverse of WriteTree.
func ReadTree(t testing.TB, dir string) Tree {
	files := Tree{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if target, err := os.Readlink(filepath.Join(dir, name)); err == nil {
			files[name] = "-> " + target
			return nil
		}
		content, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(content)
		return err
	}))
	return files
}

// RunIn returns what a script prints.
func RunIn(t testing.TB, dir, script string) string {
	t.Helper()
	var output strings.Builder
	command := pipes.Command{Script: script, Dir: dir, Env: []string{"PATH=" + os.Getenv("PATH")}, Log: &output}
	if _, err := pipes.Run(t.Context(), command, feedLine, nil); err != nil {
		t.Errorf("%s: %v\n%s", script, err, &output)
	}
	return output.String()
}

func feedLine(stdin io.Writer) error {
	_, err := io.WriteString(stdin, "ok\n")
	return err
}

// Tar returns an archive in which each file's content is its own name.
func Tar(t *testing.T, headers ...tar.Header) string {
	var data bytes.Buffer
	archive := tar.NewWriter(&data)
	for _, header := range headers {
		if header.Typeflag == 0 && header.Name[len(header.Name)-1] != '/' {
			header.Size = int64(len(header.Name))
		}
		must(t, archive.WriteHeader(&header))
		_, err := archive.Write([]byte(header.Name[:header.Size]))
		must(t, err)
	}
	must(t, archive.Close())
	return data.String()
}

// Pack returns a bundle of plain files, and its hash.
func Pack(t testing.TB, files Tree) (hash string, stream []byte) {
	var packed bytes.Buffer
	hash, err := bundle.Write(&packed, func(visit func(bundle.Member) error) error {
		for _, name := range slices.Sorted(maps.Keys(files)) {
			must(t, visit(bundle.Member{Name: name, Mode: 0o644, Content: strings.NewReader(files[name]), Size: int64(len(files[name]))}))
		}
		return nil
	})
	must(t, err)
	return hash, packed.Bytes()
}
