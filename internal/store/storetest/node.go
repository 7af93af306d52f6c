package storetest

import (
	"context"
	"net/http/httptest"
	"testing"

	"sluice/internal/store"
)

// Node is the Kind of an executor's shared folder.
func Node(t *testing.T) Place {
	folder := t.TempDir()
	node := Serve(t, "a", folder)
	nodes := &store.Nodes{List: func(context.Context) ([]store.Node, error) { return []store.Node{node}, nil }}
	return placeAt(t, store.WithNodes(t.Context(), nodes), "node://a"+folder)
}

// Serve shares folders on loopback until the test ends.
func Serve(t *testing.T, name string, folders ...string) store.Node {
	share, err := store.NewShare(folders)
	must(t, err)
	server := httptest.NewServer(share)
	t.Cleanup(func() {
		server.Close()
		must(t, share.Close())
	})
	return store.Node{Name: name, Address: server.Listener.Addr().String()}
}

func placeAt(t *testing.T, ctx context.Context, folder string) Place {
	files, err := store.For(folder)
	must(t, err)
	return Place{ctx, files, folder}
}
