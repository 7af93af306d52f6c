package storagetest

import (
	"context"
	"net/http/httptest"
	"testing"

	"sluice/internal/storage"
)

// Node is the Kind of an executor's shared folder.
func Node(t *testing.T) Place {
	folder := t.TempDir()
	node := Serve(t, "a", folder)
	nodes := &storage.Nodes{List: func(context.Context) ([]storage.Node, error) { return []storage.Node{node}, nil }}
	return placeAt(t, storage.WithNodes(t.Context(), nodes), "node://a"+folder)
}

// Serve shares folders on loopback until the test ends.
func Serve(t *testing.T, name string, folders ...string) storage.Node {
	share, err := storage.NewShare(folders)
	must(t, err)
	server := httptest.NewServer(share)
	t.Cleanup(func() {
		server.Close()
		must(t, share.Close())
	})
	return storage.Node{Name: name, Address: server.Listener.Addr().String()}
}

func placeAt(t *testing.T, ctx context.Context, folder string) Place {
	files, err := storage.For(folder)
	must(t, err)
	return Place{ctx, files, folder}
}
