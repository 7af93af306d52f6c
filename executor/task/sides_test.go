package task

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"sluice/executor/workdir"
	"sluice/internal/plan"
)

func TestSidesLastUntilReplacedOrDropped(t *testing.T) {
	host, root, inputs := &Runner{}, t.TempDir(), t.TempDir()
	borrow := func(job string, stage int, name string) *sideCopy {
		t.Helper()
		path := filepath.Join(inputs, name)
		side, err := host.sides.borrow(sideUse{job, stage, 0}, []plan.SideFile{{File: plan.File{Location: path}, Name: []byte(name)}}, false, root)
		if err == nil && !side.fetched {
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
	host.sides.giveBack(borrow("job", 0, "lookup"))
	host.sides.giveBack(borrow("job", 1, "lookup"))
	wantCopies(1, "for two steps")
	for _, round := range []string{"1", "2", "3"} {
		host.sides.giveBack(borrow("job", 2, round))
	}
	wantCopies(2, "after three rounds")
	host.sides.giveBack(borrow("other", 0, "lookup"))
	inUse := borrow("job", 2, "3")
	host.DropSides("job")
	wantCopies(2, "while an attempt is stopping")
	host.sides.giveBack(inUse)
	wantCopies(1, "after the job")
}

func TestASideIsPlainFilesWithOrWithoutASandbox(t *testing.T) {
	input := filepath.Join(t.TempDir(), "rates")
	must(t, os.WriteFile(input, []byte("1.5\n"), 0o600))
	for _, sandboxed := range []bool{false, true} {
		root := t.TempDir()
		defer func() { must(t, workdir.RemoveAll(root)) }()
		side, err := new(sideCache).borrow(sideUse{}, []plan.SideFile{{File: plan.File{Location: input, Size: 4}, Name: []byte("rates")}}, false, root)
		must(t, err)
		must(t, side.fetch(t.Context()))
		dir := filepath.Join(root, "lookup")
		must(t, side.place(dir, sandboxed))
		placed, err := os.Lstat(filepath.Join(dir, "rates"))
		must(t, err)
		shared, err := os.Lstat(filepath.Join(side.dir, "rates"))
		must(t, err)
		if !placed.Mode().IsRegular() || os.SameFile(placed, shared) == sandboxed {
			t.Errorf("sandboxed %v: mode %v, shared %v", sandboxed, placed.Mode(), os.SameFile(placed, shared))
		}
		must(t, side.check(dir))
		must(t, os.Chtimes(filepath.Join(dir, "rates"), time.Now(), time.Now()))
		if side.check(dir) == nil {
			t.Errorf("sandboxed %v: a change went unnoticed", sandboxed)
		}
	}
}
