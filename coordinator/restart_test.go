package coordinator

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"sluice/coordinator/journal"
	"sluice/internal/cluster/blob"
	"sluice/internal/cluster/bus"
	"sluice/internal/cluster/history"
	"sluice/internal/cluster/stream"
	"sluice/internal/fault"
	"sluice/internal/protocol"
)

// A durable is a coordinator that can be restarted. The test plays its executor.
type durable struct {
	*testing.T
	conn   *bus.Conn
	leader *Coordinator
	beat   protocol.Heartbeat
}

func startDurable(t *testing.T) *durable {
	server, err := bus.StartServer(t.TempDir(), zerolog.Nop())
	check(t, err)
	t.Cleanup(server.Close)
	conn, err := server.Connect(nil)
	check(t, err)
	t.Cleanup(conn.Close)
	check(t, conn.Streams.Provision(t.Context(), 0))
	l := &durable{T: t, conn: conn, beat: protocol.Heartbeat{Executor: "a", Machine: protocol.Machine{Slots: 4}}}
	l.restart()
	t.Cleanup(func() { check(t, l.leader.Close()) })
	return l
}

func (l *durable) restart() {
	if l.leader != nil {
		check(l.T, l.leader.Close())
	}
	var err error
	stored := journal.New(l.conn)
	l.leader, err = Start(l.Context(), Options{Bus: l.conn, Journal: stored, History: ClusterHistory{Store: history.OnCluster(l.conn), Journal: stored}, LostAfter: time.Hour})
	check(l.T, err)
}

func (l *durable) ask(subject string, request any) (answer protocol.Answer) {
	l.Helper()
	check(l.T, l.conn.Request(l.Context(), subject, request, &answer))
	if answer.Error != nil {
		l.Fatal(answer.Error)
	}
	return answer
}

// work gives each new attempt the outcome that run chooses, until a job's status satisfies done.
func (l *durable) work(jobID string, run func(protocol.Assignment) *protocol.AttemptOutcome, done func(protocol.FullStatus) bool) {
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
	l := startDurable(t)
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
	if testing.Short() {
		t.Skip("slow")
	}
	const jobs = 60
	l := startDurable(t)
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
				return &protocol.AttemptOutcome{Error: &fault.Error{Class: fault.Unreachable, Stderr: strings.Repeat("x", journal.MinCompactBytes/8)}}
			}
			return &protocol.AttemptOutcome{}
		}, ended)
	}
	l.restart()
	// Without compaction, the journal would be about four times this limit.
	if state, err := l.conn.Streams.Info(t.Context(), stream.Journal); err != nil || state.Bytes > 2*journal.MinCompactBytes || state.FirstSeq == 1 {
		t.Errorf("the journal is %+v (%v)", state, err)
	}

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

func TestAJobWhosePlanIsGoneFailsAlone(t *testing.T) {
	l := startDurable(t)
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
