package blob_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sluice/internal/cluster/blob"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"sluice/internal/cluster/bus"
	"sluice/internal/cluster/stream"
	"sluice/internal/fault"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type writerTo func(io.Writer) error

func (f writerTo) WriteTo(w io.Writer) (int64, error) { return 0, f(w) }

func TestAPutThatIsCutShortLeavesNothing(t *testing.T) {
	folder := blob.Folder(t.TempDir())
	ctx, cancel := context.WithCancel(t.Context())
	err := folder.Put(ctx, "name", writerTo(func(w io.Writer) (err error) {
		for cancel(); err == nil; {
			_, err = w.Write([]byte("x"))
		}
		return err
	}))
	if left, _ := os.ReadDir(string(folder)); !errors.Is(err, context.Canceled) || len(left) > 0 {
		t.Errorf("got %v, and left %v", err, left)
	}
}

func TestABlobNameIsNotAPath(t *testing.T) {
	parent := t.TempDir()
	check(t, os.Mkdir(filepath.Join(parent, "blobs"), 0o700))
	if err := blob.Folder(filepath.Join(parent, "blobs")).Put(t.Context(), "../name", strings.NewReader("x")); err == nil {
		t.Error("put a blob outside the folder")
	}
}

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

func readBlob(ctx context.Context, conn *bus.Conn, name string) ([]byte, error) {
	content, err := conn.Blobs.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(content)
}

func TestBlobsAreObjectsThatNATSOwnClientReads(t *testing.T) {
	conn := provisioned(t)
	bucket, err := conn.Streams.JetStream.ObjectStore(t.Context(), stream.BlobBucket)
	check(t, err)
	for _, size := range []int{0, 1, stream.MaxPayload, 3*stream.MaxPayload + 5} {
		var puts errgroup.Group
		for range 3 {
			puts.Go(func() error { _, err := blob.Save(t.Context(), conn.Blobs, noise(size)); return err })
		}
		name, err := blob.Save(t.Context(), conn.Blobs, noise(size))
		check(t, errors.Join(err, puts.Wait()))
		check(t, conn.Blobs.(blob.ObjectStore).Sweep(t.Context(), time.Now(), map[string]bool{name: true}))

		ours, err := readBlob(t.Context(), conn, name)
		check(t, err)
		theirs, err := bucket.GetBytes(t.Context(), name)
		check(t, err)
		if !bytes.Equal(ours, noise(size)) || !bytes.Equal(theirs, ours) {
			t.Errorf("put %d bytes, and got %d and %d", size, len(ours), len(theirs))
		}
	}
}

func TestASweepLeavesOnlyWhatIsNeededOrYoung(t *testing.T) {
	conn, ctx := provisioned(t), t.Context()
	put := func(name string) { check(t, conn.Blobs.Put(ctx, name, strings.NewReader(name))) }
	put("needed")
	put("old")
	put("put again")
	broken := errors.New("broken")
	if err := conn.Blobs.Put(ctx, "unfinished", writerTo(func(w io.Writer) error { _, _ = w.Write(noise(2 * stream.MaxPayload)); return broken })); !errors.Is(err, broken) {
		t.Fatalf("got %v", err)
	}
	before := time.Now()
	put("put again")
	put("young")
	check(t, conn.Blobs.(blob.ObjectStore).Sweep(ctx, before, map[string]bool{"needed": true}))

	for name, kept := range map[string]bool{"needed": true, "put again": true, "young": true, "old": false, "unfinished": false} {
		if got, err := readBlob(ctx, conn, name); kept != (string(got) == name) || kept == errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
	check(t, conn.Blobs.(blob.ObjectStore).Sweep(ctx, time.Now(), nil))
	if state, err := conn.Streams.Info(ctx, stream.Blobs); err != nil || state.Msgs > 0 {
		t.Errorf("%d messages are left (%v)", state.Msgs, err)
	}
}

func TestABlobIsReadAcrossARestartOfNATS(t *testing.T) {
	dir, port := t.TempDir(), bus.ListenOptions{Address: "127.0.0.1:0", Token: "secret"}
	server, err := bus.Serve(dir, port, zerolog.Nop())
	check(t, err)
	defer func() { server.Close() }()
	port.Address = server.Address()
	conn, err := bus.Dial(bus.Endpoint{URL: port.Address, Token: port.Token})
	check(t, err)
	defer conn.Close()
	check(t, conn.Streams.Provision(t.Context(), 0))
	name, err := blob.Save(t.Context(), conn.Blobs, noise(3*stream.MaxPayload))
	check(t, err)
	content, err := conn.Blobs.Open(t.Context(), name)
	check(t, err)
	var got bytes.Buffer
	_, err = io.CopyN(&got, content, 10)
	check(t, err)

	if err := conn.CheckServer(); err == nil || fault.From(err).Class != fault.Refused {
		t.Errorf("another coordinator's server passed for the user's own: %v", err)
	}
	lost := conn.Streams.JetStream.Conn().StatusChanged(nats.RECONNECTING)
	server.Close()
	<-lost
	var reading errgroup.Group
	reading.Go(func() error { _, err := io.Copy(&got, content); return err })
	server, err = bus.Serve(dir, port, zerolog.Nop())
	check(t, errors.Join(err, reading.Wait()))
	if !bytes.Equal(got.Bytes(), noise(3*stream.MaxPayload)) {
		t.Errorf("got %d other bytes", got.Len())
	}
}
