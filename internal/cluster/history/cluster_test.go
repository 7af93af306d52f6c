package history

import (
	"io"
	"os"
	"testing"

	"github.com/rs/zerolog"

	"sluice/internal/cluster/bus"
	"sluice/internal/cluster/stream"
)

// The fixture is a coordinator's --data folder. It pins the streams and subjects under which a
// cluster keeps its history, logs, blobs and journal, and that the embedded NATS reads its old files.
func TestAClustersDataOfVersionOneCanBeRead(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS("testdata/cluster-v1")))
	server, err := bus.StartServer(dir, zerolog.Nop())
	check(t, err)
	defer server.Close()
	conn, err := server.Connect(nil)
	check(t, err)
	defer conn.Close()
	check(t, conn.Streams.Provision(ctx, 0))
	store := OnCluster(conn)
	expectSample(t, store)
	log, err := store.Log(ctx, sampleID, logName)
	check(t, err)
	plan, err := store.Blobs.Open(ctx, "plan")
	check(t, err)
	content, err := io.ReadAll(plan)
	check(t, err)
	entry, err := conn.Streams.Get(ctx, stream.Journal, 1)
	check(t, err)
	if string(log) != "oops\n" || string(content) != "oops\n" || string(entry.Data) != `{"version":1}` {
		t.Errorf("got the log %q, the blob %q and the journal entry %q", log, content, entry.Data)
	}
}
