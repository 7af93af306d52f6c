package history

import (
	"bytes"
	"errors"
	"io/fs"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rs/zerolog"

	"sluice/internal/cluster/bus"
	"sluice/internal/cluster/stream"
)

// provisioned connects to a server that has a cluster's streams.
func provisioned(t *testing.T) *bus.Conn {
	server, err := bus.StartServer(t.TempDir(), zerolog.Nop())
	check(t, err)
	t.Cleanup(server.Close)
	conn, err := server.Connect(nil)
	check(t, err)
	t.Cleanup(conn.Close)
	check(t, conn.Streams.Provision(t.Context(), 0))
	return conn
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return data
}

func TestAFileStoreKeepsFilesOfAnyNameAndSizeUntilItMustShrink(t *testing.T) {
	store, ctx := OnCluster(provisioned(t)).logs.(fileStore), t.Context()
	sizes := map[string]int{"a.b": 0, "* >": stream.MaxPayload, "é": 2*stream.MaxPayload + 1}
	for _, group := range []string{"old", "gone", "new.*"} {
		for name, size := range sizes {
			check(t, store.Put(ctx, group, name, noise(size)))
		}
	}
	check(t, store.Remove(ctx, "gone"))
	groups, err := store.Jobs(ctx, "é")
	if slices.Sort(groups); err != nil || !slices.Equal(groups, []string{"new.*", "old"}) {
		t.Errorf("the groups are %q (%v)", groups, err)
	}
	check(t, store.Shrink(ctx, 3*stream.MaxPayload+4096))
	names, err := store.Names(ctx, "new.*")
	if err != nil || len(names) != len(sizes) {
		t.Fatalf("the names are %q (%v)", names, err)
	}
	for _, name := range names {
		if got, err := store.Get(ctx, "new.*", name); err != nil || !bytes.Equal(got, noise(sizes[name])) {
			t.Errorf("%s: got %d bytes, %v", name, len(got), err)
		}
	}
	if _, err := store.Get(ctx, "old", "é"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("an old file gave %v", err)
	}
}
