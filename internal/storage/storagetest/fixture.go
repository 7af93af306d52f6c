package storagetest

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http/httptest"
	"strings"
	"testing"

	"sluice/internal/storage/node"
	"sluice/internal/storage/stores"

	"sluice/internal/storage"
)

// A Fixture is an empty folder on some store, with the context needed to use it.
type Fixture struct {
	Context context.Context
	Store   storage.Store
	Folder  string
}

// A Factory makes fixtures on one store. They are removed when the test ends.
type Factory func(*testing.T) Fixture

// factories gains S3 and HDFS under the build tag "storage".
var factories = map[string]Factory{"local": Local, "node": Node}

// OnEachStore runs a test once for every store.
func OnEachStore(t *testing.T, test func(t *testing.T, newFixture Factory)) {
	for name, factory := range factories {
		t.Run(name, func(t *testing.T) { test(t, factory) })
	}
}

// Local is the Factory for the local disk.
func Local(t *testing.T) Fixture { return fixtureAt(t, t.Context(), t.TempDir()) }

// At returns the location of a path within the fixture.
func (f Fixture) At(name string) string { return storage.Join(f.Folder, name) }

// Put writes a new file, and any folder that it needs.
func (f Fixture) Put(t *testing.T, name, content string) {
	t.Helper()
	if _, isObjectStore := f.Store.(storage.ObjectStore); !isObjectStore {
		Must(t, storage.MkdirAll(f.Context, f.Store, storage.Parent(f.At(name))))
	}
	w, err := f.Store.Create(f.Context, f.At(name))
	Must(t, err)
	_, err = io.WriteString(w, content)
	Must(t, errors.Join(err, w.Close()))
}

// Contents returns the content of every file below a path within the fixture, which need not exist.
func (f Fixture) Contents(t *testing.T, name string) map[string]string {
	t.Helper()
	files := map[string]string{}
	for entry, err := range f.Store.List(f.Context, f.At(name), nil) {
		if errors.Is(err, fs.ErrNotExist) {
			break
		}
		Must(t, err)
		base := storage.Name(entry.Location)
		if entry.Mode.IsDir() {
			for below, content := range f.Contents(t, name+"/"+base) {
				files[base+"/"+below] = content
			}
			continue
		}
		var content strings.Builder
		Must(t, storage.Read(f.Context, &content, f.Store, entry.File))
		files[base] = content.String()
	}
	return files
}

// Must fails the test if err is not nil.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Stat describes a path within the fixture, which must exist.
func (f Fixture) Stat(t *testing.T, name string) storage.Info {
	t.Helper()
	info, err := f.Store.Stat(f.Context, f.At(name))
	Must(t, err)
	return info
}

// WantContent fails the test unless a file holds exactly want.
func (f Fixture) WantContent(t *testing.T, name, want string) {
	t.Helper()
	var got strings.Builder
	Must(t, storage.Read(f.Context, &got, f.Store, f.Stat(t, name).File))
	if got.String() != want {
		t.Fatalf("%s has other bytes: %d, want %d", name, got.Len(), len(want))
	}
}

// WantError fails the test unless err's message contains text.
func WantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q", err, text)
	}
}

// Noise returns pseudo-random bytes that depend only on size.
func Noise(size int) string {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(content)
	return string(content)
}

// Node is the Factory for an executor's shared folder.
func Node(t *testing.T) Fixture {
	folder := t.TempDir()
	executor := Serve(t, "a", folder)
	nodes := &node.Directory{List: func(context.Context) ([]node.Executor, error) { return []node.Executor{executor}, nil }}
	return fixtureAt(t, node.WithDirectory(t.Context(), nodes), "node://a"+folder)
}

// Serve shares folders on loopback until the test ends.
func Serve(t *testing.T, name string, folders ...string) node.Executor {
	share, err := node.NewServer(folders)
	Must(t, err)
	server := httptest.NewServer(share)
	t.Cleanup(func() {
		server.Close()
		Must(t, share.Close())
	})
	return node.Executor{Name: name, Address: server.URL}
}

func fixtureAt(t *testing.T, ctx context.Context, folder string) Fixture {
	files, err := stores.For(folder)
	Must(t, err)
	return Fixture{ctx, files, folder}
}
