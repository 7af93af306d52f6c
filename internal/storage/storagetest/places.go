package storagetest

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"testing"

	"sluice/internal/storage"
)

// A Place is an empty folder on some store, with the context that reaches it.
type Place struct {
	Context context.Context
	Store   storage.Store
	Folder  string
}

// A Kind makes places on one store, which go when their test ends.
type Kind func(*testing.T) Place

// kinds gains the stores that need a server under the build tag "storage".
var kinds = map[string]Kind{"local": Local, "node": Node}

// OnEachStore runs a test once for every store.
func OnEachStore(t *testing.T, test func(t *testing.T, newPlace Kind)) {
	for name, kind := range kinds {
		t.Run(name, func(t *testing.T) { test(t, kind) })
	}
}

// Local is the Kind of the local disk.
func Local(t *testing.T) Place { return Place{t.Context(), storage.Local{}, t.TempDir()} }

// At gives the location of a path within the place.
func (p Place) At(name string) string { return storage.Join(p.Folder, name) }

// Put writes a new file, and any folder that it needs.
func (p Place) Put(t *testing.T, name, content string) {
	t.Helper()
	if _, flat := p.Store.(storage.Flat); !flat {
		must(t, storage.MkdirAll(p.Context, p.Store, storage.Parent(p.At(name))))
	}
	w, err := p.Store.Create(p.Context, p.At(name))
	must(t, err)
	_, err = io.WriteString(w, content)
	must(t, errors.Join(err, w.Close()))
}

// Contents gives the files below a path within the place, which need not exist.
func (p Place) Contents(t *testing.T, name string) map[string]string {
	t.Helper()
	files := map[string]string{}
	for entry, err := range p.Store.List(p.Context, p.At(name), nil) {
		if errors.Is(err, fs.ErrNotExist) {
			break
		}
		must(t, err)
		base := storage.Name(entry.Location)
		if entry.Mode.IsDir() {
			for below, content := range p.Contents(t, name+"/"+base) {
				files[base+"/"+below] = content
			}
			continue
		}
		r, err := p.Store.Open(p.Context, entry.File, 0, entry.Size)
		must(t, err)
		content, err := io.ReadAll(r)
		must(t, errors.Join(err, r.Close()))
		files[base] = string(content)
	}
	return files
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
