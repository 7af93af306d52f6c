package link

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/libp2p/go-yamux/v5"
)

// A call is one stream of the link. Each direction is a series of frames: a byte for the kind, the payload's length
// in 8 bytes, big-endian, and the payload. Values are in gob, because JSON cannot carry file names that are not UTF-8.
// Both ends run the same binary, so the format has no version.
const (
	operationFrame byte = iota // The name of the operation. It comes first.
	valueFrame
	dataFrame
	endFrame     // The end of the data, or of a handler that succeeded.
	failureFrame // A handler's error.

	headerBytes = 9
)

// ErrBrokeOff means that a call ended early, with its link or at the other end. It never wraps io.EOF, so it cannot
// be taken for the end of a file.
var ErrBrokeOff = errors.New("the connection between the host and the launching machine broke off")

// A Call is one end of a call. As a net.Conn it carries bytes. One goroutine may receive while another sends.
type Call struct {
	net.Conn
	stream *yamux.Stream
	reader *bufio.Reader
	// unread is how much is left of the data frame that is being read.
	unread int64
	// ended is io.EOF or the other end's error, once either has been received.
	ended error

	// ctx is the caller's context, and stop undoes its hold on the stream.
	ctx  context.Context
	stop func() bool
}

func newCall(stream *yamux.Stream) *Call {
	return &Call{Conn: stream, stream: stream, reader: bufio.NewReader(stream), ctx: context.Background(), stop: func() bool { return false }}
}

func (c *Call) serve(ctx context.Context, handlers Handlers) {
	defer func() { _ = c.Close() }()
	operation, err := c.readFrame(operationFrame)
	if handler := handlers[string(operation)]; handler != nil {
		err = handler(ctx, c)
	} else if err == nil {
		err = fmt.Errorf("there is no operation %q", operation)
	}
	// These fail only if the caller has gone.
	if err != nil {
		_ = c.send(failureFrame, describe(err))
	} else {
		_ = c.End()
	}
}

// Close abandons the call, and interrupts whatever either end is doing with it.
func (c *Call) Close() error {
	c.stop()
	_ = c.stream.CloseWrite() // Without this, the reset would discard what the other end has yet to read.
	return c.stream.Reset()
}

// Send sends a value.
func (c *Call) Send(value any) error { return c.send(valueFrame, value) }

func (c *Call) send(kind byte, value any) error {
	var payload bytes.Buffer
	if err := gob.NewEncoder(&payload).Encode(value); err != nil {
		return err
	}
	return c.writeFrame(kind, payload.Bytes())
}

// Write sends bytes.
func (c *Call) Write(p []byte) (int, error) {
	if err := c.writeFrame(dataFrame, p); err != nil {
		return 0, err
	}
	return len(p), nil
}

// End tells the other end that it has had all the bytes, so that its Read returns io.EOF.
func (c *Call) End() error { return c.writeFrame(endFrame, nil) }

func (c *Call) writeFrame(kind byte, payload []byte) error {
	const smallPayload = 4 << 10 // Copying this much is cheaper than a second write.
	frame := binary.BigEndian.AppendUint64([]byte{kind}, uint64(len(payload)))
	if len(payload) <= smallPayload {
		frame, payload = append(frame, payload...), nil
	}
	_, err := c.stream.Write(frame)
	if err == nil {
		_, err = c.stream.Write(payload)
	}
	return c.explain(err)
}

// Receive waits for a value, or returns the other end's error.
func (c *Call) Receive(value any) error {
	payload, err := c.readFrame(valueFrame)
	if errors.Is(err, io.EOF) {
		return ErrBrokeOff
	} else if err != nil {
		return err
	}
	return gob.NewDecoder(bytes.NewReader(payload)).Decode(value)
}

// Read receives bytes. It returns io.EOF only if the other end has called End, or its handler has succeeded.
func (c *Call) Read(p []byte) (n int, err error) {
	for c.unread == 0 {
		if c.unread, err = c.readHeader(dataFrame); err != nil {
			return 0, err
		}
	}
	n, err = c.reader.Read(p[:min(int64(len(p)), c.unread)])
	c.unread -= int64(n)
	return n, c.explain(err)
}

// Wait discards any bytes until the other end's handler returns, and returns its error.
func (c *Call) Wait() error {
	_, err := io.Copy(io.Discard, c)
	return err
}

func (c *Call) readFrame(kind byte) ([]byte, error) {
	size, err := c.readHeader(kind)
	if err != nil {
		return nil, err
	}
	return c.readPayload(size)
}

func (c *Call) readPayload(size int64) ([]byte, error) {
	var payload bytes.Buffer
	_, err := io.CopyN(&payload, c.reader, size)
	return payload.Bytes(), c.explain(err)
}

// readHeader returns the size of the next frame, which must be of the given kind or else end the call.
func (c *Call) readHeader(want byte) (int64, error) {
	if c.ended != nil {
		return 0, c.ended
	}
	header, err := c.reader.Peek(headerBytes) // Peek loses nothing if a deadline interrupts it.
	if err != nil {
		return 0, c.explain(err)
	}
	kind, size := header[0], int64(binary.BigEndian.Uint64(header[1:]))
	_, _ = c.reader.Discard(headerBytes)
	switch {
	case size < 0 || kind != want && kind != endFrame && kind != failureFrame:
		c.ended = errors.New("the other end of the connection sent a malformed message")
	case kind == want:
		return size, nil
	case kind == endFrame:
		c.ended = io.EOF
	default:
		c.ended = c.readFailure(size)
	}
	return 0, c.ended
}

func (c *Call) readFailure(size int64) error {
	var failed failure
	payload, err := c.readPayload(size)
	if err == nil {
		err = gob.NewDecoder(bytes.NewReader(payload)).Decode(&failed)
	}
	return cmp.Or(err, error(&failed))
}

// explain replaces an error of the stream itself, other than a passed deadline.
func (c *Call) explain(err error) error {
	if err == nil || errors.Is(err, yamux.ErrTimeout) {
		return err
	}
	return cmp.Or(c.ctx.Err(), ErrBrokeOff)
}

// Splice copies bytes between two connections in both directions until either ends, and then closes both.
func Splice(a, b net.Conn) {
	copyThenClose := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // Each end notices by itself that its connection has closed.
		_, _ = to.Close(), from.Close()
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		copyThenClose(a, b)
	}()
	copyThenClose(b, a)
	<-done
}
