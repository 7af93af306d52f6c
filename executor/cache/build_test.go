package cache

import (
	"bytes"
	"debug/elf"
	"os"
	"path/filepath"
	"testing"
)

func TestCopiesShareABuildIDAndOtherBuildsDoNot(t *testing.T) {
	idOf := func(content []byte) string {
		path := filepath.Join(t.TempDir(), "binary")
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		id, err := hashBinary(path)
		if err != nil {
			t.Fatal(err)
		}
		return id
	}
	if idOf([]byte("one build")) == idOf([]byte("two build")) {
		t.Error("two files of one size and with no build ID are not told apart")
	}
	self, _ := os.Executable()
	content, err := os.ReadFile(self)
	if err != nil {
		t.Fatal(err)
	}
	if idOf(content) != BuildID() {
		t.Error("a copy of this binary has another ID")
	}
	if binary, err := elf.NewFile(bytes.NewReader(content)); err == nil {
		content[binary.Section(".note.go.buildid").Offset+20]++
		if idOf(content) == BuildID() {
			t.Error("a binary with another build ID has the same ID")
		}
	}
}
