package coordinator

import (
	"context"
	"time"

	"github.com/google/uuid"

	"sluice/internal/bus"
	"sluice/internal/fault"
	"sluice/internal/wire"
)

// A question is applied to the scheduler, and returns the answer to a request.
type question func(now time.Time) (answer any)

// serve answers one request. It runs on a goroutine of its own, since reading may need a blob.
func (c *Coordinator) serve(ctx context.Context, request *bus.Message) {
	ask, err := c.read(ctx, request)
	if err != nil && request.Subject == wire.HeartbeatSubject {
		c.send(ctx, request.Reply, wire.Orders{Refusal: err.Error()})
		return
	} else if err != nil {
		c.send(ctx, request.Reply, wire.Answer{Error: fault.From(err)})
		return
	}
	c.post(ctx, func(now time.Time) func() {
		answer := ask(now)
		return func() { c.send(ctx, request.Reply, answer) }
	})
}

func (c *Coordinator) read(ctx context.Context, request *bus.Message) (question, error) {
	switch request.Subject {
	case wire.HeartbeatSubject:
		var beat wire.Heartbeat
		err := c.conn.Decode(ctx, request, &beat)
		return func(now time.Time) any { return c.scheduler.Heartbeat(now, beat) }, err
	case wire.SubmitSubject:
		return c.readSubmission(ctx, request)
	case wire.StatusSubject:
		var job wire.JobRequest
		err := c.conn.Decode(ctx, request, &job)
		return func(now time.Time) any { return c.status(now, job.ID) }, err
	case wire.KillSubject:
		var job wire.JobRequest
		err := c.conn.Decode(ctx, request, &job)
		return func(now time.Time) any { return c.kill(now, job.ID) }, err
	default:
		return nil, fault.New(fault.Refused, "the coordinator does not know the request %s", request.Subject)
	}
}

func (c *Coordinator) readSubmission(ctx context.Context, request *bus.Message) (question, error) {
	var submission wire.Submission
	if err := c.conn.Decode(ctx, request, &submission); err != nil {
		return nil, err
	}
	// The ID becomes part of paths.
	if id, err := uuid.Parse(submission.ID); err != nil || id.String() != submission.ID {
		return nil, fault.New(fault.Refused, "the job ID %q is not a UUID", submission.ID)
	}
	job, err := bus.LoadPlan(ctx, c.conn.Blobs, submission.Plan)
	if err != nil {
		return nil, err
	}
	return func(now time.Time) any {
		if err := c.scheduler.Submit(now, submission, job); err != nil {
			return wire.Answer{Error: fault.From(err)}
		}
		return c.status(now, submission.ID)
	}, nil
}

func (c *Coordinator) status(now time.Time, jobID string) wire.Answer {
	status, known := c.scheduler.Status(now, jobID)
	if !known {
		return wire.Answer{Error: fault.New(fault.Refused, "there is no job %q", jobID)}
	}
	return wire.Answer{Status: wire.Snapshot(status)}
}

func (c *Coordinator) kill(now time.Time, jobID string) wire.Answer {
	inTime := c.scheduler.Kill(now, jobID)
	answer := c.status(now, jobID)
	answer.TooLate = !inTime
	return answer
}

// maxProgressCounters bounds the bytes of counter names in a live job's updates. More would make a
// blob of each one.
const maxProgressCounters = 64 << 10

func (c *Coordinator) announce(ctx context.Context, status wire.Status) {
	size := 0
	for key := range status.Counters {
		size += len(key)
	}
	if size > maxProgressCounters && !status.State.Ended() {
		status.Counters = nil
	}
	c.send(ctx, wire.ProgressSubject(status.ID), wire.Snapshot(status))
}

// send only logs a failure: whoever misses a message asks again.
func (c *Coordinator) send(ctx context.Context, subject string, body any) {
	if err := c.conn.Publish(ctx, subject, body); err != nil && ctx.Err() == nil {
		c.log.Warn().Err(err).Str("subject", subject).Msg("could not send a message")
	}
}
