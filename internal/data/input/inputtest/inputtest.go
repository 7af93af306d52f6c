// Package inputtest has the helpers that the tests of input and its subpackages share.
package inputtest

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sluice/internal/data/codec"
	"sluice/internal/fault"
	"sluice/internal/plan"
)

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Tree writes files into a new folder with Write. Content "->x" makes a link to x.
func Tree(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		Must(t, os.MkdirAll(filepath.Dir(path), 0o777))
		if target, ok := strings.CutPrefix(content, "->"); ok {
			Must(t, os.Symlink(target, path))
		} else {
			Write(t, path, content)
		}
	}
	return dir
}

// Write writes a file, compressed if it has a compression suffix.
func Write(t testing.TB, path, content string) {
	t.Helper()
	if packing := codec.Of(path, codec.All()); packing != "" {
		var packed bytes.Buffer
		w, err := codec.NewWriter(&packed, packing)
		Must(t, err)
		_, err = w.Write([]byte(content))
		Must(t, err)
		Must(t, w.Close())
		content = packed.String()
	}
	Must(t, os.WriteFile(path, []byte(content), 0o666))
}

// JobOver returns a job with one source, which reads all of dir unless patterns are given.
func JobOver(dir string, source plan.Source, patterns ...string) *plan.Job {
	if patterns == nil {
		patterns = []string{"."}
	}
	for _, pattern := range patterns {
		source.Inputs = append(source.Inputs, plan.Input{Base: dir, Pattern: pattern})
	}
	source.Format.Codecs = codec.All()
	return &plan.Job{
		Folder: dir,
		Output: plan.Output{Location: filepath.Join(dir, "out")},
		Stages: []plan.Stage{{Sources: []plan.Source{source}, Shuffle: &plan.Shuffle{}}},
	}
}

// WantFault checks that an error has a class, and contains each of the words.
func WantFault(t *testing.T, err error, class fault.Class, words ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error; want one with %q", words)
	}
	if got := fault.From(err).Class; got != class {
		t.Errorf("%v: class %s, want %s", err, got, class)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("error %q lacks %q", err, word)
		}
	}
}

// Numbered formats each number below count.
func Numbered(format string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}
