package virtualenv

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A builder makes a stand-in for a virtualenv, and counts how often.
type builder struct{ builds atomic.Int64 }

func (b *builder) build(_ context.Context, dir string) error {
	tool := filepath.Join(dir, Folder, "bin", "tool")
	built := time.Unix(b.builds.Add(1), 0)
	return errors.Join(os.MkdirAll(filepath.Dir(tool), 0o700), os.WriteFile(tool, []byte("tool"), 0o700), os.Chtimes(tool, built, built))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestConcurrentRunsBuildOnce(t *testing.T) {
	store, b := Store(t.TempDir()), &builder{}
	var runs sync.WaitGroup
	for range 8 {
		runs.Go(func() {
			held := must(store.Open("id"))
			defer held.Close()
			if _, err := os.Stat(filepath.Join(must(held.Ensure(t.Context(), b.build)).Bin(), "tool")); err != nil {
				t.Error(err)
			}
		})
	}
	runs.Wait()
	if builds := b.builds.Load(); builds != 1 {
		t.Errorf("%d builds", builds)
	}
}

func TestDamageIsMendedOnceForAllWhoShare(t *testing.T) {
	for name, damage := range map[string]func(bin string) error{
		"deleted":    func(bin string) error { return os.Remove(filepath.Join(bin, "tool")) },
		"added":      func(bin string) error { return os.WriteFile(filepath.Join(bin, "other"), nil, 0o600) },
		"unrunnable": func(bin string) error { return os.Chmod(filepath.Join(bin, "tool"), 0o400) },
	} {
		store, b := Store(t.TempDir()), &builder{}
		jobs := []*Virtualenv{must(store.Open("id")), must(store.Open("id"))}
		first := []*Built{must(jobs[0].Ensure(t.Context(), b.build)), must(jobs[1].Ensure(t.Context(), b.build))}
		if err := damage(first[0].Bin()); err != nil {
			t.Fatal(err)
		}
		for i, job := range jobs {
			if first[i].CheckUnchanged() == nil {
				t.Errorf("%s: job %d did not notice", name, i)
			}
			again := must(job.Ensure(t.Context(), b.build))
			if err := again.CheckUnchanged(); err != nil || again.Bin() != first[i].Bin() || b.builds.Load() != 2 {
				t.Errorf("%s: job %d has %s after %d builds: %v", name, i, again.Bin(), b.builds.Load(), err)
			}
			job.Close()
		}
	}
}

func TestHalfBuiltIsBuiltAgain(t *testing.T) {
	store, b := Store(t.TempDir()), &builder{}
	for range 2 {
		held := must(store.Open("id"))
		bin := must(held.Ensure(t.Context(), b.build)).Bin()
		held.Close()
		if err := os.Remove(filepath.Join(bin, "..", "..", "..", "manifest")); err != nil { // A build writes it last.
			t.Fatal(err)
		}
	}
	if builds := b.builds.Load(); builds != 2 {
		t.Errorf("%d builds", builds)
	}
}

func TestOnlyUnusedOnesAreDeleted(t *testing.T) {
	store, b := Store(t.TempDir()), &builder{}
	held := map[string]*Virtualenv{}
	for _, id := range []string{"old", "recent", "in use"} {
		held[id] = must(store.Open(id))
		must(held[id].Ensure(t.Context(), b.build))
	}
	defer held["in use"].Close()
	held["old"].Close()
	held["recent"].Close()
	for _, id := range []string{"old", "in use"} {
		if err := os.Chtimes(held[id].use.Path(), time.Time{}, time.Now().Add(-maxIdle-time.Hour)); err != nil {
			t.Fatal(err)
		}
	}
	store.Expire()
	if count, _, err := store.Usage(); count != 2 || err != nil {
		t.Errorf("%d outlasted the expiry: %v", count, err)
	}
	if count, bytes, err := store.Clear(); count != 1 || bytes == 0 || err != nil {
		t.Errorf("cleared %d, of %d bytes: %v", count, bytes, err)
	}
	if err := must(held["in use"].Ensure(t.Context(), b.build)).CheckUnchanged(); err != nil || b.builds.Load() != 3 {
		t.Errorf("the one in use was harmed: %v", err)
	}
}
