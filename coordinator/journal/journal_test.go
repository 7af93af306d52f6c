package journal

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"sluice/coordinator/scheduler"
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

// takeOver recovers the journal, and returns the job IDs of its records.
func takeOver(t *testing.T, conn *bus.Conn) (j *Durable, jobs []string) {
	j = New(conn)
	_, records, err := j.Recover(t.Context())
	check(t, err)
	for _, record := range records {
		jobs = append(jobs, record.Job)
	}
	return j, jobs
}

func about(job string) []scheduler.JournalRecord { return []scheduler.JournalRecord{{Job: job}} }

func TestAWriteWhoseAcknowledgementWasLostCountsOnce(t *testing.T) {
	conn := provisioned(t)
	j, _ := takeOver(t, conn)
	check(t, j.Append(t.Context(), about("once")))
	j.last--
	check(t, j.Append(t.Context(), about("once")))
	if _, jobs := takeOver(t, conn); !slices.Equal(jobs, []string{"once"}) {
		t.Errorf("the journal holds %q", jobs)
	}
}

func TestAReplacedWriterStaysFencedAfterItsSuccessorCompacts(t *testing.T) {
	conn, ctx := provisioned(t), t.Context()
	old, _ := takeOver(t, conn)
	successor, _ := takeOver(t, conn)
	if err := old.Append(ctx, about("late")); !errors.Is(err, ErrReplaced) || successor.epoch <= old.epoch {
		t.Errorf("the writer of epoch %d got %v after epoch %d began", old.epoch, err, successor.epoch)
	}
	large := strings.Repeat("x", 3*stream.MaxPayload)
	check(t, successor.Append(ctx, about(large+"old")))
	check(t, successor.Compact(ctx, []scheduler.JournalRecord{{Kind: scheduler.Snapshotted, Job: large}}))
	want := []string{large}
	for i := range 2 * readAhead {
		want = append(want, strings.Repeat("y", i))
		check(t, successor.Append(ctx, about(want[i+1])))
	}
	if err := old.Append(ctx, about("late")); !errors.Is(err, ErrReplaced) {
		t.Errorf("after the compaction, the old writer got %v", err)
	}
	reader, got := takeOver(t, conn)
	if !slices.Equal(got, want) || len(reader.Blobs()) != 1 || !slices.Equal(reader.Blobs(), successor.Blobs()) {
		t.Errorf("read %d records of %d, with the blobs %q and %q", len(got), len(want), reader.Blobs(), successor.Blobs())
	}
}

func TestAJournalOfAnotherVersionIsRefused(t *testing.T) {
	conn := provisioned(t)
	j, _ := takeOver(t, conn)
	check(t, j.write(t.Context(), []byte(`{"version":2}`)))
	if _, _, err := New(conn).Recover(t.Context()); err == nil || fault.From(err).Class != fault.Refused {
		t.Errorf("got %v", err)
	}
}

func TestAStoredEntryLosesNothing(t *testing.T) {
	stored, err := os.ReadFile("testdata/entry-1.json")
	check(t, err)
	var e entry
	check(t, json.Unmarshal(stored, &e))
	got, err := json.Marshal(e)
	check(t, err)
	var want bytes.Buffer
	check(t, json.Compact(&want, stored))
	if string(got) != want.String() {
		t.Errorf("got\n%s\nwant\n%s", got, &want)
	}
}

func TestALeasePassesOnWhenReleasedOrNotRenewed(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	conn, ctx := provisioned(t), t.Context()
	open := func(term time.Duration) *Lease {
		lease, err := OpenLease(ctx, conn.Streams, term, 0)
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
