package workdir

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"sluice/internal/bundle/bundletest"
	"sluice/pipes"
)

type tree = bundletest.Tree

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func opener(stream []byte) func(context.Context) (io.ReadCloser, error) {
	return func(context.Context) (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(stream)), nil }
}

func populate(t testing.TB, prepared *Prepared) string {
	dir := t.TempDir()
	_, err := NewCopyPool(prepared, t.TempDir()).Populate(dir)
	must(t, err)
	return dir
}

func scriptSetup(script string, runs *atomic.Int32) *Setup {
	return &Setup{ID: script, Run: func(ctx context.Context, dir string) error {
		runs.Add(1)
		_, err := pipes.Run(ctx, pipes.Command{Script: script, Dir: dir, Env: []string{"PATH=" + os.Getenv("PATH")}}, nil, nil)
		return err
	}}
}

func TestSetupRunsOnceInItsFinalPlace(t *testing.T) {
	hash, stream := bundletest.Pack(t, tree{"seed": "1\n"})
	dir := t.TempDir()
	var runs atomic.Int32
	setup := scriptSetup(`echo 2 >>seed; mkdir -p .venv/bin; echo "cat $PWD/seed" >.venv/bin/tool; chmod +x .venv/bin/tool`, &runs)
	// Two caches on one folder exclude each other as two processes do.
	caches := []*Cache{NewCache(dir), NewCache(dir)}
	var attempts sync.WaitGroup
	for i := range 6 {
		attempts.Go(func() {
			prepared, err := caches[i%2].Prepare(t.Context(), hash, opener(stream), setup)
			if err != nil {
				t.Error(err)
			} else if got := bundletest.RunIn(t, populate(t, prepared), "cat seed; .venv/bin/tool; "+prepared.PathPrefix()+"/tool"); got != "1\n2\n1\n2\n1\n2\n" {
				t.Errorf("%q", got)
			}
		})
	}
	attempts.Wait()
	if runs.Load() != 1 {
		t.Errorf("setup ran %d times", runs.Load())
	}
	prepared, err := caches[0].Prepare(t.Context(), "", nil, scriptSetup("echo other >made", &runs))
	must(t, err)
	if got := bundletest.ReadTree(t, populate(t, prepared)); !maps.Equal(got, tree{"made": "other\n"}) || prepared.PathPrefix() != "" {
		t.Errorf("another setup: %q, %q", got, prepared.PathPrefix())
	}
}

func TestUnfinishedSetupStartsAgainFromNothing(t *testing.T) {
	hash, stream := bundletest.Pack(t, tree{"seed": "1"})
	dir, errFailed := t.TempDir(), errors.New("failed")
	prepare := func(finish func() error) (*Prepared, error) {
		return NewCache(dir).Prepare(t.Context(), hash, opener(stream), &Setup{ID: "id", Run: func(_ context.Context, dir string) error {
			must(t, os.MkdirAll(filepath.Join(dir, "locked"), 0o755))
			must(t, os.Mkdir(filepath.Join(dir, "locked/half"), 0o755))
			defer func() { must(t, os.Chmod(filepath.Join(dir, "locked"), 0o555)) }()
			return finish()
		}})
	}
	if _, err := prepare(func() error { return errFailed }); !errors.Is(err, errFailed) {
		t.Fatal(err)
	}
	func() {
		defer func() { _ = recover() }()
		_, _ = prepare(func() error { panic("as if killed: nothing is cleaned up") })
	}()
	finished := false
	_, err := prepare(func() error { finished = true; return nil })
	if err != nil || !finished {
		t.Errorf("finished: %v, %v", finished, err)
	}
	must(t, RemoveAll(dir))
}

func TestWaitingForAnotherSetupCanBeCancelled(t *testing.T) {
	cache := NewCache(t.TempDir())
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	setup := &Setup{ID: "id"}
	setup.Run = func(context.Context, string) error {
		for _, other := range []*Cache{cache, NewCache(cache.dir)} {
			if _, err := other.Prepare(cancelled, "", nil, setup); !errors.Is(err, context.Canceled) {
				t.Error(err)
			}
		}
		return nil
	}
	_, err := cache.Prepare(t.Context(), "", nil, setup)
	must(t, err)
}

func TestOneTaskCannotChangeWhatTheNextSees(t *testing.T) {
	hash, stream := bundletest.Pack(t, tree{"small": "s", "dir/file": "f", "large": strings.Repeat("l", freshBudget)})
	cache := NewCache(t.TempDir())
	const script = `cat small dir/file; wc -c <large; echo >>small; rm -r dir; echo >>large; rm large`
	for range 2 {
		prepared, err := cache.Prepare(t.Context(), hash, opener(stream), nil)
		must(t, err)
		if got := bundletest.RunIn(t, populate(t, prepared), script); got != "sf4194304\n" {
			t.Errorf("%q", got)
		}
	}
}

func TestDamagedCacheIsRebuilt(t *testing.T) {
	files := tree{"d/a": "text"}
	hash, stream := bundletest.Pack(t, files)
	dir := t.TempDir()
	for _, damage := range []string{"rm */files/d/a", "chmod +w */files/d/a; truncate -s 0 */files/d/a", "truncate -s 9 */manifest", "rm -rf ./*", ":"} {
		prepared, err := NewCache(dir).Prepare(t.Context(), hash, opener(stream), nil)
		must(t, err)
		if got := bundletest.ReadTree(t, populate(t, prepared)); !maps.Equal(got, files) {
			t.Errorf("%q", got)
		}
		bundletest.RunIn(t, dir, damage)
	}
}

func TestManifestOfVersion1(t *testing.T) {
	m, ok := readManifest("testdata/v1.manifest")
	if !ok || len(m.Files) != 3 || string(m.Files[2].Name) != "map.sh" || m.Files[2].Size != 14 || m.Files[2].Mode != 0o755 {
		t.Errorf("%+v, %v", m, ok)
	}
}

func BenchmarkPrepareAndPopulate(b *testing.B) {
	hash, stream := bundletest.Pack(b, tree{"map.py": "print()", "reduce.py": "print()", "model": strings.Repeat("m", 2*freshBudget)})
	cache := NewCache(b.TempDir())
	for b.Loop() {
		prepared, err := cache.Prepare(b.Context(), hash, opener(stream), nil)
		must(b, err)
		populate(b, prepared)
	}
}
