package bus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"sluice/internal/fault"
)

// A message's body is JSON. One larger than maxInline, half of what NATS allows by default, is put
// in a blob, and the message is only a blobHeader that names it.
const (
	maxInline  = 512 << 10
	blobHeader = "Sluice-Blob"
)

// protocolVersion covers all that the processes of a cluster exchange: messages, and the map output
// that executors copy. Two that differ in it refuse each other, lest one misread the other's bytes.
const (
	protocolVersion = 1
	protocolHeader  = "Sluice-Protocol"
)

// ErrUnsendable marks a message that could not be made, so that sending it again will not help.
var ErrUnsendable = errors.New("cannot send")

// A Conn sends and receives messages of any size. It is safe for concurrent use.
type Conn struct {
	Blobs Blobs
	// Patience bounds how long a read or write of stored data waits for NATS to come back. With
	// zero, only its context does.
	Patience time.Duration

	nats      *nats.Conn
	jetStream jetstream.JetStream
	streams   sync.Map // Of jetstream.Stream, by name.
}

func newConn(conn *nats.Conn, blobs Blobs) (*Conn, error) {
	jetStream, err := jetstream.New(conn)
	if err != nil {
		conn.Close()
		return nil, err
	}
	c := &Conn{Blobs: blobs, nats: conn, jetStream: jetStream}
	if blobs == nil {
		c.Blobs = objects{c}
	}
	return c, nil
}

// A Message is one that arrived.
type Message = nats.Msg

// Close ends the connection and its subscriptions.
func (c *Conn) Close() { c.nats.Close() }

// Subscribe delivers a subject's messages until stop is called. One that finds the channel full is
// lost.
func (c *Conn) Subscribe(subject string, messages chan *Message) (stop func(), err error) {
	subscription, err := c.nats.ChanSubscribe(subject, messages)
	if err != nil {
		return nil, fault.New(fault.Unreachable, "subscribe to %s: %w", subject, err)
	}
	// Unsubscribing fails only on a closed connection, which has no subscriptions.
	return func() { _ = subscription.Unsubscribe() }, nil
}

// Flush waits until the server has all that was sent, subscriptions included.
func (c *Conn) Flush() error { return c.nats.FlushTimeout(startTimeout) }

// Publish sends a message, which may be lost. A request is answered by publishing to its Reply.
func (c *Conn) Publish(ctx context.Context, subject string, body any) error {
	message, err := c.encode(ctx, subject, body)
	if err != nil {
		return err
	}
	return c.nats.PublishMsg(message)
}

// Request sends a request to the coordinator and decodes the answer.
func (c *Conn) Request(ctx context.Context, subject string, request, answer any) error {
	message, err := c.encode(ctx, subject, request)
	if err != nil {
		return err
	}
	reply, err := c.nats.RequestMsgWithContext(ctx, message)
	if errors.Is(err, context.Canceled) {
		return err
	} else if err != nil {
		return fault.New(fault.Unreachable, "no answer from the coordinator: %w", err)
	}
	return c.Decode(ctx, reply, answer)
}

// Decode reads a message's body. A journal's entry has no protocol, but a version of its own.
func (c *Conn) Decode(ctx context.Context, message *Message, body any) error {
	if theirs, err := strconv.Atoi(message.Header.Get(protocolHeader)); err == nil && theirs != protocolVersion {
		refusal := fault.OtherVersion(fault.Refused, "the other side's protocol", theirs, protocolVersion)
		refusal.Next = "run the same release of Sluice on every machine"
		return refusal
	}
	if name := message.Header.Get(blobHeader); name != "" {
		return loadJSON(ctx, c.Blobs, name, body)
	}
	return json.Unmarshal(message.Data, body)
}

func (c *Conn) encode(ctx context.Context, subject string, body any) (*Message, error) {
	data, err := json.Marshal(body)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnsendable, err)
	}
	header := nats.Header{protocolHeader: {strconv.Itoa(protocolVersion)}}
	if len(data) <= maxInline {
		return &Message{Subject: subject, Header: header, Data: data}, nil
	}
	name, err := save(ctx, c.Blobs, data)
	if err != nil && (ctx.Err() != nil || fault.From(err).Class == fault.Unreachable) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnsendable, err)
	}
	header.Set(blobHeader, name)
	return &Message{Subject: subject, Header: header}, nil
}
