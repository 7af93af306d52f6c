// Package httpauth is both ends of HTTP inside a cluster: a Client that sends the cluster's token,
// and a Server that requires it. Map output, logs, cache entries and node:// files all travel this
// way. The paths and bodies belong to the packages that serve them.
//
// A process makes one Client with NewClient and hands it to everything that calls an executor. A
// daemon calls Listen and adds its handlers to Server.Private.
package httpauth

import (
	"cmp"
	"crypto/tls"
	"net"
	"net/http"
	"syscall"
	"time"
)

// A Client sends requests to the daemons of one cluster. It never uses a proxy or follows a
// redirect, so the token goes only to the address in the request. It is safe for concurrent use.
// A nil Client uses plain HTTP and sends no token.
type Client struct {
	token     string
	transport *http.Transport
}

var anonymous = &Client{transport: &http.Transport{}}

// NewClient returns a Client that sends token. tlsConfig is nil if the cluster uses plain HTTP.
func NewClient(token string, tlsConfig *tls.Config) *Client {
	return &Client{token, &http.Transport{
		DialContext:         (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
		TLSClientConfig:     tlsConfig,
		TLSHandshakeTimeout: 30 * time.Second,
		MaxIdleConnsPerHost: 16,
		MaxIdleConns:        maxIdleConnections(),
		IdleConnTimeout:     30 * time.Second,
		DisableCompression:  true,
	}}
}

// maxIdleConnections leaves nearly all file descriptors to tasks when the process may open only a few.
func maxIdleConnections() int {
	limit := syscall.Rlimit{Cur: 1024}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // On failure, assume the usual limit.
	return int(min(max(limit.Cur/24, 1), 64))
}

// Scheme returns "https" if the cluster uses TLS, and "http" otherwise.
func (c *Client) Scheme() string {
	if c != nil && c.transport.TLSClientConfig != nil {
		return "https"
	}
	return "http"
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
