package bundle

import (
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

func lend(t *testing.T, stock *CopyPool) (dir string, takeBack func() error) {
	t.Helper()
	dir = t.TempDir()
	takeBack, err := stock.Populate(dir)
	must(t, err)
	return dir, takeBack
}

func TestOnlyAnUnchangedCopyIsHandedOn(t *testing.T) {
	hash, stream := packed(t, tree{"data/small": "s", "data/large": strings.Repeat("l", freshBudget)})
	prepared, err := NewCache(t.TempDir()).Prepare(t.Context(), hash, opener(stream), nil)
	must(t, err)
	stock := NewCopyPool(prepared, filepath.Join(t.TempDir(), "stock"))
	for change, kept := range map[string]int{
		":": 1, "mkdir data/__pycache__; rmdir data/__pycache__": 1, "printf t >data/small": 0, "chmod +x data/small": 0,
		"rm data/small": 0, "touch data/new": 0, "mv data other": 0, "mv data/small data/tiny": 0,
	} {
		dir, takeBack := lend(t, stock)
		if got := runIn(t, dir, "cat data/small; ls data; "+change); got != "slarge\nsmall\n" {
			t.Errorf("before %s: %q", change, got)
		}
		must(t, takeBack())
		if got := len(stock.idle["data"]); got != kept {
			t.Errorf("after %s: %d copies are kept", change, got)
		}
	}
	must(t, stock.Close())
}

func TestAChangeToASharedFileFailsEveryReaderAndIsUndone(t *testing.T) {
	hash, stream := packed(t, tree{"small": "s"})
	cache := NewCache(t.TempDir())
	var runs atomic.Int32
	setup := scriptSetup("truncate -s 200M model", &runs)
	prepared, err := cache.Prepare(t.Context(), hash, opener(stream), setup)
	must(t, err)
	stock := NewCopyPool(prepared, filepath.Join(t.TempDir(), "stock"))
	writer, writerDone := lend(t, stock)
	_, readerDone := lend(t, stock)
	runIn(t, writer, "chmod u+w model; echo >>model")
	for _, done := range []func() error{writerDone, readerDone} {
		if err := done(); err == nil || !strings.Contains(err.Error(), "model was changed") {
			t.Errorf("got %v", err)
		}
	}
	prepared, err = cache.Prepare(t.Context(), hash, opener(stream), setup)
	must(t, err)
	if info, err := os.Stat(filepath.Join(populate(t, prepared), "model")); err != nil || info.Size() != 200<<20 || runs.Load() != 2 {
		t.Errorf("after %d setups: %v, %v", runs.Load(), info, err)
	}
}
