package executor

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/rs/zerolog"

	"sluice/executor/machine"
	"sluice/internal/cluster/blob"
	"sluice/internal/cluster/bus"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// A scriptedCoordinator lets a test answer the heartbeats of a real executor, over in-process NATS.
type scriptedCoordinator struct {
	*testing.T
	executor *Executor
	// url serves the executor's Handler, and closeExecutor may be called twice.
	url           string
	closeExecutor func()

	conn       *bus.Conn
	heartbeats chan *bus.Message
	// base holds what the assignments of the current job have in common.
	base     protocol.Assignment
	attempts int
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startExecutor starts an executor with one slot, after any changes to its options.
func startExecutor(t *testing.T, changes ...func(*Options)) *scriptedCoordinator {
	t.Parallel()
	server, err := bus.StartServer(t.TempDir(), zerolog.Nop())
	must(t, err)
	t.Cleanup(server.Close)
	c := &scriptedCoordinator{T: t, heartbeats: make(chan *bus.Message, 1024)}
	c.conn, err = server.Connect(blob.Folder(t.TempDir()))
	must(t, err)
	t.Cleanup(c.conn.Close)
	unsubscribe, err := c.conn.Subscribe(protocol.HeartbeatSubject, c.heartbeats)
	must(t, err)

	options := Options{Bus: c.conn, Name: "one", Dirs: []string{t.TempDir()}, LogDir: t.TempDir(), Resources: machine.Resources{Slots: 1, Memory: 16 << 20}}
	for _, change := range changes {
		change(&options)
	}
	c.executor, err = Start(options)
	must(t, err)
	web := httptest.NewServer(c.executor.Handler())
	c.url = web.URL
	c.closeExecutor = sync.OnceFunc(func() {
		if err := c.executor.Close(); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(func() {
		unsubscribe() // The last heartbeat then fails at once, instead of timing out.
		web.Close()
		c.closeExecutor()
	})
	return c
}

// submit stores the plan and layout of a job with one map and one reduce, whose input is "b\na\n".
func (c *scriptedCoordinator) submit(mapper string) {
	dir := c.TempDir()
	file := plan.File{Location: filepath.Join(dir, "in"), Size: 4}
	must(c.T, os.WriteFile(file.Location, []byte("b\na\n"), 0o600))
	job := &plan.Job{Version: plan.Version, Attempts: 1, Unobserved: true, Stages: []plan.Stage{{
		Name:    "only",
		Sources: []plan.Source{{Mapper: &plan.Command{Script: mapper}}},
		Shuffle: &plan.Shuffle{Key: plan.Key{Separator: "\t", Fields: 1}},
	}}}
	layout := &plan.Layout{Reducers: 1, Splits: []plan.Split{{Pieces: []plan.Piece{{File: file, End: file.Size}}}}}
	c.base = protocol.Assignment{Maps: 1, Reducers: 1, Staging: c.TempDir()}
	c.base.StageID = protocol.StageID{Job: uuid.NewString(), Round: 1}
	var err error
	c.base.Plan, err = blob.SavePlan(c.Context(), c.conn.Blobs, job)
	must(c.T, err)
	c.base.Layout, err = blob.SaveLayout(c.Context(), c.conn.Blobs, layout)
	must(c.T, err)
}

// assign makes a new attempt of the current job's map or reduce.
func (c *scriptedCoordinator) assign(kind protocol.TaskKind) protocol.Assignment {
	c.attempts++
	a := c.base
	a.Kind, a.Number, a.ID = kind, c.attempts, fmt.Sprint("attempt-", c.attempts)
	return a
}

// exchange asks for a heartbeat, answers it with what reply returns, and returns the heartbeat.
func (c *scriptedCoordinator) exchange(reply func(protocol.Heartbeat) protocol.HeartbeatReply) (beat protocol.Heartbeat) {
	c.Helper()
	// Nudging at intervals keeps a test that polls from spinning.
	nudge := time.NewTicker(5 * time.Millisecond)
	defer nudge.Stop()
	for timeout := time.After(30 * time.Second); ; {
		select {
		case <-nudge.C:
			must(c.T, c.conn.Publish(c.Context(), protocol.NudgeSubject("one"), nil))
		case message := <-c.heartbeats:
			must(c.T, c.conn.Decode(c.Context(), message, &beat))
			must(c.T, c.conn.Publish(c.Context(), message.Reply, reply(beat)))
			return beat
		case <-timeout:
			c.Fatal("no heartbeat came")
		}
	}
}

// answer replies to one heartbeat. Like a real coordinator, it keeps the attempts in progress.
func (c *scriptedCoordinator) answer(reply protocol.HeartbeatReply) protocol.Heartbeat {
	c.Helper()
	return c.exchange(func(beat protocol.Heartbeat) protocol.HeartbeatReply {
		for _, report := range beat.Attempts {
			reply.Keep = append(reply.Keep, report.ID)
		}
		return reply
	})
}

// until repeats step, which makes one exchange, until it returns true.
func (c *scriptedCoordinator) until(what string, step func() bool) {
	c.Helper()
	for deadline := time.Now().Add(30 * time.Second); !step(); {
		if time.Now().After(deadline) {
			c.Fatal("timed out waiting until", what)
		}
	}
}

// run starts an attempt unless it has started, and waits for a report of it that satisfies done.
// Every reply also has the given fields.
func (c *scriptedCoordinator) run(a protocol.Assignment, fields protocol.HeartbeatReply, done func(protocol.AttemptReport) bool) (report protocol.AttemptReport) {
	c.Helper()
	c.until(a.ID+" reaches the wanted state", func() (found bool) {
		c.exchange(func(beat protocol.Heartbeat) protocol.HeartbeatReply {
			reply := fields
			for _, other := range beat.Attempts {
				reply.Keep = append(reply.Keep, other.ID)
			}
			if report, found = reportOf(beat, a); !found {
				reply.Start = []protocol.Assignment{a}
			}
			return reply
		})
		if ended(report) && !done(report) {
			c.Fatalf("%s ended early: %+v", a.ID, report.Outcome)
		}
		return found && done(report)
	})
	return report
}

func reportOf(beat protocol.Heartbeat, a protocol.Assignment) (protocol.AttemptReport, bool) {
	i := slices.IndexFunc(beat.Attempts, func(report protocol.AttemptReport) bool { return report.ID == a.ID })
	if i < 0 {
		return protocol.AttemptReport{}, false
	}
	return beat.Attempts[i], true
}

func ended(report protocol.AttemptReport) bool { return report.Outcome != nil }

func inPhase(phase protocol.AttemptPhase) func(protocol.AttemptReport) bool {
	return func(report protocol.AttemptReport) bool { return report.Progress.Phase == phase }
}

// workFiles lists the attempts' folders and the map output.
func (c *scriptedCoordinator) workFiles() []string {
	names, err := filepath.Glob(filepath.Join(c.executor.options.Dirs[0], "work", "*"))
	must(c.T, err)
	return names
}
