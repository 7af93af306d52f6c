package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"sluice/internal/fault"
	"sluice/internal/pause"
)

const (
	// tryTimeout is how long one request to JetStream may go unanswered before it is sent again.
	tryTimeout = 5 * time.Second
	retryWait  = 100 * time.Millisecond
	// clusterReplicas survive the loss of one server.
	clusterReplicas = 3
)

// CheckServer refuses a user's own server that cannot carry a cluster.
func (c *Conn) CheckServer() error {
	var major, minor int
	version := c.nats.ConnectedServerVersion()
	_, _ = fmt.Sscanf(version, "%d.%d", &major, &minor)
	stores, _ := c.nats.ConnectedServerJetStream()
	switch {
	case !c.nats.IsConnected():
		return fault.New(fault.Unreachable, "lost the connection to NATS")
	case major < 2 || (major == 2 && minor < 12):
		return fault.New(fault.Refused, "the NATS server has version %s, and Sluice needs 2.12 or later", version)
	case c.nats.ConnectedServerName() == embeddedName:
		return fault.New(fault.Refused, "that NATS server is inside another coordinator, and ends with it; standbys need a NATS cluster of your own")
	case !stores:
		return fault.New(fault.Refused, "the NATS server runs without JetStream; start it with -js")
	}
	return nil
}

// Provision makes the streams that a cluster needs. With zero for replicas, those that exist stay
// as they are, and new ones get three if NATS is a cluster.
func (c *Conn) Provision(ctx context.Context, replicas int) error {
	for _, config := range []jetstream.StreamConfig{journalConfig(), objectsConfig(), shelfConfig(HistoryShelf), shelfConfig(LogShelf)} {
		config.Replicas = c.replicas(replicas)
		// Making a stream takes many syncs, and a busy disk must not be taken for a broken one.
		try, cancel := context.WithTimeout(ctx, max(2*tryTimeout, c.Patience))
		_, err := c.jetStream.Stream(try, config.Name)
		if errors.Is(err, jetstream.ErrStreamNotFound) || (err == nil && replicas > 0) {
			_, err = c.jetStream.CreateOrUpdateStream(try, config)
		}
		cancel()
		if err != nil {
			return fmt.Errorf("make the stream %s with %d replicas: %w", config.Name, config.Replicas, err)
		}
	}
	return nil
}

func (c *Conn) replicas(asked int) int {
	if asked == 0 && c.nats.ConnectedClusterName() != "" {
		return clusterReplicas
	}
	return max(asked, 1)
}

// withStream runs an operation that is harmless to repeat, until NATS has answered it. No stream
// allows direct gets, which a lagging replica could answer: every read is the leader's.
func (c *Conn) withStream(ctx context.Context, name string, operation func(context.Context, jetstream.Stream) error) error {
	return c.persist(ctx, func() error {
		try, cancel := context.WithTimeout(ctx, tryTimeout)
		defer cancel()
		stream, known := c.streams.Load(name)
		if !known {
			var err error
			if stream, err = c.jetStream.Stream(try, name); err != nil {
				return err
			}
			c.streams.Store(name, stream)
		}
		return operation(try, stream.(jetstream.Stream))
	})
}

// persist calls try again for as long as it fails because NATS is away or electing a leader.
func (c *Conn) persist(ctx context.Context, try func() error) error {
	var firstFailure time.Time
	for ctx.Err() == nil {
		err := try()
		if !passing(err) {
			return err
		}
		if firstFailure.IsZero() {
			firstFailure = time.Now()
		}
		if c.Patience > 0 && time.Since(firstFailure) > c.Patience {
			return fault.New(fault.Unreachable, "no answer from the cluster's NATS: %v", err)
		}
		_ = pause.For(ctx, retryWait)
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fault.New(fault.Unreachable, "no answer from the cluster's NATS in time")
	}
	return ctx.Err()
}

// Codes of JetStream's errors that nats.go has no name for.
const (
	codeUnavailable   jetstream.ErrorCode = 10008
	codeStreamOffline jetstream.ErrorCode = 10118
	codeInFlight      jetstream.ErrorCode = 10164 // A replicated stream's form of a wrong last sequence.
	codeTooMany       jetstream.ErrorCode = 10167
)

// errUndecided says that a write may yet turn out to have been made.
var errUndecided = errors.New("the write is undecided")

func passing(err error) bool {
	for _, kind := range []error{
		errUndecided, context.DeadlineExceeded, nats.ErrTimeout, nats.ErrNoResponders, nats.ErrReconnectBufExceeded,
		nats.ErrHeadersNotSupported, nats.ErrDisconnected, jetstream.ErrNoStreamResponse, jetstream.ErrJetStreamNotEnabled,
		jetstream.ErrStreamNotFound, // As a server says that has just restarted, or has not seen a coordinator yet.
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

func wrongSequence(err error) bool {
	return codeOf(err) == jetstream.JSErrCodeStreamWrongLastSequence || codeOf(err) == codeInFlight
}

// info asks through a handle of its own, since a handle is not safe for concurrent use of Info.
func (c *Conn) info(ctx context.Context, name string, options ...jetstream.StreamInfoOpt) (state jetstream.StreamState, err error) {
	err = c.withStream(ctx, name, func(ctx context.Context, _ jetstream.Stream) error {
		stream, err := c.jetStream.Stream(ctx, name)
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

// last reads a subject's last message. If there is none it returns nil.
func (c *Conn) last(ctx context.Context, name, subject string) (message *jetstream.RawStreamMsg, err error) {
	err = c.withStream(ctx, name, func(ctx context.Context, stream jetstream.Stream) (err error) {
		message, err = stream.GetLastMsgForSubject(ctx, subject)
		return err
	})
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	}
	return message, err
}

func (c *Conn) get(ctx context.Context, name string, position uint64, options ...jetstream.GetMsgOpt) (message *jetstream.RawStreamMsg, err error) {
	err = c.withStream(ctx, name, func(ctx context.Context, stream jetstream.Stream) (err error) {
		message, err = stream.GetMsg(ctx, position, options...)
		return err
	})
	return message, err
}

func (c *Conn) purge(ctx context.Context, name string, options ...jetstream.StreamPurgeOpt) error {
	return c.withStream(ctx, name, func(ctx context.Context, stream jetstream.Stream) error { return stream.Purge(ctx, options...) })
}

// store sends a message to its stream, once, and waits for the acknowledgement.
func (c *Conn) store(ctx context.Context, message *Message, options ...jetstream.PublishOpt) error {
	try, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	_, err := c.jetStream.PublishMsg(try, message, options...)
	return err
}
