package peers

import (
	"context"
	"crypto/tls"
	"io"
	stdlog "log"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"sluice/internal/cluster/launch/link"
	"sluice/internal/cluster/tokentls"
)

// headerTimeout stops a stranger that connects and sends nothing from holding a file descriptor.
const headerTimeout = time.Minute

// An Endpoint is one host's server, and its way to the servers of the others. Call NewEndpoint, serve its Handlers on the
// link, and then call Listen, Serve and at last Close.
type Endpoint struct {
	link  *link.Link
	token string
	// direct is nil if the host has no port of its own.
	direct  net.Listener
	relayed *relayListener
	// listening is closed once direct is final.
	listening chan struct{}
	server    http.Server
	routes    sync.Map // From another host's ID to its *route.

	// ctx ends at Close.
	ctx     context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup
}

// NewEndpoint returns an Endpoint that uses a host's link.
func NewEndpoint(toLauncher *link.Link) *Endpoint {
	e := &Endpoint{link: toLauncher, listening: make(chan struct{})}
	e.ctx, e.stop = context.WithCancel(context.Background())
	e.relayed = &relayListener{ctx: e.ctx, stop: e.stop, conns: make(chan net.Conn)}
	return e
}

// secretOf is the secret of connections to one host. Each host has its own, so a connection that reaches the wrong host
// fails: many machines have the same address on a private bridge.
func (e *Endpoint) secretOf(id ID) string { return e.token + "/" + strconv.Itoa(int(id)) }

// Listen sets the host's identity, and opens a port on all its interfaces if wanted. If that fails, the others use the
// relay.
func (e *Endpoint) Listen(id ID, token string, wantsPort bool) {
	defer close(e.listening)
	e.token = token
	if !wantsPort {
		return
	}
	if listener, err := new(net.ListenConfig).Listen(e.ctx, "tcp", ":0"); err == nil {
		e.direct = tls.NewListener(listener, tokentls.Server(e.secretOf(id)))
	}
}

// Serve starts to answer the other hosts' requests.
func (e *Endpoint) Serve(handler http.Handler) {
	e.server.Handler, e.server.ReadHeaderTimeout, e.server.ErrorLog = handler, headerTimeout, stdlog.New(io.Discard, "", 0)
	for _, listener := range []net.Listener{e.relayed, e.direct} {
		if listener != nil {
			e.workers.Go(func() { _ = e.server.Serve(listener) }) // If the port fails, the others use the relay.
		}
	}
}

// Close closes the port and the server's connections.
func (e *Endpoint) Close() {
	e.stop()
	_ = e.server.Close()
	if e.direct != nil {
		_ = e.direct.Close() // The server has closed it, if Serve was called.
	}
	e.workers.Wait()
}

// Handlers returns the operations that the Relay calls.
func (e *Endpoint) Handlers() link.Handlers {
	return link.Handlers{addressesOperation: link.Answer(e.addresses), connectOperation: link.Handle(e.relayed.deliver)}
}

// addresses returns every HOST:PORT at which another machine might reach this one.
func (e *Endpoint) addresses(ctx context.Context, _ ID) (addresses []string, err error) {
	select {
	case <-e.listening:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if e.direct == nil {
		return nil, nil
	}
	port := strconv.Itoa(e.direct.Addr().(*net.TCPAddr).Port)
	own, err := net.InterfaceAddrs()
	for _, address := range own {
		if network, ok := address.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
			addresses = append(addresses, net.JoinHostPort(network.IP.String(), port))
		}
	}
	return addresses, err
}

// A relayListener hands the calls that the Relay makes to an HTTP server.
type relayListener struct {
	ctx   context.Context
	stop  context.CancelFunc
	conns chan net.Conn
}

// deliver returns when the server has closed the connection.
func (l *relayListener) deliver(ctx context.Context, _ ID, call *link.Call) error {
	ctx, closed := context.WithCancel(ctx)
	defer closed()
	defer context.AfterFunc(l.ctx, closed)()
	select {
	case l.conns <- relayedConn{call, closed}:
		<-ctx.Done()
	case <-ctx.Done():
	}
	return call.Close()
}

func (l *relayListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (l *relayListener) Close() error {
	l.stop()
	return nil
}

func (*relayListener) Addr() net.Addr { return &net.UnixAddr{Net: "relay"} }

type relayedConn struct {
	net.Conn
	closed func()
}

func (c relayedConn) Close() error {
	defer c.closed()
	return c.Conn.Close()
}
