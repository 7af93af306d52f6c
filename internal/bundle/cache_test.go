package bundle

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/klauspost/compress/s2"

	"sluice/internal/disk"
	"sluice/pipes"
)

func packed(t testing.TB, files tree) (hash string, stream []byte) {
	b := collect(t, Spec{Folder: writeTree(t, files), Files: []Entry{{Path: "."}}})
	return b.Hash(), encode(t, b)
}

func scriptSetup(script string, runs *atomic.Int32) *Setup {
	return &Setup{ID: script, Run: func(ctx context.Context, dir string) error {
		runs.Add(1)
		_, err := pipes.Run(ctx, pipes.Command{Script: script, Dir: dir, Env: []string{"PATH=" + os.Getenv("PATH")}}, nil, nil)
		return err
	}}
}

func TestSetupRunsOnceInItsFinalPlace(t *testing.T) {
	hash, stream := packed(t, tree{"seed": "1\n"})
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
			} else if got := runIn(t, populate(t, prepared), "cat seed; .venv/bin/tool; "+prepared.PathPrefix()+"/tool"); got != "1\n2\n1\n2\n1\n2\n" {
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
	if got := readTree(t, populate(t, prepared)); !maps.Equal(got, tree{"made": "other\n"}) || prepared.PathPrefix() != "" {
		t.Errorf("another setup: %q, %q", got, prepared.PathPrefix())
	}
}

func TestUnfinishedSetupStartsAgainFromNothing(t *testing.T) {
	hash, stream := packed(t, tree{"seed": "1"})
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
	must(t, disk.RemoveAll(dir))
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
	hash, stream := packed(t, tree{"small": "s", "dir/file": "f", "large": strings.Repeat("l", freshBudget)})
	cache := NewCache(t.TempDir())
	const script = `cat small dir/file; wc -c <large; echo >>small; rm -r dir; echo >>large; rm large`
	for range 2 {
		prepared, err := cache.Prepare(t.Context(), hash, opener(stream), nil)
		must(t, err)
		if got := runIn(t, populate(t, prepared), script); got != "sf4194304\n" {
			t.Errorf("%q", got)
		}
	}
}

func TestDamagedCacheIsMadeAfresh(t *testing.T) {
	files := tree{"d/a": "text"}
	hash, stream := packed(t, files)
	dir := t.TempDir()
	for _, damage := range []string{"rm */files/d/a", "chmod +w */files/d/a; truncate -s 0 */files/d/a", "truncate -s 9 */manifest", "rm -rf ./*", ":"} {
		prepared, err := NewCache(dir).Prepare(t.Context(), hash, opener(stream), nil)
		must(t, err)
		if got := readTree(t, populate(t, prepared)); !maps.Equal(got, files) {
			t.Errorf("%q", got)
		}
		runIn(t, dir, damage)
	}
}

func TestDamagedStreamNeverGivesOtherFiles(t *testing.T) {
	files := tree{"a": "some text"}
	hash, stream := packed(t, files)
	_, other := packed(t, tree{"a": "more text"})
	streams := [][]byte{other}
	for i := range stream {
		flipped := bytes.Clone(stream)
		flipped[i] ^= 1
		streams = append(streams, flipped, stream[:i])
	}
	for i, damaged := range streams {
		if dir := t.TempDir(); unpack(bytes.NewReader(damaged), hash, dir) == nil && !maps.Equal(readTree(t, dir), files) {
			t.Errorf("stream %d was accepted", i)
		}
	}
}

func TestUnpackingStaysInItsFolder(t *testing.T) {
	for _, archive := range []string{
		tarOf(t, tar.Header{Name: "../escaped"}),
		tarOf(t, tar.Header{Name: "up", Typeflag: tar.TypeSymlink, Linkname: ".."}, tar.Header{Name: "up/escaped"}),
	} {
		stream := bytes.NewBufferString(magic)
		compressor := s2.NewWriter(stream, s2.WriterBlockSize(blockSize))
		must(t, errors.Join(compressor.EncodeBuffer([]byte(archive)), compressor.Close()))
		top := writeTree(t, tree{"inside/a": ""})
		err := unpack(stream, "", filepath.Join(top, "inside"))
		if _, escaped := readTree(t, top)["escaped"]; escaped || err == nil || !strings.Contains(err.Error(), "escapes") {
			t.Errorf("escaped: %v, %v", escaped, err)
		}
	}
}

func TestStoredFormatsOfVersion1(t *testing.T) {
	const hash = "19f4bb3b186661e648c236fd8bb067fd725b6672de68746bf62ddc080f991dd2"
	files := tree{"map.sh": "#!/bin/sh\ncat\n", "data/words": "a\r\n"}
	stream, err := os.ReadFile("testdata/v1.bundle")
	must(t, err)
	prepared, err := NewCache(t.TempDir()).Prepare(t.Context(), hash, opener(stream), nil)
	must(t, err)
	if got := readTree(t, populate(t, prepared)); !maps.Equal(got, files) {
		t.Errorf("%q", got)
	}
	if today, _ := packed(t, files); today != hash {
		t.Errorf("the same files now hash to %s", today)
	}
	later := []byte(strings.Replace(string(stream), magic, "sluice bundle 2\n", 1))
	if _, err := NewCache(t.TempDir()).Prepare(t.Context(), hash, opener(later), nil); err == nil || !strings.Contains(err.Error(), "sluice bundle 2") {
		t.Errorf("a later version: got %v", err)
	}
	m, err := readManifest("testdata/v1.manifest")
	if err != nil || len(m.Stamps) != 3 || string(m.Stamps[2].Name) != "map.sh" || m.Stamps[2].Size != 14 || m.Stamps[2].Mode != 0o755 {
		t.Errorf("%+v, %v", m, err)
	}
}

func BenchmarkPrepareAndPopulate(b *testing.B) {
	hash, stream := packed(b, tree{"map.py": "print()", "reduce.py": "print()", "model": strings.Repeat("m", 2*freshBudget)})
	cache := NewCache(b.TempDir())
	for b.Loop() {
		prepared, err := cache.Prepare(b.Context(), hash, opener(stream), nil)
		must(b, err)
		populate(b, prepared)
	}
}
