package coordinator

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/rs/zerolog"

	"sluice/coordinator/journal"
	"sluice/coordinator/scheduler"
	"sluice/internal/cluster/blob"
	"sluice/internal/cluster/bus"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T) (*Coordinator, *bus.Conn) {
	server, err := bus.StartServer(t.TempDir(), zerolog.Nop())
	check(t, err)
	t.Cleanup(server.Close)
	conn, err := server.Connect(nil)
	check(t, err)
	t.Cleanup(conn.Close)
	check(t, conn.Streams.Provision(t.Context(), 0))
	c, err := Start(t.Context(), Options{Bus: conn, Journal: journal.New(conn), History: NoHistory{}})
	check(t, err)
	return c, conn
}

func subscribe(t *testing.T, conn *bus.Conn, subject string) chan *bus.Message {
	messages := make(chan *bus.Message, 1024)
	_, err := conn.Subscribe(subject, messages)
	check(t, err)
	return messages
}

func newSubmission(t *testing.T, conn *bus.Conn, dir string) protocol.Submission {
	job := &plan.Job{Version: plan.Version, Stages: make([]plan.Stage, 1), Output: plan.Output{Location: filepath.Join(dir, "out")}}
	name, err := blob.SavePlan(t.Context(), conn.Blobs, job)
	check(t, err)
	return protocol.Submission{ID: uuid.NewString(), Plan: name}
}

// The test plays the executor of a job with no input.
func TestAJobIsJournaledOnceAndInOrder(t *testing.T) {
	c, conn := start(t)
	submission := newSubmission(t, conn, t.TempDir())
	written := subscribe(t, conn, "sluice.journal")
	for range 2 {
		check(t, conn.Request(t.Context(), protocol.SubmitSubject, submission, &protocol.Answer{}))
	}
	beat := protocol.Heartbeat{Executor: "a"}
	for answer := (protocol.Answer{}); !answer.Status.State.Ended(); {
		var reply protocol.HeartbeatReply
		beat.Sequence++
		check(t, conn.Request(t.Context(), protocol.HeartbeatSubject, beat, &reply))
		for _, assignment := range reply.Start {
			beat.Attempts = append(beat.Attempts, protocol.AttemptReport{AttemptID: assignment.AttemptID, Outcome: &protocol.AttemptOutcome{}})
		}
		check(t, conn.Request(t.Context(), protocol.StatusSubject, protocol.JobRequest{ID: submission.ID}, &answer))
	}
	check(t, c.Close())

	var got []scheduler.RecordKind
	for len(written) > 0 {
		var e struct{ Records []scheduler.JournalRecord }
		check(t, conn.Decode(t.Context(), <-written, &e))
		for _, record := range e.Records {
			if record.Job != "" {
				got = append(got, record.Kind)
			}
		}
	}
	if want := []scheduler.RecordKind{scheduler.JobSubmitted, scheduler.JobStaged, scheduler.AttemptWon, scheduler.JobCommitting, scheduler.JobEnded}; !slices.Equal(got, want) {
		t.Errorf("the journal holds %q, want %q", got, want)
	}
}

func TestAReplacedCoordinatorStopsWithoutActing(t *testing.T) {
	c, conn := start(t)
	_, _, err := journal.New(conn).Recover(t.Context())
	check(t, err)
	dir := t.TempDir()
	check(t, conn.Publish(t.Context(), protocol.SubmitSubject, newSubmission(t, conn, dir)))
	c.workers.Wait()

	if made, _ := os.ReadDir(dir); len(made) > 0 {
		t.Errorf("it made %v", made)
	}
	if err := c.Close(); err == nil || !strings.Contains(err.Error(), "journal") {
		t.Errorf("Close gave %v", err)
	}
}

func TestAJobIDMustBeAUUID(t *testing.T) {
	c, conn := start(t)
	submission := newSubmission(t, conn, t.TempDir())
	for _, submission.ID = range []string{"", "../up", "urn:uuid:" + uuid.NewString()} {
		var answer protocol.Answer
		check(t, conn.Request(t.Context(), protocol.SubmitSubject, submission, &answer))
		if answer.Error == nil || !strings.Contains(answer.Error.Message, "not a UUID") {
			t.Errorf("%q: got %+v", submission.ID, answer)
		}
	}
	check(t, c.Close())
}
