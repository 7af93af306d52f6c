package workdir

import (
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"sluice/internal/bundle/bundletest"
)

func populateFrom(t *testing.T, pool *CopyPool) (dir string, release func() error) {
	t.Helper()
	dir = t.TempDir()
	release, err := pool.Populate(dir)
	must(t, err)
	return dir, release
}

func TestOnlyAnUnchangedCopyIsReused(t *testing.T) {
	hash, stream := bundletest.Pack(t, tree{"data/small": "s", "data/large": strings.Repeat("l", freshBudget)})
	prepared, err := NewCache(t.TempDir()).Prepare(t.Context(), hash, opener(stream), nil)
	must(t, err)
	pool := NewCopyPool(prepared, filepath.Join(t.TempDir(), "pool"))
	for change, kept := range map[string]int{
		":": 1, "mkdir data/__pycache__; rmdir data/__pycache__": 1, "printf t >data/small": 0, "chmod +x data/small": 0,
		"rm data/small": 0, "touch data/new": 0, "mv data other": 0, "mv data/small data/tiny": 0,
	} {
		dir, release := populateFrom(t, pool)
		if got := bundletest.RunIn(t, dir, "cat data/small; ls data; "+change); got != "slarge\nsmall\n" {
			t.Errorf("before %s: %q", change, got)
		}
		must(t, release())
		if got := len(pool.idle["data"]); got != kept {
			t.Errorf("after %s: %d copies are kept", change, got)
		}
	}
	must(t, pool.Close())
}

func TestAChangeToASharedFileFailsEveryReaderAndIsUndone(t *testing.T) {
	hash, stream := bundletest.Pack(t, tree{"small": "s"})
	cache := NewCache(t.TempDir())
	var runs atomic.Int32
	setup := scriptSetup("truncate -s 200M model", &runs)
	prepared, err := cache.Prepare(t.Context(), hash, opener(stream), setup)
	must(t, err)
	pool := NewCopyPool(prepared, filepath.Join(t.TempDir(), "pool"))
	writer, writerDone := populateFrom(t, pool)
	_, readerDone := populateFrom(t, pool)
	bundletest.RunIn(t, writer, "chmod u+w model; echo >>model")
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
