// Package client is the caller's side of the coordinator's protocol, for local runs and clusters alike.
//
// A Client makes requests: Submit a job, then Follow or Kill it. A Catalog combines a Client with the history, to
// look up any job, running or ended, and its logs.
package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/google/uuid"

	"sluice/internal/cluster/blob"
	"sluice/internal/cluster/bus"
	"sluice/internal/cluster/httpauth"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

const (
	// Every request is idempotent, and is tried at least requestTries times.
	requestTimeout = 4 * time.Second
	requestTries   = 3
	retryWait      = 100 * time.Millisecond
	// statusTimeout is how long Follow waits for a progress message before it requests the status itself.
	statusTimeout = 2 * time.Second
)

// ErrTooLate is what Kill returns for a job that is committing its output or has ended.
var ErrTooLate = errors.New("too late to kill the job")

// Options configure a Client of a remote cluster.
type Options struct {
	// Timeout is how long a request waits for a coordinator. Once a job may have been accepted, requests wait for
	// Reattach instead, which is longer.
	Timeout, Reattach time.Duration
	// HTTP reads logs and node:// files from the executors.
	HTTP *httpauth.Client
}

// A Client talks to a coordinator. It is safe for concurrent use.
type Client struct {
	conn    *bus.Conn
	options Options
}

// New returns a Client that uses conn and does not close it. A coordinator in this process needs no options.
func New(conn *bus.Conn, options Options) *Client { return &Client{conn, options} }

// Ping waits until a coordinator answers.
func (c *Client) Ping(ctx context.Context) error {
	_, err := c.request(ctx, protocol.PingSubject, nil)
	return err
}

// Submit returns the job's ID once the coordinator has recorded it. bundle is read only if job.Bundle is set. If
// Submit returns both an ID and an error, the job may have been recorded.
func (c *Client) Submit(ctx context.Context, job *plan.Job, bundle io.WriterTo) (string, error) {
	planName, err := c.store(ctx, job, bundle)
	if err != nil {
		return "", err
	}
	// IDs are random rather than time-ordered, so that a short prefix is enough to identify a job.
	id := uuid.NewString()
	answer, err := c.requestWithin(ctx, c.options.Reattach, protocol.SubmitSubject, protocol.Submission{ID: id, Plan: planName, Notify: job.Notify})
	if answer.Error != nil {
		return "", err
	}
	return id, err
}

// store uploads a job's bundle and plan, and returns the name of the plan's blob.
func (c *Client) store(ctx context.Context, job *plan.Job, bundle io.WriterTo) (string, error) {
	if job.Bundle != "" {
		if err := c.conn.Blobs.Put(ctx, job.Bundle, bundle); err != nil {
			return "", fmt.Errorf("store the shipped files: %w", err)
		}
	}
	owned := *job
	owned.Owner = cmp.Or(job.Owner, Owner())
	return blob.SavePlan(ctx, c.conn.Blobs, &owned)
}

// AwaitStaged waits until a job has locked its output or has ended. A job that is refused because of
// its output therefore shows up here as failed.
func (c *Client) AwaitStaged(ctx context.Context, id string) (status protocol.Status, err error) {
	err = poll(ctx, pollInterval, func() (bool, error) {
		answer, err := c.requestWithin(ctx, c.options.Reattach, protocol.StatusSubject, protocol.JobRequest{ID: id})
		status = protocol.Status(answer.Status)
		return answer.Staged || status.State.Ended(), err
	})
	return status, err
}

