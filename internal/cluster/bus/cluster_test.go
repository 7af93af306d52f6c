package bus

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"sluice/internal/fault"
)

// provisioned connects to a server that has a cluster's streams.
func provisioned(t *testing.T) *Conn {
	server, err := StartServer(t.TempDir(), zerolog.Nop())
	check(t, err)
	t.Cleanup(server.Close)
	conn, err := server.Connect(nil)
	check(t, err)
	t.Cleanup(conn.Close)
	check(t, conn.Provision(t.Context(), 0))
	return conn
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return data
}

func readBlob(ctx context.Context, conn *Conn, name string) ([]byte, error) {
	blob, err := conn.Blobs.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(blob)
}

func TestBlobsAreObjectsThatNATSOwnClientReads(t *testing.T) {
	conn := provisioned(t)
	bucket, err := conn.jetStream.ObjectStore(t.Context(), objectsBucket)
	check(t, err)
	for _, size := range []int{0, 1, maxInline, 3*maxInline + 5} {
		var puts errgroup.Group
		for range 3 {
			puts.Go(func() error { _, err := save(t.Context(), conn.Blobs, noise(size)); return err })
		}
		name, err := save(t.Context(), conn.Blobs, noise(size))
		check(t, errors.Join(err, puts.Wait()))
		check(t, conn.Sweep(t.Context(), time.Now(), map[string]bool{name: true}))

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
	if err := conn.Blobs.Put(ctx, "unfinished", writerTo(func(w io.Writer) error { _, _ = w.Write(noise(2 * maxInline)); return broken })); !errors.Is(err, broken) {
		t.Fatalf("got %v", err)
	}
	before := time.Now()
	put("put again")
	put("young")
	check(t, conn.Sweep(ctx, before, map[string]bool{"needed": true}))

	for name, kept := range map[string]bool{"needed": true, "put again": true, "young": true, "old": false, "unfinished": false} {
		if got, err := readBlob(ctx, conn, name); kept != (string(got) == name) || kept == errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
	check(t, conn.Sweep(ctx, time.Now(), nil))
	if state, err := conn.info(ctx, objectsStream); err != nil || state.Msgs > 0 {
		t.Errorf("%d messages are left (%v)", state.Msgs, err)
	}
}

func TestABlobIsReadAcrossARestartOfNATS(t *testing.T) {
	dir, port := t.TempDir(), Port{Address: "127.0.0.1:0", Token: "secret"}
	server, err := Serve(dir, port, zerolog.Nop())
	check(t, err)
	defer func() { server.Close() }()
	port.Address = server.Address()
	conn, err := Dial(Endpoint{URL: port.Address, Token: port.Token})
	check(t, err)
	defer conn.Close()
	check(t, conn.Provision(t.Context(), 0))
	name, err := save(t.Context(), conn.Blobs, noise(3*maxInline))
	check(t, err)
	blob, err := conn.Blobs.Open(t.Context(), name)
	check(t, err)
	var got bytes.Buffer
	_, err = io.CopyN(&got, blob, 10)
	check(t, err)

	if err := conn.CheckServer(); err == nil || fault.From(err).Class != fault.Refused {
		t.Errorf("another coordinator's server passed for the user's own: %v", err)
	}
	lost := conn.nats.StatusChanged(nats.RECONNECTING)
	server.Close()
	<-lost
	var reading errgroup.Group
	reading.Go(func() error { _, err := io.Copy(&got, blob); return err })
	server, err = Serve(dir, port, zerolog.Nop())
	check(t, errors.Join(err, reading.Wait()))
	if !bytes.Equal(got.Bytes(), noise(3*maxInline)) {
		t.Errorf("got %d other bytes", got.Len())
	}
}

func TestAShelfKeepsFilesOfAnyNameAndSizeUntilItMustShrink(t *testing.T) {
	shelf, ctx := provisioned(t).Shelf(LogShelf), t.Context()
	sizes := map[string]int{"a.b": 0, "* >": maxInline, "é": 2*maxInline + 1}
	for _, group := range []string{"old", "gone", "new.*"} {
		for name, size := range sizes {
			check(t, shelf.Put(ctx, group, name, noise(size)))
		}
	}
	check(t, shelf.Remove(ctx, "gone"))
	groups, err := shelf.Groups(ctx, "é")
	if slices.Sort(groups); err != nil || !slices.Equal(groups, []string{"new.*", "old"}) {
		t.Errorf("the groups are %q (%v)", groups, err)
	}
	check(t, shelf.Shrink(ctx, 3*maxInline+4096))
	names, err := shelf.Names(ctx, "new.*")
	if err != nil || len(names) != len(sizes) {
		t.Fatalf("the names are %q (%v)", names, err)
	}
	for _, name := range names {
		if got, err := shelf.Get(ctx, "new.*", name); err != nil || !bytes.Equal(got, noise(sizes[name])) {
			t.Errorf("%s: got %d bytes, %v", name, len(got), err)
		}
	}
	if _, err := shelf.Get(ctx, "old", "é"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("an old file gave %v", err)
	}
}

func TestAWriteWhoseAnswerWasLostCountsOnce(t *testing.T) {
	conn := provisioned(t)
	journal, err := conn.OpenJournal(t.Context())
	check(t, err)
	check(t, journal.Append(t.Context(), "once"))
	journal.last--
	check(t, journal.Append(t.Context(), "once"))
	if state, err := conn.info(t.Context(), journalStream); err != nil || state.Msgs != 1 || journal.Next() != 2 {
		t.Errorf("the journal has %d entries, and the next is %d (%v)", state.Msgs, journal.Next(), err)
	}
}

func TestAWriterStaysFencedAfterItsSuccessorTrims(t *testing.T) {
	conn, ctx := provisioned(t), t.Context()
	old, err := conn.OpenJournal(ctx)
	check(t, err)
	successor, err := conn.OpenJournal(ctx)
	check(t, err)
	large := strings.Repeat("x", 3*maxInline)
	check(t, errors.Join(successor.Append(ctx, large+"old"), successor.Append(ctx, large), successor.Trim(ctx)))
	want := []string{large}
	for i := range 2 * readAhead {
		want = append(want, strings.Repeat("y", i))
		check(t, successor.Append(ctx, want[i+1]))
	}
	if err := old.Append(ctx, "late"); !errors.Is(err, ErrReplaced) {
		t.Errorf("the old writer got %v", err)
	}

	reader, err := conn.OpenJournal(ctx)
	check(t, err)
	var got []string
	for message, err := range reader.Backward(ctx) {
		check(t, err)
		got = slices.Insert(got, 0, "")
		check(t, conn.Decode(ctx, message, &got[0]))
	}
	if !slices.Equal(got, want) || len(reader.Blobs()) != 1 || !slices.Equal(reader.Blobs(), successor.Blobs()) {
		t.Errorf("read %d entries of %d, with the blobs %q and %q", len(got), len(want), reader.Blobs(), successor.Blobs())
	}
}

func TestALeasePassesOnWhenReleasedOrNotRenewed(t *testing.T) {
	conn, ctx := provisioned(t), t.Context()
	open := func(term time.Duration) *Lease {
		lease, err := conn.OpenLease(ctx, term, 0)
		check(t, err)
		return lease
	}
	first, second := open(time.Hour), open(time.Hour)
	check(t, first.Acquire(ctx, func() { t.Error("the first had to wait") }))
	check(t, second.Acquire(ctx, first.Release))
	if first.Held() || !second.Held() {
		t.Errorf("the first holds it: %v; the second: %v", first.Held(), second.Held())
	}
	check(t, open(time.Second).Acquire(ctx, func() {}))
	if second.renew(ctx) == nil {
		t.Error("a lease that has passed on was renewed")
	}
}
