package bus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"sluice/internal/cluster/blob"
	"sluice/internal/cluster/stream"
	"sluice/internal/fault"
)

// BlobHeader names the blob that holds a message's body. A body is JSON, and travels in a blob when
// it is larger than stream.MaxPayload.
const BlobHeader = "Sluice-Blob"

// protocolVersion covers everything that a cluster's processes exchange: messages and map output. Processes with
// different versions refuse each other's messages.
const (
	protocolVersion = 2
	protocolHeader  = "Sluice-Protocol"
)

// ErrUnsendable means that a message could not be encoded or stored, so retrying will not help.
var ErrUnsendable = errors.New("cannot send")

// A Conn sends and receives messages of any size. It is safe for concurrent use.
type Conn struct {
	Blobs   blob.Store
	Streams *stream.Client

	nats *nats.Conn
}

func newConn(conn *nats.Conn, blobs blob.Store) (*Conn, error) {
	jetStream, err := jetstream.New(conn)
	if err != nil {
		conn.Close()
		return nil, err
	}
	c := &Conn{Blobs: blobs, Streams: &stream.Client{JetStream: jetStream}, nats: conn}
	if blobs == nil {
		c.Blobs = blob.ObjectStore{Streams: c.Streams}
	}
	return c, nil
}

// A Message is a received message. Conn.Decode reads its body.
type Message = nats.Msg

// Close ends the connection and its subscriptions.
func (c *Conn) Close() { c.nats.Close() }

// Subscribe delivers a subject's messages until stop is called. A message is dropped if the channel is full.
func (c *Conn) Subscribe(subject string, messages chan *Message) (stop func(), err error) {
	subscription, err := c.nats.ChanSubscribe(subject, messages)
	if err != nil {
		return nil, fault.New(fault.Unreachable, "subscribe to %s: %w", subject, err)
	}
	// Unsubscribing fails only on a closed connection, which has no subscriptions.
	return func() { _ = subscription.Unsubscribe() }, nil
}

// Flush waits until the server has received everything sent so far, including subscriptions.
func (c *Conn) Flush() error { return c.nats.FlushTimeout(startTimeout) }

// Publish sends a message with no guarantee of delivery. To answer a request, publish to its Reply subject.
func (c *Conn) Publish(ctx context.Context, subject string, body any) error {
	message, err := c.Encode(ctx, subject, body)
	if err != nil {
		return err
	}
	return c.nats.PublishMsg(message)
}

// Request sends a request to the coordinator and decodes the answer.
func (c *Conn) Request(ctx context.Context, subject string, request, answer any) error {
	message, err := c.Encode(ctx, subject, request)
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

// Decode reads a message's body, and refuses one from another protocol version. Journal entries have no protocol
// header, because they carry their own version.
func (c *Conn) Decode(ctx context.Context, message *Message, body any) error {
	if theirs, err := strconv.Atoi(message.Header.Get(protocolHeader)); err == nil && theirs != protocolVersion {
		refusal := fault.OtherVersion(fault.Refused, "the other side's protocol", theirs, protocolVersion)
		refusal.Next = "run the same release of Sluice on every machine"
		return refusal
	}
	if name := message.Header.Get(BlobHeader); name != "" {
		return blob.LoadJSON(ctx, c.Blobs, name, body)
	}
	return json.Unmarshal(message.Data, body)
}

// Encode makes the message that Publish would send.
func (c *Conn) Encode(ctx context.Context, subject string, body any) (*Message, error) {
	data, err := json.Marshal(body)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnsendable, err)
	}
	header := nats.Header{protocolHeader: {strconv.Itoa(protocolVersion)}}
	if len(data) <= stream.MaxPayload {
		return &Message{Subject: subject, Header: header, Data: data}, nil
	}
	name, err := blob.Save(ctx, c.Blobs, data)
	if err != nil && (ctx.Err() != nil || fault.From(err).Class == fault.Unreachable) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnsendable, err)
	}
	header.Set(BlobHeader, name)
	return &Message{Subject: subject, Header: header}, nil
}
