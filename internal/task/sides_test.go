package task

import (
	"os"
	"path/filepath"
	"testing"

	"sluice/internal/plan"
)

func TestSidesLastUntilReplacedOrDropped(t *testing.T) {
	host, root, inputs := &Host{}, t.TempDir(), t.TempDir()
	borrow := func(job string, stage int, name string) *sideCopy {
		t.Helper()
		path := filepath.Join(inputs, name)
		side, err := host.sides.borrow(sideUse{job, stage, 0}, []plan.SideFile{{File: plan.File{Location: path}, Name: []byte(name)}}, root)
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
