package bus

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"sluice/internal/cluster/stream"

	"github.com/rs/zerolog"
)

// provisioned connects to a server that has a cluster's streams.
func provisioned(t *testing.T) *Conn {
	server, err := StartServer(t.TempDir(), zerolog.Nop())
	check(t, err)
	t.Cleanup(server.Close)
	conn, err := server.Connect(nil)
	check(t, err)
	t.Cleanup(conn.Close)
	check(t, conn.Streams.Provision(t.Context(), 0))
	return conn
}

func TestAWriteWhoseAnswerWasLostCountsOnce(t *testing.T) {
	conn := provisioned(t)
	journal, err := conn.OpenJournal(t.Context())
	check(t, err)
	check(t, journal.Append(t.Context(), "once"))
	journal.last--
	check(t, journal.Append(t.Context(), "once"))
	if state, err := conn.Streams.Info(t.Context(), stream.Journal); err != nil || state.Msgs != 1 || journal.Next() != 2 {
		t.Errorf("the journal has %d entries, and the next is %d (%v)", state.Msgs, journal.Next(), err)
	}
}

func TestAWriterStaysFencedAfterItsSuccessorTrims(t *testing.T) {
	conn, ctx := provisioned(t), t.Context()
	old, err := conn.OpenJournal(ctx)
	check(t, err)
	successor, err := conn.OpenJournal(ctx)
	check(t, err)
	large := strings.Repeat("x", 3*stream.MaxPayload)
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
