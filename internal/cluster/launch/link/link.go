// Package link carries any number of concurrent calls, in both directions, over one pair of pipes such as the stdin and
// stdout of ssh. What the calls mean is left to its users.
//
// Each end calls Open, and Serve to answer the other end. Do makes a call with one request and one reply. Start makes
// a Call that goes on to exchange more values, or bytes.
package link

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-yamux/v5"
)

const (
	// pingInterval is how often each end sends something, even if it has no call.
	pingInterval = time.Second
	// SilenceLimit is how long an end may receive nothing before it takes the link for cut. Any byte counts, so a
	// link that is only slow is never given up.
	SilenceLimit = 15 * time.Second
	// maxWindow limits the unread bytes of one call. It equals OpenSSH's window for the whole connection.
	maxWindow = 2 << 20
)

// ErrSilent is the cause of the end of a link that was cut, or whose other end froze.
var ErrSilent = fmt.Errorf("it was silent for %s", SilenceLimit)

// A Side says which end of a link this is. The two ends must differ.
type Side bool

// The sides.
const Launcher, Host Side = true, false

// A Link is one end of a connection. It is safe for concurrent use.
type Link struct {
	session *yamux.Session
	pipes   *pipes
}

// Open starts a Link that reads from in and writes to out. Closing them must interrupt a Read or Write.
func Open(side Side, in io.ReadCloser, out io.WriteCloser) *Link {
	config := yamux.DefaultConfig()
	config.LogOutput, config.MaxStreamWindowSize, config.MaxIncomingStreams = io.Discard, maxWindow, math.MaxUint32
	// The library's own keep-alive gives up when a ping waits behind other data, so Serve watches the link instead.
	// Measuring the round trip provides the pings.
	config.EnableKeepAlive, config.MeasureRTTInterval = false, pingInterval
	open := yamux.Server
	if side == Launcher {
		open = yamux.Client
	}
	l := &Link{pipes: &pipes{in: in, out: out}}
	l.session, _ = open(l.pipes, config, nil) // It fails only on a bad configuration.
	return l
}

// Close ends the link and all its calls.
func (l *Link) Close() { _ = l.session.Close() }

// A Handler answers one kind of call. Its error is what the caller receives next. The context ends with the link.
type Handler func(ctx context.Context, call *Call) error

// Handlers holds the Handler for each operation, by name.
type Handlers map[string]Handler

// Handle adapts a function whose call starts with a request.
func Handle[Request any](serve func(context.Context, Request, *Call) error) Handler {
	return func(ctx context.Context, call *Call) error {
		var request Request
		if err := call.Receive(&request); err != nil {
			return err
		}
		return serve(ctx, request, call)
	}
}

// Answer adapts a function that answers Do.
func Answer[Request, Reply any](answer func(context.Context, Request) (Reply, error)) Handler {
	return Handle(func(ctx context.Context, request Request, call *Call) error {
		reply, err := answer(ctx, request)
		if err != nil {
			return err
		}
		return call.Send(reply)
	})
}

// Serve answers calls until the link ends, and then waits for the handlers. It returns ErrSilent if that was the
// cause, and otherwise nil.
func (l *Link) Serve(handlers Handlers) (err error) {
	ctx, cancel := context.WithCancel(context.Background())
	var workers sync.WaitGroup
	workers.Go(func() { err = l.closeWhenSilent(ctx) })
	for {
		stream, acceptErr := l.session.AcceptStream()
		if acceptErr != nil {
			break
		}
		workers.Go(func() { newCall(stream).serve(ctx, handlers) })
	}
	l.Close()
	cancel()
	workers.Wait()
	return err
}

// closeWhenSilent counts ticks and not the time, so that a pause of this process is not blamed on the other end.
func (l *Link) closeWhenSilent(ctx context.Context) error {
	ticker := time.NewTicker(pingInterval)
	defer ticker.Stop()
	for l.pipes.silentTicks.Add(1) <= int32(SilenceLimit/pingInterval) {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return nil
		}
	}
	l.Close()
	return ErrSilent
}

// Start begins a call, which ends when ctx does. The caller must close it.
func (l *Link) Start(ctx context.Context, operation string, request any) (*Call, error) {
	stream, err := l.session.OpenStream(ctx)
	if err != nil {
		return nil, errors.Join(ctx.Err(), err)
	}
	call := newCall(stream)
	call.ctx, call.stop = ctx, context.AfterFunc(ctx, func() { _ = stream.Reset() })
	err = call.writeFrame(operationFrame, []byte(operation))
	if err == nil && request != nil {
		err = call.Send(request)
	}
	if err != nil {
		return nil, errors.Join(err, call.Close())
	}
	return call, nil
}

// Do makes a call and waits for its reply. If reply is nil, it waits for the handler to return.
func (l *Link) Do(ctx context.Context, operation string, request, reply any) error {
	call, err := l.Start(ctx, operation, request)
	if err != nil {
		return err
	}
	defer func() { _ = call.Close() }()
	if reply == nil {
		return call.Wait()
	}
	return call.Receive(reply)
}

// pipes is the net.Conn that yamux wants. It has no deadlines, since Serve ends a link that stalls.
type pipes struct {
	in          io.ReadCloser
	out         io.WriteCloser
	silentTicks atomic.Int32
}

func (p *pipes) Read(data []byte) (int, error) {
	n, err := p.in.Read(data)
	p.silentTicks.Store(0)
	return n, err
}

func (p *pipes) Write(data []byte) (int, error) { return p.out.Write(data) }
func (p *pipes) Close() error                   { return errors.Join(p.out.Close(), p.in.Close()) }
func (*pipes) LocalAddr() net.Addr              { return &net.UnixAddr{Net: "pipe"} }
func (*pipes) RemoteAddr() net.Addr             { return &net.UnixAddr{Net: "pipe"} }
func (*pipes) SetDeadline(time.Time) error      { return nil }
func (*pipes) SetReadDeadline(time.Time) error  { return nil }
func (*pipes) SetWriteDeadline(time.Time) error { return nil }
