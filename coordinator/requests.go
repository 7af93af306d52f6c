package coordinator

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/google/uuid"
	"github.com/rs/zerolog"

	"sluice/coordinator/notify"
	"sluice/internal/cluster/bus"
	"sluice/internal/fault"
	"sluice/internal/protocol"
)

// sendTimeout bounds the time to send a message so large that it needs a blob.
const sendTimeout = 10 * time.Second

// A handler applies a request on the event goroutine. The function that it returns gives the answer, once the request's
// records are in the journal.
type handler func(now time.Time) (answer func() any)

func just(answer any) func() any { return func() any { return answer } }

// serve answers one request. It runs on a goroutine of its own, because decoding may have to load a blob.
func (c *Coordinator) serve(ctx context.Context, request *bus.Message) {
	handle, err := c.read(ctx, request)
	switch {
	case ctx.Err() != nil: // The client asks again.
	case err != nil && request.Subject == protocol.HeartbeatSubject:
		c.send(ctx, request.Reply, protocol.HeartbeatReply{Refusal: err.Error()})
	case err != nil:
		c.send(ctx, request.Reply, protocol.Answer{Error: fault.From(err)})
	default:
		c.post(ctx, func(now time.Time) func() {
			answer := handle(now)
			return func() { c.send(ctx, request.Reply, answer()) }
		})
	}
}

func (c *Coordinator) read(ctx context.Context, request *bus.Message) (handler, error) {
	switch request.Subject {
	case protocol.HeartbeatSubject:
		var beat protocol.Heartbeat
		err := c.Bus.Decode(ctx, request, &beat)
		return func(now time.Time) func() any {
			reply := c.scheduler.Heartbeat(now, beat)
			return func() any { c.live.addSamples(reply.Start); return reply }
		}, err
	case protocol.SubmitSubject:
		return c.readSubmission(ctx, request)
	case protocol.StatusSubject, protocol.KillSubject, protocol.JobSubject:
		var job protocol.JobRequest
		err := c.Bus.Decode(ctx, request, &job)
		return func(now time.Time) func() any { return c.handleJobRequest(ctx, now, request.Subject, job.ID) }, err
	case protocol.JobsSubject:
		return func(now time.Time) func() any {
			statuses := c.scheduler.Live(now)
			return func() any { return protocol.Answer{Jobs: c.live.list(statuses)} }
		}, nil
	case protocol.NodesSubject:
		return func(now time.Time) func() any {
			return just(protocol.Answer{Nodes: c.scheduler.Nodes(now), Pools: c.Pools})
		}, nil
	case protocol.DrainSubject:
		var node protocol.NodeRequest
		err := c.Bus.Decode(ctx, request, &node)
		return func(now time.Time) func() any {
			c.scheduler.Retire(now, node.Name)
			return just(protocol.Answer{Nodes: c.scheduler.Nodes(now)})
		}, err
	case protocol.ScheduleSubject:
		return c.readScheduleRequest(ctx, request)
	case protocol.PingSubject:
		return func(time.Time) func() any { return just(protocol.Answer{}) }, nil
	default:
		return nil, fault.New(fault.Refused, "the coordinator does not know the request %s", request.Subject)
	}
}

func (c *Coordinator) readSubmission(ctx context.Context, request *bus.Message) (handler, error) {
	var submission protocol.Submission
	if err := c.Bus.Decode(ctx, request, &submission); err != nil {
		return nil, err
	}
	// The ID becomes part of paths.
	if id, err := uuid.Parse(submission.ID); err != nil || id.String() != submission.ID {
		return nil, fault.New(fault.Refused, "the job ID %q is not a UUID", submission.ID)
	}
	// This may be a repeated submission of a job that has already ended under an earlier coordinator.
	if past, err := c.endedStatus(ctx, submission.ID); err == nil {
		return func(time.Time) func() any { return just(protocol.Answer{Status: past}) }, nil
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	job, err := c.loadPlan(ctx, submission.Plan)
	if err != nil {
		return nil, err
	}
	job.Notify = submission.Notify
	if err := notify.Check(job.Notify); err != nil { // Warn now, because the client may not wait for the end.
		job.Warnings = append(job.Warnings, err.Error())
	}
	return func(now time.Time) func() any {
		_, repeated := c.scheduler.Status(now, submission.ID)
		if failure := protocol.CheckPool(job, c.Pools); failure != nil && !repeated {
			return just(protocol.Answer{Error: failure})
		}
		if err := c.scheduler.Submit(now, submission, job); err != nil {
			return just(protocol.Answer{Error: fault.From(err)})
		}
		status, _ := c.scheduler.Status(now, submission.ID)
		return func() any {
			c.saveIfChanged(ctx, status)
			return protocol.Answer{Status: protocol.FullStatus(status)}
		}
	}, nil
}

// handleJobRequest handles a status, kill or describe request.
func (c *Coordinator) handleJobRequest(ctx context.Context, now time.Time, subject, jobID string) func() any {
	var answer protocol.Answer
	if subject == protocol.KillSubject {
		answer.TooLate = !c.scheduler.Kill(now, jobID)
	}
	status, known := c.scheduler.Status(now, jobID)
	waitsForInput := c.scheduler.WaitsForInput(jobID)
	describe := subject == protocol.JobSubject && known && !status.State.Ended()
	if describe {
		answer.Attempts = c.scheduler.Attempts(jobID)
	}
	return func() any {
		answer.Status, answer.Staged = protocol.FullStatus(status), c.live.staged(jobID) || waitsForInput
		if describe {
			answer.Jobs = []protocol.Job{c.live.job(status)}
		}
		if known {
			return answer
		}
		var err error
		answer.Status, err = c.endedStatus(ctx, jobID)
		if errors.Is(err, fs.ErrNotExist) {
			answer.Error = fault.New(fault.Refused, "there is no job %q", jobID)
		} else if err != nil {
			answer.Error = fault.From(err)
		}
		answer.TooLate = answer.TooLate && answer.Status.State != protocol.Killed
		return answer
	}
}

// Progress updates omit the counters if their names exceed maxProgressCounters bytes, or each update would need a blob.
const maxProgressCounters = 64 << 10

func (c *Coordinator) announce(ctx context.Context, status protocol.Status) {
	size := 0
	for key := range status.Counters {
		size += len(key)
	}
	if size > maxProgressCounters && !status.State.Ended() {
		status.Counters = nil
	}
	c.send(ctx, protocol.ProgressSubject(status.ID), protocol.FullStatus(status))
}

// send only logs a failure: a client or executor that misses a message asks again.
func (c *Coordinator) send(ctx context.Context, subject string, body any) {
	if ctx.Err() != nil {
		return
	}
	timed, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	if err := c.Bus.Publish(timed, subject, body); err != nil && ctx.Err() == nil {
		level := zerolog.DebugLevel // A lost connection is logged elsewhere.
		if errors.Is(err, bus.ErrUnsendable) {
			level = zerolog.WarnLevel
		}
		c.Log.WithLevel(level).Err(err).Str("subject", subject).Msg("could not send a message")
	}
}