// poll calls check until it reports true or fails. The pause between calls doubles up to maxInterval.
func poll(ctx context.Context, maxInterval time.Duration, check func() (done bool, err error)) error {
	for wait := time.Millisecond; ; wait = min(2*wait, maxInterval) {
		if done, err := check(); done || err != nil {
			return err
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Kill asks the coordinator to stop a job. Use Follow to wait until it has stopped.
func (c *Client) Kill(ctx context.Context, id string) error {
	answer, err := c.request(ctx, protocol.KillSubject, protocol.JobRequest{ID: id})
	if err == nil && answer.TooLate {
		return ErrTooLate
	}
	return err
}

// Status returns a job's current status.
func (c *Client) Status(ctx context.Context, id string) (protocol.Status, error) {
	answer, err := c.requestWithin(ctx, c.options.Reattach, protocol.StatusSubject, protocol.JobRequest{ID: id})
	return protocol.Status(answer.Status), err
}

// Follow waits for a job to end and returns its final status. A failed job is not an error here. If update is not
// nil, it is called a few times a second, and with the final status.
func (c *Client) Follow(ctx context.Context, id string, update func(protocol.Status)) (protocol.Status, error) {
	updates := make(chan *bus.Message, 64)
	stop, err := c.conn.Subscribe(protocol.ProgressSubject(id), updates)
	if err != nil {
		return protocol.Status{}, err
	}
	defer stop()

	var latest protocol.Status
	status, err := c.Status(ctx, id)
	for ; err == nil; status, err = c.next(ctx, id, updates) {
		if status.Elapsed < latest.Elapsed && !status.State.Ended() {
			continue // This update is older than the status that we already have.
		}
		latest = status
		if update != nil {
			update(latest)
		}
		if latest.State.Ended() {
			break
		}
	}
	return latest, err
}

func (c *Client) next(ctx context.Context, id string, updates <-chan *bus.Message) (protocol.Status, error) {
	select {
	case message := <-updates:
		var snapshot protocol.FullStatus
		if c.conn.Decode(ctx, message, &snapshot) == nil {
			return protocol.Status(snapshot), nil
		}
	case <-time.After(statusTimeout):
	case <-ctx.Done():
		return protocol.Status{}, ctx.Err()
	}
	return c.Status(ctx, id)
}

func (c *Client) request(ctx context.Context, subject string, request any) (protocol.Answer, error) {
	return c.requestWithin(ctx, c.options.Timeout, subject, request)
}

// requestWithin retries a request until a coordinator answers. It gives up only after both the
// timeout and requestTries, because time also passes while this process is suspended.
func (c *Client) requestWithin(ctx context.Context, timeout time.Duration, subject string, request any) (protocol.Answer, error) {
	started, tries := time.Now(), 0
	return backoff.Retry(ctx, func() (answer protocol.Answer, err error) {
		try, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		tries++
		err = c.conn.Request(try, subject, request, &answer)
		if err == nil && answer.Error != nil {
			err = answer.Error
		}
		switch {
		case err == nil || fault.From(err).Class != fault.Unreachable:
			return answer, backoff.Permanent(err)
		case tries >= requestTries && time.Since(started) >= timeout:
			return answer, backoff.Permanent(fault.New(fault.Unreachable, "no coordinator answered for %s", time.Since(started).Round(time.Second)))
		}
		return answer, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(retryWait)), backoff.WithMaxElapsedTime(0))
}

// AddSchedule registers a plan, with its dates still unbound, to run on its schedule. The caller fills in
// request.File, Replace and Since. The answer holds the schedule, and any warnings in its Status.
func (c *Client) AddSchedule(ctx context.Context, job *plan.Job, bundle io.WriterTo, request protocol.ScheduleRequest) (protocol.Answer, error) {
	planName, err := c.store(ctx, job, bundle)
	if err != nil {
		return protocol.Answer{}, err
	}
	request.Verb, request.Plan, request.Notify = protocol.AddSchedule, planName, job.Notify
	return c.request(ctx, protocol.ScheduleSubject, request)
}

// Schedules lists the schedules by name. The list is never nil.
func (c *Client) Schedules(ctx context.Context) ([]protocol.Schedule, error) {
	answer, err := c.request(ctx, protocol.ScheduleSubject, protocol.ScheduleRequest{Verb: protocol.ListSchedules})
	return append([]protocol.Schedule{}, answer.Schedules...), err
}

// ChangeSchedule pauses, resumes or removes a schedule, and returns it.
func (c *Client) ChangeSchedule(ctx context.Context, request protocol.ScheduleRequest) (protocol.Schedule, error) {
	answer, err := c.request(ctx, protocol.ScheduleSubject, request)
	if err != nil {
		return protocol.Schedule{}, err
	}
	return answer.Schedules[0], nil
}
