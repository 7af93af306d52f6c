package coordinator

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"sluice/internal/cluster/blob"
	"sluice/internal/cluster/bus"
	"sluice/internal/cluster/history"
	"sluice/internal/fault"
	"sluice/internal/protocol"
)

// A lasting cluster's executor is played by the test.
type lasting struct {
	*testing.T
	conn   *bus.Conn
	leader *Coordinator
	beat   protocol.Heartbeat
}

func startLasting(t *testing.T) *lasting {
	server, err := bus.StartServer(t.TempDir(), zerolog.Nop())
	check(t, err)
	t.Cleanup(server.Close)
	conn, err := server.Connect(nil)
	check(t, err)
	t.Cleanup(conn.Close)
	check(t, conn.Streams.Provision(t.Context(), 0))
	l := &lasting{T: t, conn: conn, beat: protocol.Heartbeat{Executor: "a", Machine: protocol.Machine{Slots: 4}}}
	l.restart()
	t.Cleanup(func() { check(t, l.leader.Close()) })
	return l
}

func (l *lasting) restart() {
	if l.leader != nil {
		check(l.T, l.leader.Close())
	}
	var err error
	l.leader, err = Start(l.Context(), Options{Bus: l.conn, History: history.OnCluster(l.conn), Lasting: true, LostAfter: time.Hour})
	check(l.T, err)
}

func (l *lasting) ask(subject string, request any) (answer protocol.Answer) {
	l.Helper()
	check(l.T, l.conn.Request(l.Context(), subject, request, &answer))
	if answer.Error != nil {
		l.Fatal(answer.Error)
	}
	return answer
}

// work gives each new attempt the outcome that run chooses, until a job's status satisfies done.
func (l *lasting) work(jobID string, run func(protocol.Assignment) *protocol.AttemptOutcome, done func(protocol.FullStatus) bool) {
	deadline := time.Now().Add(time.Minute)
	for !done(l.ask(protocol.StatusSubject, protocol.JobRequest{ID: jobID}).Status) {
		if time.Now().After(deadline) {
			l.Fatalf("the job is stuck: %+v", l.ask(protocol.JobSubject, protocol.JobRequest{ID: jobID}))
		}
		var reply protocol.HeartbeatReply
		l.beat.Sequence++
		check(l.T, l.conn.Request(l.Context(), protocol.HeartbeatSubject, l.beat, &reply))
		l.beat.Attempts = slices.DeleteFunc(l.beat.Attempts, func(report protocol.AttemptReport) bool { return report.Outcome != nil })
		for _, assignment := range reply.Start {
			l.beat.Attempts = append(l.beat.Attempts, protocol.AttemptReport{AttemptID: assignment.AttemptID, Outcome: run(assignment)})
		}
	}
}

func ended(status protocol.FullStatus) bool { return status.State.Ended() }

func TestAListingLargerThanAMessageSurvivesARestart(t *testing.T) {
	const maps = 100_000
	l := startLasting(t)
	submission := newSubmission(t, l.conn, t.TempDir())
	l.ask(protocol.SubmitSubject, submission)
	l.work(submission.ID, func(a protocol.Assignment) *protocol.AttemptOutcome {
		if a.Kind == protocol.List {
			return &protocol.AttemptOutcome{Listing: protocol.ListingResult{Sizes: slices.Repeat([]int64{1 << 40}, maps)}}
		}
		return &protocol.AttemptOutcome{}
	}, func(status protocol.FullStatus) bool { return status.Steps[0].Map.Done > 0 })
	want := l.ask(protocol.StatusSubject, protocol.JobRequest{ID: submission.ID}).Status.Steps[0].Map.Done

	l.restart()
	if got := l.ask(protocol.StatusSubject, protocol.JobRequest{ID: submission.ID}).Status.Steps[0].Map; got.Total != maps || got.Done != want {
		t.Errorf("the maps are %+v, and %d were done", got, want)
	}
}

func TestTheJournalLevelsOffWhileOneJobStaysLive(t *testing.T) {
	const jobs = 60
	l := startLasting(t)
	long := newSubmission(t, l.conn, t.TempDir())
	l.ask(protocol.SubmitSubject, long)
	l.work(long.ID, func(protocol.Assignment) *protocol.AttemptOutcome { return nil }, func(status protocol.FullStatus) bool { return status.State == protocol.Running })

	var short []protocol.Submission
	for range jobs {
		submission := newSubmission(t, l.conn, t.TempDir())
		short = append(short, submission)
		l.ask(protocol.SubmitSubject, submission)
		l.work(submission.ID, func(a protocol.Assignment) *protocol.AttemptOutcome {
			if a.Number == 1 { // An ended job's status does not keep this.
				return &protocol.AttemptOutcome{Error: &fault.Error{Class: fault.Unreachable, Stderr: strings.Repeat("x", leastTrim/8)}}
			}
			return &protocol.AttemptOutcome{}
		}, ended)
	}
	l.restart()
	// These would be eight times as much with no trimming.
	l.await(func() {
		if read := l.leader.journal.snapshotBytes + l.leader.journal.laterBytes; read > 2*leastTrim || l.leader.journal.stream.Whole() {
			t.Errorf("the restart read %d bytes", read)
		}
	})

	if live := l.ask(protocol.JobsSubject, nil).Jobs; len(live) != 1 || live[0].Status.ID != long.ID {
		t.Errorf("the live jobs are %+v", live)
	}
	for _, submission := range short {
		attempts, err := history.OnCluster(l.conn).Attempts(t.Context(), submission.ID)
		if again := l.ask(protocol.SubmitSubject, submission).Status; err != nil || len(attempts) != 2 || again.State != protocol.Succeeded {
			t.Fatalf("a job has the attempts %+v (%v), and submitted again is %s", attempts, err, again.State)
		}
	}
}

func (l *lasting) await(then func()) {
	check(l.T, l.leader.await(l.Context(), func(time.Time) func() { return then }))
}

func TestAJobWhosePlanIsGoneFailsAlone(t *testing.T) {
	l := startLasting(t)
	lost, kept := newSubmission(t, l.conn, t.TempDir()), newSubmission(t, l.conn, t.TempDir())
	l.ask(protocol.SubmitSubject, lost)
	l.ask(protocol.SubmitSubject, kept)
	check(t, l.conn.Blobs.(blob.ObjectStore).Sweep(t.Context(), time.Now(), map[string]bool{kept.Plan: true}))
	l.restart()
	l.work(kept.ID, func(protocol.Assignment) *protocol.AttemptOutcome { return &protocol.AttemptOutcome{} }, ended)
	for id, want := range map[string]protocol.State{lost.ID: protocol.Failed, kept.ID: protocol.Succeeded} {
		if job, err := history.OnCluster(l.conn).Job(t.Context(), id); err != nil || job.Status.State != want {
			t.Errorf("got %+v, %v; want %s", job.Status, err, want)
		}
	}
}

func TestAJournalOfAnotherVersionIsRefused(t *testing.T) {
	l := startLasting(t)
	check(t, l.leader.Close())
	journal, err := l.conn.OpenJournal(t.Context())
	check(t, err)
	check(t, journal.Append(t.Context(), entry{Version: journalVersion + 1}))
	if _, err := Start(t.Context(), Options{Bus: l.conn, Lasting: true}); err == nil || fault.From(err).Class != fault.Refused {
		t.Errorf("got %v", err)
	}
}
