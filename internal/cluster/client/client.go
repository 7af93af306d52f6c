// Package client submits, follows and kills jobs, the same way for a local run as for a cluster.
package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/google/uuid"

	"sluice/internal/cluster/blob"
	"sluice/internal/cluster/bus"
	"sluice/internal/cluster/httpauth"
	"sluice/internal/fault"
	"sluice/internal/pause"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

const (
	// A request is sent at least requestTries times, as any of them may be repeated without harm.
	requestTimeout = 4 * time.Second
	requestTries   = 3
	retryWait      = 100 * time.Millisecond
	// silence is how long Follow goes without news before it asks, in case a message was lost.
	silence = 2 * time.Second
)

// ErrTooLate is Kill's answer for a job that is publishing its output, or has ended.
var ErrTooLate = errors.New("too late to kill the job")

// Options say how a Client reaches a cluster on other machines.
type Options struct {
	// Timeout is how long a request waits for a coordinator. Reattach takes its place once a job
	// may have been accepted, and so is worth more of a wait.
	Timeout, Reattach time.Duration
	// HTTP reads logs and node:// files from the executors.
	HTTP *httpauth.Client
}

// A Client talks to a coordinator. It is safe for concurrent use.
type Client struct {
	conn    *bus.Conn
	options Options
}

// New returns a Client of a coordinator in this process. It uses conn, and does not close it.
func New(conn *bus.Conn) *Client { return Remote(conn, Options{}) }

// Remote is New for a coordinator that may be away for a while.
func Remote(conn *bus.Conn, options Options) *Client { return &Client{conn, options} }

// Ping waits until a coordinator answers.
func (c *Client) Ping(ctx context.Context) error {
	_, err := c.ask(ctx, protocol.PingSubject, nil)
	return err
}

// Submit returns the job's ID once the coordinator has recorded it. The bundle is the one that
// job.Bundle names, and is not used if that is empty. An ID that comes with an error is of a job
// that may have been recorded.
func (c *Client) Submit(ctx context.Context, job *plan.Job, bundle io.WriterTo) (string, error) {
	planName, err := c.store(ctx, job, bundle)
	if err != nil {
		return "", err
	}
	// A random ID, unlike one that starts with the time, is told apart by a short prefix.
	id := uuid.NewString()
	answer, err := c.askFor(ctx, c.options.Reattach, protocol.SubmitSubject, protocol.Submission{ID: id, Plan: planName, Notify: job.Notify})
	if answer.Error != nil {
		return "", err
	}
	return id, err
}

// store puts a job's blobs where the coordinator can read them, and returns the name of the plan's.
func (c *Client) store(ctx context.Context, job *plan.Job, bundle io.WriterTo) (string, error) {
	if job.Bundle != "" {
		if err := c.conn.Blobs.Put(ctx, job.Bundle, bundle); err != nil {
			return "", fmt.Errorf("store the shipped files: %w", err)
		}
	}
	return blob.SavePlan(ctx, c.conn.Blobs, job)
}

// AwaitStaged waits until a job holds its output or has ended, as one that is refused soon does.
func (c *Client) AwaitStaged(ctx context.Context, id string) (protocol.Status, error) {
	for wait := time.Millisecond; ; wait = min(2*wait, pollInterval) {
		answer, err := c.askFor(ctx, c.options.Reattach, protocol.StatusSubject, protocol.JobRequest{ID: id})
		if err == nil && !answer.Staged && !answer.Status.State.Ended() {
			if err = pause.For(ctx, wait); err == nil {
				continue
			}
		}
		return protocol.Status(answer.Status), err
	}
}

// Kill tells a job to stop. Follow shows when it has.
func (c *Client) Kill(ctx context.Context, id string) error {
	answer, err := c.ask(ctx, protocol.KillSubject, protocol.JobRequest{ID: id})
	if err == nil && answer.TooLate {
		return ErrTooLate
	}
	return err
}

// Status returns a job's status.
func (c *Client) Status(ctx context.Context, id string) (protocol.Status, error) {
	answer, err := c.askFor(ctx, c.options.Reattach, protocol.StatusSubject, protocol.JobRequest{ID: id})
	return protocol.Status(answer.Status), err
}

// Follow waits for a job to end, and returns its last status: a job that failed is no error here.
// If update is not nil, it gets the status a few times a second, and the last one too.
func (c *Client) Follow(ctx context.Context, id string, update func(protocol.Status)) (protocol.Status, error) {
	news := make(chan *bus.Message, 64)
	stop, err := c.conn.Subscribe(protocol.ProgressSubject(id), news)
	if err != nil {
		return protocol.Status{}, err
	}
	defer stop()

	var latest protocol.Status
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

func (c *Client) next(ctx context.Context, id string, news <-chan *bus.Message) (protocol.Status, error) {
	select {
	case message := <-news:
		var snapshot protocol.FullStatus
		if c.conn.Decode(ctx, message, &snapshot) != nil {
			return c.Status(ctx, id)
		}
		return protocol.Status(snapshot), nil
	case <-time.After(silence):
		return c.Status(ctx, id)
	case <-ctx.Done():
		return protocol.Status{}, ctx.Err()
	}
}

func (c *Client) ask(ctx context.Context, subject string, request any) (protocol.Answer, error) {
	return c.askFor(ctx, c.options.Timeout, subject, request)
}

// askFor counts its tries as well as the time, which also passes while this process is stopped.
func (c *Client) askFor(ctx context.Context, patience time.Duration, subject string, request any) (protocol.Answer, error) {
	started := time.Now()
	for tries := 1; ; tries++ {
		var answer protocol.Answer
		try, cancel := context.WithTimeout(ctx, requestTimeout)
		err := c.conn.Request(try, subject, request, &answer)
		cancel()
		if err == nil && answer.Error != nil {
			err = answer.Error
		}
		if err == nil || fault.From(err).Class != fault.Unreachable {
			return answer, err
		}
		if tries >= requestTries && time.Since(started) >= patience {
			return answer, fault.New(fault.Unreachable, "no coordinator answered for %s", time.Since(started).Round(time.Second))
		}
		if err := pause.For(ctx, retryWait); err != nil {
			return answer, err
		}
	}
}
