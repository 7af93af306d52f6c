// Package storagetest helps to test stores and the code that uses them. Run is the suite that every
// storage.Store must pass, OnEachStore repeats a test on every store, and FakeS3 imitates the S3 services
// that tests cannot reach. The real S3 server and HDFS need the build tag "storage"; see make storage-test.
package storagetest

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"testing"

	"sluice/internal/plan"
	"sluice/internal/storage"
)

// Run tests one store.
func Run(t *testing.T, newFixture Factory) {
	for name, test := range map[string]func(suite){
		"names and ranges": suite.namesAndRanges,
		"listing":          suite.listing,
		"missing":          suite.missing,
		"creating":         suite.creating,
		"pins":             suite.pins,
		"renaming":         suite.renaming,
		"exchanging":       suite.exchanging,
		"removing":         suite.removing,
		"locking":          suite.locking,
	} {
		t.Run(name, func(t *testing.T) {
			fixture := newFixture(t)
			test(suite{t, fixture, fixture.Context})
		})
	}
}

type suite struct {
	*testing.T
	Fixture
	ctx context.Context
}

func (s suite) want(err, target error) {
	s.Helper()
	if !errors.Is(err, target) {
		s.Fatalf("got error %v, want %v", err, target)
	}
}

func (s suite) put(name, content string) plan.File {
	s.Helper()
	s.Put(s.T, name, content)
	return s.Stat(s.T, name).File
}

func (s suite) read(file plan.File, start, end int64) (string, error) {
	r, err := s.Store.Open(s.ctx, file, start, end)
	if err != nil {
		return "", err
	}
	content, err := io.ReadAll(r)
	return string(content), errors.Join(err, r.Close())
}

func (s suite) wantEntries(filter storage.Filter, want ...string) {
	s.Helper()
	var got []string
	for entry, err := range s.Store.List(s.ctx, s.Folder, filter) {
		s.want(err, nil)
		got = append(got, storage.Name(entry.Location))
		if stat := s.Stat(s.T, storage.Name(entry.Location)); stat.File != entry.File || stat.Mode != entry.Mode {
			s.Errorf("listed as %+v, but Stat gives %+v", entry, stat)
		}
	}
	if !slices.Equal(got, want) {
		s.Fatalf("listed %q, want %q", got, want)
	}
}

func (s suite) namesAndRanges() {
	for _, name := range []string{"plain", "a b+c%20d", "naïve/日本", "[1]*"} {
		file := s.put(name, "0123456789")
		for want, r := range map[string][2]int64{"0123456789": {0, 10}, "345": {3, 6}, "": {10, 10}, "89": {8, 99}} {
			if got, err := s.read(file, r[0], r[1]); got != want || err != nil {
				s.Errorf("%s %v: got %q, %v; want %q", name, r, got, err, want)
			}
		}
		tail := make([]byte, 5)
		if n, err := storage.NewReaderAt(s.ctx, s.Store, file).ReadAt(tail, 7); string(tail[:n]) != "789" || !errors.Is(err, io.EOF) {
			s.Errorf("%s: ReadAt gave %q, %v", name, tail[:n], err)
		}
	}
}

func (s suite) listing() {
	for _, name := range []string{"b", "_c", "a/inner", "B"} {
		s.put(name, name)
	}
	s.wantEntries(nil, "B", "_c", "a", "b")
	s.wantEntries(func(name string, mayBeFolder bool) bool { return mayBeFolder || name == "b" }, "a", "b")
	if !s.Stat(s.T, "a").Mode.IsDir() || !s.Stat(s.T, "b").Mode.IsRegular() || s.Stat(s.T, "_c").Size != 2 {
		s.Error("wrong kind or size")
	}
}

func (s suite) missing() {
	s.put("file", "")
	for _, name := range []string{"none", "none/below", "file/below"} {
		_, err := s.Store.Stat(s.ctx, s.At(name))
		s.want(err, fs.ErrNotExist)
	}
	s.want(s.Store.Rename(s.ctx, s.At("none"), s.At("other")), fs.ErrNotExist)
}

func (s suite) creating() {
	s.put("empty", "")
	w, err := s.Store.Create(s.ctx, s.At("empty"))
	if err == nil {
		err = w.Close()
		w.Discard()
	}
	s.want(err, fs.ErrExist)
	s.WantContent(s.T, "empty", "")
	w, err = s.Store.Create(s.ctx, s.At("discarded"))
	s.want(err, nil)
	_, err = io.WriteString(w, "x")
	s.want(err, nil)
	w.Discard()
	s.wantEntries(nil, "empty")
}

func (s suite) pins() {
	file, err := storage.Fingerprint(s.ctx, s.Store, s.put("a", "first"))
	s.want(err, nil)
	if got, err := s.read(file, 0, file.Size); got != "first" || err != nil {
		s.Fatalf("got %q, %v", got, err)
	}
	s.want(s.Store.Remove(s.ctx, file.Location), nil)
	_, err = s.read(file, 0, file.Size)
	s.want(err, storage.ErrChanged)
	s.put("a", "other, and longer")
	_, err = s.read(file, 0, file.Size)
	s.want(err, storage.ErrChanged)
}

func (s suite) renaming() {
	s.put("a/x", "1")
	s.put("b", "2")
	s.want(s.Store.Mkdir(s.ctx, s.At("empty")), nil)
	s.want(s.Store.Rename(s.ctx, s.At("a/x"), s.At("b")), fs.ErrExist)
	s.want(s.Store.Rename(s.ctx, s.At("a"), s.At("empty")), fs.ErrExist)
	s.want(s.Store.Rename(s.ctx, s.At("a"), s.At("c")), nil)
	s.want(s.Store.Sync(s.ctx, s.Folder), nil)
	s.wantEntries(nil, "b", "c", "empty")
	s.WantContent(s.T, "b", "2")
	s.WantContent(s.T, "c/x", "1")
}

func (s suite) exchanging() {
	s.put("a/x", "1")
	s.put("b/x", "2")
	err := s.Store.Exchange(s.ctx, s.At("a"), s.At("b"))
	inA, inB := "1", "2"
	if !errors.Is(err, errors.ErrUnsupported) {
		s.want(err, nil)
		inA, inB = inB, inA
	}
	s.WantContent(s.T, "a/x", inA)
	s.WantContent(s.T, "b/x", inB)
}

func (s suite) removing() {
	s.put("a/b/c", "1")
	if s.Store.Remove(s.ctx, s.At("a")) == nil {
		s.Fatal("removed a folder that is not empty")
	}
	s.want(s.Store.RemoveAll(s.ctx, s.At("a")), nil)
	s.want(s.Store.RemoveAll(s.ctx, s.At("a")), nil)
	s.wantEntries(nil)
}

func (s suite) locking() {
	first, err := s.Store.Lock(s.ctx, s.At("first"))
	s.want(err, nil)
	second, err := s.Store.Lock(s.ctx, s.At("second"))
	s.want(err, nil)
	for _, want := range []bool{true, false} {
		if held, err := second.Held(s.ctx, s.At("first")); held != want || err != nil {
			s.Fatalf("held is %t, %v; want %t", held, err, want)
		}
		if want {
			s.want(first.Close(), nil)
		}
	}
	s.want(second.Close(), nil)
	s.wantEntries(nil)
}
