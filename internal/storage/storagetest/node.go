package storagetest

import (
	"context"
	"net/http/httptest"
	"testing"

	"sluice/internal/storage/node"
	"sluice/internal/storage/stores"
)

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
	return node.Executor{Name: name, Address: server.Listener.Addr().String()}
}

func fixtureAt(t *testing.T, ctx context.Context, folder string) Fixture {
	files, err := stores.For(folder)
	Must(t, err)
	return Fixture{ctx, files, folder}
}
