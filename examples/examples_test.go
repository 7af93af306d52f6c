package examples

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestEveryFolderIsAnExampleThatDescribesItself(t *testing.T) {
	all := List()
	folders, _ := os.ReadDir(".")
	for _, folder := range folders {
		name := folder.Name()
		if folder.IsDir() && name != "lib" && name[0] != '.' && !slices.ContainsFunc(all, func(e Example) bool { return e.Name == name }) {
			t.Errorf("%s has no %s", name, JobFile)
		}
	}
	for _, example := range all {
		if s := example.Summary; !strings.HasSuffix(s, ".") || strings.Contains(s, ". ") || len(s) > 110 {
			t.Errorf("%s: the first line is not one short sentence: %q", example.Name, s)
		}
		params, err := example.Params()
		if err != nil {
			t.Error(err)
		}
		for _, param := range params {
			if param.Description == "" {
				t.Errorf("%s: the parameter %s has no description", example.Name, param.Name)
			}
		}
	}
}

func TestACopyHasEveryFileOfItsExample(t *testing.T) {
	for _, example := range List() {
		copied := t.TempDir()
		if err := Write(copied, example.Files()); err != nil {
			t.Fatal(err)
		}
		original := os.DirFS(example.Name)
		err := fs.WalkDir(original, ".", func(name string, entry fs.DirEntry, err error) error {
			if base := path.Base(name); err == nil && name != "." && entry.IsDir() && (base == "out" || base == "__pycache__" || base[0] == '.') {
				return fs.SkipDir
			}
			if err != nil || entry.IsDir() {
				return err
			}
			want, _ := entry.Info()
			got, err := os.Stat(filepath.Join(copied, name))
			if err == nil && got.Mode()&0o100 != want.Mode()&0o100 {
				t.Errorf("%s/%s has mode %v, but its copy %v", example.Name, name, want.Mode(), got.Mode())
			}
			return err
		})
		if err != nil {
			t.Errorf("%s: %v", example.Name, err)
		}
	}
}

func TestAScriptWithAnInterpreterLineStaysExecutable(t *testing.T) {
	folder := t.TempDir()
	if err := Write(folder, []File{{Path: "bin/map", Content: []byte("#!/bin/sh\n"), Mode: 0o777}}); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(filepath.Join(folder, "bin/map")); err != nil || info.Mode()&0o100 == 0 {
		t.Errorf("got %v, %v", info, err)
	}
}
