// Package client submits, follows and kills jobs, the same way for a local run as for a cluster.
package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/google/uuid"

	"sluice/internal/bus"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/wire"
)

const (
	// A request is sent up to requestTries times, as any of them may be repeated without harm.
	requestTimeout = 10 * time.Second
	requestTries   = 3
	// silence is how long Follow goes without news before it asks, in case a message was lost.
	silence = 2 * time.Second
)

// ErrTooLate is Kill's answer for a job that is publishing its output, or has ended.
var ErrTooLate = errors.New("too late to kill the job")

// A Client talks to a coordinator. It is safe for concurrent use.
type Client struct {
	conn *bus.Conn
}

// New returns a Client that uses conn, and does not close it.
func New(conn *bus.Conn) *Client { return &Client{conn} }

// Submit returns the job's ID once the coordinator has recorded it. The bundle is the one that
// job.Bundle names, and is not used if that is empty.
func (c *Client) Submit(ctx context.Context, job *plan.Job, bundle io.WriterTo) (string, error) {
	if job.Bundle != "" {
		if err := c.conn.Blobs.Put(ctx, job.Bundle, bundle); err != nil {
			return "", fmt.Errorf("store the shipped files: %w", err)
		}
	}
	planName, err := bus.SavePlan(ctx, c.conn.Blobs, job)
	if err != nil {
		return "", err
	}
	// A random ID, unlike one that starts with the time, is told apart by a short prefix.
	id := uuid.NewString()
	if _, err := c.ask(ctx, wire.SubmitSubject, wire.Submission{ID: id, Plan: planName}); err != nil {
		return "", err
	}
	return id, nil
}

// Kill tells a job to stop. Follow shows when it has.
func (c *Client) Kill(ctx context.Context, id string) error {
	answer, err := c.ask(ctx, wire.KillSubject, wire.JobRequest{ID: id})
	if err == nil && answer.TooLate {
		return ErrTooLate
	}
	return err
}

// Status returns a job's status.
func (c *Client) Status(ctx context.Context, id string) (wire.Status, error) {
	answer, err := c.ask(ctx, wire.StatusSubject, wire.JobRequest{ID: id})
	return wire.Status(answer.Status), err
}

// Follow waits for a job to end, and returns its last status: a job that failed is no error here.
// If update is not nil, it gets the status a few times a second, and the last one too.
func (c *Client) Follow(ctx context.Context, id string, update func(wire.Status)) (wire.Status, error) {
	news := make(chan *bus.Message, 64)
	stop, err := c.conn.Subscribe(wire.ProgressSubject(id), news)
	if err != nil {
		return wire.Status{}, err
	}
	defer stop()

	var latest wire.Status
	status, err := c.Status(ctx, id)
	for ; err == nil; status, err = c.next(ctx, id, news) {
		if status.Elapsed < latest.Elapsed && !status.State.Ended() {
			continue // Overtaken by the answer to a request.
		}
		if latest = status; update != nil {
			update(latest)
		}
		if latest.State.Ended() {
			break
		}
	}
	return latest, err
}

func (c *Client) next(ctx context.Context, id string, news <-chan *bus.Message) (wire.Status, error) {
	select {
	case message := <-news:
		var snapshot wire.Snapshot
		err := c.conn.Decode(ctx, message, &snapshot)
		return wire.Status(snapshot), err
	case <-time.After(silence):
		return c.Status(ctx, id)
	case <-ctx.Done():
		return wire.Status{}, ctx.Err()
	}
}

func (c *Client) ask(ctx context.Context, subject string, request any) (answer wire.Answer, err error) {
	for range requestTries {
		try, cancel := context.WithTimeout(ctx, requestTimeout)
		err = c.conn.Request(try, subject, request, &answer)
		cancel()
		if err == nil || fault.From(err).Class != fault.Unreachable {
			break
		}
	}
	if err == nil && answer.Error != nil {
		err = answer.Error
	}
	return answer, err
}
