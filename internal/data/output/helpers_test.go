package output

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/local"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o777))
	must(t, os.WriteFile(path, []byte(content), 0o666))
}

// contents gives the files below a folder, which need not exist.
func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(content)
		return err
	})
	if !errors.Is(err, fs.ErrNotExist) {
		must(t, err)
	}
	return files
}

func wantContents(t *testing.T, dir string, want map[string]string) {
	t.Helper()
	if got := contents(t, dir); !maps.Equal(got, want) {
		t.Fatalf("%s holds %q, want %q", dir, got, want)
	}
}

func wantAlone(t *testing.T, path string) {
	t.Helper()
	if entries, err := os.ReadDir(filepath.Dir(path)); err != nil || len(entries) != 1 || entries[0].Name() != filepath.Base(path) {
		t.Fatalf("beside the output: %v, %v", entries, err)
	}
}

// stage writes one part for each text.
func stage(ctx context.Context, s *Staging, sink plan.Sink, texts ...string) ([]plan.Part, error) {
	attempt, err := newAttempt(ctx, s.store, s.Location(), "attempt-"+texts[0], sink)
	if err != nil {
		return nil, err
	}
	defer attempt.Abort()
	for i, text := range texts {
		w, err := attempt.CreatePart(i)
		if err != nil {
			return nil, err
		}
		_, _ = io.WriteString(w, text) // Finish must report any failure.
	}
	return attempt.Finish()
}

// run is a whole job.
func run(ctx context.Context, files storage.Store, output plan.Output, id string, texts ...string) error {
	s, err := Claim{Output: output, Job: id}.begin(ctx, files)
	if err != nil {
		return err
	}
	defer func() { _ = s.Abort() }()
	parts, err := stage(ctx, s, plan.Sink{}, texts...)
	if err != nil {
		return err
	}
	return s.Commit(ctx, parts, nil)
}

// A faulty store fails its operation number failAt.
type faulty struct {
	local.Store
	err           error
	calls, failAt int
	noExchange    bool
	syncs         int
}

func (f *faulty) do(operation func() error) error {
	if f.calls++; f.calls == f.failAt {
		return f.err
	}
	return operation()
}

func (f *faulty) Stat(ctx context.Context, at string) (info storage.Info, err error) {
	err = f.do(func() error { info, err = f.Store.Stat(ctx, at); return err })
	return info, err
}

func (f *faulty) List(ctx context.Context, at string, want storage.Filter) iter.Seq2[storage.Info, error] {
	if err := f.do(func() error { return nil }); err != nil {
		return func(yield func(storage.Info, error) bool) { yield(storage.Info{}, err) }
	}
	return f.Store.List(ctx, at, want)
}

func (f *faulty) Open(ctx context.Context, file plan.File, start, end int64) (r io.ReadCloser, err error) {
	err = f.do(func() error { r, err = f.Store.Open(ctx, file, start, end); return err })
	return r, err
}

func (f *faulty) Create(ctx context.Context, at string) (w storage.Writer, err error) {
	if err = f.do(func() error { w, err = f.Store.Create(ctx, at); return err }); err != nil {
		return nil, err
	}
	return faultyWriter{w, f}, nil
}

func (f *faulty) Mkdir(ctx context.Context, at string) error {
	return f.do(func() error { return f.Store.Mkdir(ctx, at) })
}

func (f *faulty) Rename(ctx context.Context, from, to string) error {
	return f.do(func() error { return f.Store.Rename(ctx, from, to) })
}

func (f *faulty) Exchange(ctx context.Context, a, b string) error {
	if f.noExchange {
		return errors.ErrUnsupported
	}
	return f.do(func() error { return f.Store.Exchange(ctx, a, b) })
}

func (f *faulty) Sync(ctx context.Context, at string) error {
	f.syncs++
	return f.do(func() error { _, err := f.Store.Stat(ctx, at); return err }) // Skipping the real fsync keeps the fault sweeps fast.
}

func (f *faulty) RemoveAll(ctx context.Context, at string) error {
	return f.do(func() error { return f.Store.RemoveAll(ctx, at) })
}

type faultyWriter struct {
	storage.Writer
	store *faulty
}

func (w faultyWriter) Write(p []byte) (n int, err error) {
	err = w.store.do(func() error { n, err = w.Writer.Write(p); return err })
	return n, err
}

func (w faultyWriter) Close() error {
	w.store.syncs++
	return w.store.do(w.Writer.Close)
}

func begin(ctx context.Context, output plan.Output, jobID string) (*Staging, error) {
	return Claim{Output: output, Job: jobID}.Begin(ctx)
}
