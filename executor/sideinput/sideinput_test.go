package sideinput

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"sluice/executor/workdir"
	"sluice/internal/plan"
)

func TestSidesLastUntilReplacedOrDropped(t *testing.T) {
	caches, root, inputs := map[string]*Cache{"job": {}, "other": {}}, t.TempDir(), t.TempDir()
	acquire := func(job string, stage int, name string) *localCopy {
		t.Helper()
		path := filepath.Join(inputs, name)
		side := caches[job].acquire(sideKey{root, stage, 0}, []plan.SideFile{{File: plan.File{Location: path}, Name: []byte(name)}}, false)
		var err error
		if !side.fetched {
			err = os.WriteFile(path, nil, 0o600)
		}
		if err != nil || side.fetch(t.Context()) != nil {
			t.Fatal(err, side.fetch(t.Context()))
		}
		return side
	}
	wantCopies := func(want int, when string) {
		t.Helper()
		if copies, _ := os.ReadDir(root); len(copies) != want {
			t.Fatalf("%s there are %d copies, want %d", when, len(copies), want)
		}
	}
	caches["job"].release(acquire("job", 0, "lookup"))
	caches["job"].release(acquire("job", 1, "lookup"))
	wantCopies(1, "for two steps")
	for _, round := range []string{"1", "2", "3"} {
		caches["job"].release(acquire("job", 2, round))
	}
	wantCopies(2, "after three rounds")
	caches["other"].release(acquire("other", 0, "lookup"))
	inUse := acquire("job", 2, "3")
	caches["job"].Clear()
	wantCopies(2, "while an attempt is stopping")
	caches["job"].release(inUse)
	wantCopies(1, "after the job")
}

func TestASideIsPlainFilesWithOrWithoutASandbox(t *testing.T) {
	input := filepath.Join(t.TempDir(), "rates")
	must(t, os.WriteFile(input, []byte("1.5\n"), 0o600))
	for _, sandboxed := range []bool{false, true} {
		root := t.TempDir()
		defer func() { must(t, workdir.RemoveAll(root)) }()
		side := new(Cache).acquire(sideKey{root: root}, []plan.SideFile{{File: plan.File{Location: input, Size: 4}, Name: []byte("rates")}}, false)
		must(t, side.fetch(t.Context()))
		dir := filepath.Join(root, "lookup")
		must(t, side.link(dir, sandboxed))
		placed, err := os.Lstat(filepath.Join(dir, "rates"))
		must(t, err)
		shared, err := os.Lstat(filepath.Join(side.dir, "rates"))
		must(t, err)
		if !placed.Mode().IsRegular() || os.SameFile(placed, shared) == sandboxed {
			t.Errorf("sandboxed %v: mode %v, shared %v", sandboxed, placed.Mode(), os.SameFile(placed, shared))
		}
		must(t, side.checkUnchanged(dir))
		must(t, os.Chtimes(filepath.Join(dir, "rates"), time.Now(), time.Now()))
		if side.checkUnchanged(dir) == nil {
			t.Errorf("sandboxed %v: a change went unnoticed", sandboxed)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
