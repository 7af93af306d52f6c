package bus

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"sluice/internal/fault"
	"sluice/internal/plan"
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
	conn, err := server.Connect(Folder(t.TempDir()))
	check(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func TestMessagesOfAnySize(t *testing.T) {
	conn := connect(t)
	messages := make(chan *Message, 1)
	_, err := conn.Subscribe("subject", messages)
	check(t, err)
	for _, size := range []int{0, maxInline - 2, maxInline - 1, 3 << 20} {
		var got string
		want := strings.Repeat("x", size)
		check(t, conn.Publish(t.Context(), "subject", want))
		check(t, conn.Decode(t.Context(), <-messages, &got))
		if got != want {
			t.Errorf("sent %d bytes, got %d", size, len(got))
		}
	}

	conn.Blobs = Folder(filepath.Join(t.TempDir(), "missing"))
	if err := conn.Publish(t.Context(), "subject", strings.Repeat("x", maxInline)); !errors.Is(err, ErrUnsendable) {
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
	for range 2 * journalMemory / maxInline {
		check(t, journal.Append(t.Context(), strings.Repeat("x", maxInline-2)))
	}
	stream, err := journal.conn.jetStream.Stream(t.Context(), journalStream)
	check(t, err)
	if held := stream.CachedInfo().State.Bytes; held > journalMemory {
		t.Errorf("the journal holds %d bytes", held)
	}
}

type writerTo func(io.Writer) error

func (f writerTo) WriteTo(w io.Writer) (int64, error) { return 0, f(w) }

func TestAPutThatIsCutShortLeavesNothing(t *testing.T) {
	folder := Folder(t.TempDir())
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
	if err := Folder(filepath.Join(parent, "blobs")).Put(t.Context(), "../name", strings.NewReader("x")); err == nil {
		t.Error("put a blob outside the folder")
	}
}

func TestAPlanIsStoredExactlyOrRefused(t *testing.T) {
	blobs := Folder(t.TempDir())
	for text, valid := range map[string]bool{`\ufffd`: true, "\ufffd<é>": true, "\xe9": false, "\\\xe9": false} {
		name, err := SavePlan(t.Context(), blobs, &plan.Job{Version: plan.Version, Name: text})
		if valid != (err == nil) {
			t.Fatalf("%q: got %v", text, err)
		}
		if job, err := LoadPlan(t.Context(), blobs, name); valid && (err != nil || job.Name != text) {
			t.Errorf("%q: got %+v, %v", text, job, err)
		}
	}
}

func sampleLayout() *plan.Layout {
	piece := plan.Piece{File: plan.File{Location: "/logs/caf\xe9", Size: 9, Pin: "pin"}, Start: 2, End: 9}
	return &plan.Layout{Splits: []plan.Split{{Source: 1, Pieces: []plan.Piece{piece}}}, Reducers: 2, Files: 1, Bytes: 9}
}

func TestStoredLayouts(t *testing.T) {
	fresh := Folder(t.TempDir())
	name, err := SaveLayout(t.Context(), fresh, sampleLayout())
	check(t, err)
	for blobs, name := range map[Folder]string{fresh: name, "testdata": "layout-1.gob"} {
		if got, err := LoadLayout(t.Context(), blobs, name); err != nil || !reflect.DeepEqual(got, sampleLayout()) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestStoredPlan(t *testing.T) {
	job, err := LoadPlan(t.Context(), Folder("testdata"), "plan-1.json")
	check(t, err)
	want := &plan.Job{Version: 1, Name: "count", Attempts: 4, Output: plan.Output{Location: "/data/out"}, Stages: []plan.Stage{{
		Name:    "main",
		Sources: []plan.Source{{Inputs: []plan.Input{{Pattern: "in", Base: "/data"}}, Mapper: &plan.Command{Script: "cat"}}},
		Shuffle: &plan.Shuffle{Reducers: 2, Key: plan.Key{Separator: "\t", Fields: 1}},
	}}}
	if !reflect.DeepEqual(job, want) {
		t.Errorf("got %+v", job)
	}
}

func TestBlobsOfALaterVersionAreRefused(t *testing.T) {
	ctx, blobs := t.Context(), Folder(t.TempDir())
	var layout bytes.Buffer
	check(t, gob.NewEncoder(&layout).Encode(struct{ Version int }{2}))
	check(t, blobs.Put(ctx, "gob", &layout))
	check(t, blobs.Put(ctx, "json", strings.NewReader(`{"version": 2, "stages": 1, "files": 1}`)))
	_, planErr := LoadPlan(ctx, blobs, "json")
	_, filesErr := LoadFiles(ctx, blobs, "json")
	_, layoutErr := LoadLayout(ctx, blobs, "gob")
	for _, err := range []error{planErr, filesErr, layoutErr} {
		if err == nil || !strings.Contains(err.Error(), "has version 2") {
			t.Errorf("got %v", err)
		}
	}
}

func TestAMessageOfAnotherProtocolIsRefused(t *testing.T) {
	conn := connect(t)
	for _, size := range []int{0, maxInline} {
		message, err := conn.encode(t.Context(), "subject", strings.Repeat("x", size))
		check(t, err)
		message.Header[protocolHeader][0] += "0"
		if err := conn.Decode(t.Context(), message, new(string)); err == nil || !strings.Contains(err.Error(), "protocol has version 10") {
			t.Errorf("%d bytes: got %v", size, err)
		}
	}
}
