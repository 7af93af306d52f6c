package bus

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"sluice/internal/cluster/blob"
	"sluice/internal/cluster/stream"
	"sluice/internal/fault"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func connect(t *testing.T) *Conn {
	server, err := StartServer(t.TempDir(), zerolog.Nop())
	check(t, err)
	t.Cleanup(server.Close)
	conn, err := server.Connect(blob.Folder(t.TempDir()))
	check(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func TestMessagesOfAnySize(t *testing.T) {
	conn := connect(t)
	messages := make(chan *Message, 1)
	_, err := conn.Subscribe("subject", messages)
	check(t, err)
	for _, size := range []int{0, stream.MaxPayload - 2, stream.MaxPayload - 1, 3 << 20} {
		var got string
		want := strings.Repeat("x", size)
		check(t, conn.Publish(t.Context(), "subject", want))
		check(t, conn.Decode(t.Context(), <-messages, &got))
		if got != want {
			t.Errorf("sent %d bytes, got %d", size, len(got))
		}
	}

	conn.Blobs = blob.Folder(filepath.Join(t.TempDir(), "missing"))
	if err := conn.Publish(t.Context(), "subject", strings.Repeat("x", stream.MaxPayload)); !errors.Is(err, ErrUnsendable) {
		t.Errorf("with nowhere for a blob: got %v", err)
	}
}

func TestARequestWithNobodyToAnswerIsUnreachable(t *testing.T) {
	if err := connect(t).Request(t.Context(), "subject", nil, nil); fault.From(err).Class != fault.Unreachable {
		t.Errorf("got %v", err)
	}
}

func TestABadStoreIsAnError(t *testing.T) {
	if _, err := StartServer(filepath.Join(os.DevNull, "store"), zerolog.Nop()); err == nil || !strings.Contains(err.Error(), "JetStream") {
		t.Errorf("got %v", err)
	}
}

func TestAReplacedWriterCannotAppend(t *testing.T) {
	conn := connect(t)
	old, err := conn.OpenJournal(t.Context())
	check(t, err)
	check(t, old.Append(t.Context(), "first"))
	successor, err := conn.OpenJournal(t.Context())
	check(t, err)
	check(t, successor.Append(t.Context(), "second"))

	if err := old.Append(t.Context(), "late"); err == nil {
		t.Error("the old writer appended")
	}
	check(t, successor.Append(t.Context(), "third"))
	if next := successor.Next(); next != 4 {
		t.Errorf("the next position is %d", next)
	}
}

func TestTheJournalOutgrowsItsMemory(t *testing.T) {
	journal, err := connect(t).OpenJournal(t.Context())
	check(t, err)
	for range 2 * journalMemory / stream.MaxPayload {
		check(t, journal.Append(t.Context(), strings.Repeat("x", stream.MaxPayload-2)))
	}
	held, err := journal.conn.Streams.JetStream.Stream(t.Context(), stream.Journal)
	check(t, err)
	if held := held.CachedInfo().State.Bytes; held > journalMemory {
		t.Errorf("the journal holds %d bytes", held)
	}
}

func TestAMessageOfAnotherProtocolIsRefused(t *testing.T) {
	conn := connect(t)
	for _, size := range []int{0, stream.MaxPayload} {
		message, err := conn.Encode(t.Context(), "subject", strings.Repeat("x", size))
		check(t, err)
		message.Header[protocolHeader][0] += "0"
		if err := conn.Decode(t.Context(), message, new(string)); err == nil || !strings.Contains(err.Error(), "protocol has version 10") {
			t.Errorf("%d bytes: got %v", size, err)
		}
	}
}
