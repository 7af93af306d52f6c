package stream

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"sluice/internal/fault"
)

const (
	// RequestTimeout is how long one request to JetStream may go unanswered before it is sent again.
	RequestTimeout = 5 * time.Second
	retryWait      = 100 * time.Millisecond
)

// A Client makes JetStream requests on one connection. It is safe for concurrent use.
type Client struct {
	JetStream jetstream.JetStream
	// RetryFor limits how long a call retries after its first failure. With zero, only its context does.
	RetryFor time.Duration

	handles sync.Map // Stream name to jetstream.Stream.
}

// withStream retries an idempotent operation on a stream, with a timeout for each try.
func (c *Client) withStream(ctx context.Context, name string, operation func(context.Context, jetstream.Stream) error) error {
	return c.Retry(ctx, func() error {
		try, cancel := context.WithTimeout(ctx, RequestTimeout)
		defer cancel()
		stream, known := c.handles.Load(name)
		if !known {
			var err error
			if stream, err = c.JetStream.Stream(try, name); err != nil {
				return err
			}
			c.handles.Store(name, stream)
		}
		return operation(try, stream.(jetstream.Stream))
	})
}

// Retry repeats an idempotent operation while it fails because NATS is down or electing a leader.
func (c *Client) Retry(ctx context.Context, operation func() error) error {
	var firstFailure time.Time
	_, err := backoff.Retry(ctx, func() (any, error) {
		err := ctx.Err()
		if err == nil {
			err = operation()
		}
		firstFailure = cmp.Or(firstFailure, time.Now())
		switch {
		case err == nil:
			return nil, nil
		case !isTransient(err):
			return nil, backoff.Permanent(err)
		case c.RetryFor > 0 && time.Since(firstFailure) > c.RetryFor:
			return nil, backoff.Permanent(fault.New(fault.Unreachable, "no answer from the cluster's NATS: %v", err))
		}
		return nil, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(retryWait)), backoff.WithMaxElapsedTime(0))
	switch {
	case err == nil || ctx.Err() == nil:
		return err
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return fault.New(fault.Unreachable, "no answer from the cluster's NATS in time")
	}
	return ctx.Err()
}

// JetStream error codes that nats.go has no constant for.
const (
	codeUnavailable   jetstream.ErrorCode = 10008
	codeStreamOffline jetstream.ErrorCode = 10118
	codeInFlight      jetstream.ErrorCode = 10164 // A replicated stream uses this code for a wrong last sequence.
	codeTooMany       jetstream.ErrorCode = 10167
)

// ErrUndecided means that the outcome of a write is not known yet. Retry tries such an operation again.
var ErrUndecided = errors.New("the write is undecided")

func isTransient(err error) bool {
	for _, kind := range []error{
		ErrUndecided, context.DeadlineExceeded, nats.ErrTimeout, nats.ErrNoResponders, nats.ErrReconnectBufExceeded,
		nats.ErrHeadersNotSupported, nats.ErrDisconnected, jetstream.ErrNoStreamResponse, jetstream.ErrJetStreamNotEnabled,
		jetstream.ErrStreamNotFound, // The server has just restarted, or no coordinator has provisioned it yet.
	} {
		if errors.Is(err, kind) {
			return true
		}
	}
	code := codeOf(err)
	return code == codeUnavailable || code == codeStreamOffline || code == codeTooMany
}

func codeOf(err error) jetstream.ErrorCode {
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		return refusal.ErrorCode
	}
	return 0
}

// IsWrongSequence reports whether a conditional Publish was rejected because another write came first.
func IsWrongSequence(err error) bool {
	return codeOf(err) == jetstream.JSErrCodeStreamWrongLastSequence || codeOf(err) == codeInFlight
}

// Info returns a stream's state. It uses a new handle, because a handle's Info is not safe for concurrent use.
func (c *Client) Info(ctx context.Context, name string, options ...jetstream.StreamInfoOpt) (state jetstream.StreamState, err error) {
	err = c.withStream(ctx, name, func(ctx context.Context, _ jetstream.Stream) error {
		stream, err := c.JetStream.Stream(ctx, name)
		if err != nil {
			return err
		}
		info := stream.CachedInfo()
		if len(options) > 0 {
			if info, err = stream.Info(ctx, options...); err != nil {
				return err
			}
		}
		state = info.State
		return nil
	})
	return state, err
}

// Last returns the last message on a subject, or nil if there is none.
func (c *Client) Last(ctx context.Context, name, subject string) (message *jetstream.RawStreamMsg, err error) {
	err = c.withStream(ctx, name, func(ctx context.Context, stream jetstream.Stream) (err error) {
		message, err = stream.GetLastMsgForSubject(ctx, subject)
		return err
	})
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	}
	return message, err
}

// Get returns the message at a position in a stream.
func (c *Client) Get(ctx context.Context, name string, position uint64, options ...jetstream.GetMsgOpt) (message *jetstream.RawStreamMsg, err error) {
	err = c.withStream(ctx, name, func(ctx context.Context, stream jetstream.Stream) (err error) {
		message, err = stream.GetMsg(ctx, position, options...)
		return err
	})
	return message, err
}

// Purge deletes the messages that the options select.
func (c *Client) Purge(ctx context.Context, name string, options ...jetstream.StreamPurgeOpt) error {
	return c.withStream(ctx, name, func(ctx context.Context, stream jetstream.Stream) error { return stream.Purge(ctx, options...) })
}

// Publish sends a message to its stream and waits for the acknowledgement. It does not retry, since only the
// caller knows whether that is safe.
func (c *Client) Publish(ctx context.Context, message *nats.Msg, options ...jetstream.PublishOpt) error {
	try, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	_, err := c.JetStream.PublishMsg(try, message, options...)
	return err
}
