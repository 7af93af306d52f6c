// Package httpauth is both ends of HTTP inside a cluster: a Client that sends the cluster's token,
// and a Server that requires it. Map output, logs, cache entries and node:// files all travel this
// way. The paths and bodies belong to the packages that serve them.
//
// Beyond loopback both ends insist on TLS, with the user's certificates or else with keys that package tokentls derives
// from the token. Without certificates the same port also answers plain HTTP, for web pages, metrics and probes.
//
// A process makes one Client with NewClient and hands it to everything that calls an executor. A
// daemon calls Listen and adds its handlers to Server.Private.
package httpauth

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"syscall"
	"time"

	"sluice/internal/cluster/tokentls"
)

const (
	dialTimeout = 5 * time.Second
	// handshakeTimeout allows for a daemon on a heavily loaded machine.
	handshakeTimeout = 30 * time.Second
)

// errUnencrypted is the reason for not connecting to an http:// address beyond loopback.
var errUnencrypted = errors.New("that address is not encrypted, so the token is not sent to it")

// A Client sends requests to the daemons of one cluster. It never uses a proxy or follows a
// redirect, so the token goes only to the address in the request. It is safe for concurrent use.
// A nil Client uses plain HTTP and sends no token.
type Client struct {
	token     string
	transport *http.Transport
}

var anonymous = &Client{transport: &http.Transport{}}

// NewClient returns a Client that sends token. own has the user's authorities and certificate, and may be nil.
func NewClient(token string, own *tls.Config) *Client {
	c := NewTunnelClient(token, (&net.Dialer{Timeout: dialTimeout, Control: requireLoopback}).DialContext)
	c.transport.DialTLSContext = func(ctx context.Context, _, address string) (net.Conn, error) {
		return dialTLS(ctx, address, token, own)
	}
	return c
}

// NewTunnelClient returns a Client that sends http:// requests, for any host, over the connections that dial makes.
// Those must already be private.
func NewTunnelClient(token string, dial func(ctx context.Context, network, address string) (net.Conn, error)) *Client {
	return &Client{token, &http.Transport{
		DialContext:         dial,
		MaxIdleConnsPerHost: 16,
		MaxIdleConns:        maxIdleConnections(),
		IdleConnTimeout:     30 * time.Second,
		DisableCompression:  true,
	}}
}

// requireLoopback is called with each address that a host's name resolves to, before connecting.
func requireLoopback(_, address string, _ syscall.RawConn) error {
	if !isLoopback(address) {
		return errUnencrypted
	}
	return nil
}

func isLoopback(ipAndPort string) bool {
	address, err := netip.ParseAddrPort(ipAndPort)
	return err == nil && address.Addr().IsLoopback()
}

func dialTLS(ctx context.Context, address, token string, own *tls.Config) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	config := tokentls.Client(token, own, func() net.IP { return conn.RemoteAddr().(*net.TCPAddr).IP })
	config.ServerName, _, _ = net.SplitHostPort(address)
	encrypted := tls.Client(conn, config)
	if err := encrypted.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return encrypted, nil
}

// maxIdleConnections leaves nearly all file descriptors to tasks when the process may open only a few.
func maxIdleConnections() int {
	limit := syscall.Rlimit{Cur: 1024}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // On failure, assume the usual limit.
	return int(min(max(limit.Cur/24, 1), 64))
}

// RoundTrip sends one request with the token. It implements http.RoundTripper.
func (c *Client) RoundTrip(request *http.Request) (*http.Response, error) {
	c = cmp.Or(c, anonymous)
	if c.token != "" {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", bearerPrefix+c.token)
	}
	return c.transport.RoundTrip(request)
}

// CloseIdleConnections closes the connections that are kept for reuse.
func (c *Client) CloseIdleConnections() { cmp.Or(c, anonymous).transport.CloseIdleConnections() }

// Token returns the cluster's token.
func (c *Client) Token() string { return cmp.Or(c, anonymous).token }
