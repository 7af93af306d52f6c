package fetch

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"
)

const (
	defaultStreams = 16
	defaultStall   = 15 * time.Second
)

// Options configure a Client.
type Options struct {
	Token string
	// TLS is used for https addresses.
	TLS *tls.Config
	// Transport, if set, sends the requests, and TLS is then not used.
	Transport http.RoundTripper
	// Streams limits the requests in flight, and also the idle connections. Zero means 16.
	Streams int
	// Stall is how long a server may send nothing. Zero means 15 seconds.
	Stall time.Duration
}

// A Client copies segments. It is safe for concurrent use.
type Client struct {
	http    *http.Client
	token   string
	stall   time.Duration
	streams chan struct{}
}

// An Error says that a server did not deliver an output's segment.
type Error struct {
	Output string
	// Gone means that the server answered, but lacks the segment or has it corrupt.
	Gone bool
	Err  error
}

func (e *Error) Error() string { return fmt.Sprintf("copy map output %s: %v", e.Output, e.Err) }

func (e *Error) Unwrap() error { return e.Err }

// NewClient makes a Client. It never goes through a proxy.
func NewClient(options Options) *Client {
	streams := cmp.Or(options.Streams, defaultStreams)
	if options.Transport == nil {
		options.Transport = &http.Transport{TLSClientConfig: options.TLS, MaxIdleConns: streams, IdleConnTimeout: 30 * time.Second, DisableCompression: true}
	}
	return &Client{
		http:    &http.Client{Transport: options.Transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
		token:   options.Token,
		stall:   cmp.Or(options.Stall, defaultStall),
		streams: make(chan struct{}, streams),
	}
}

// Close closes the idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Copy fetches one partition of each of the outputs, in order, from the Handler at the base URL address, and
// returns how many it fetched. For each it calls receive, which must call fill once and keep what fill wrote
// only if it succeeds. A failure of the server or the network is an *Error.
func (c *Client) Copy(ctx context.Context, address string, partition int, outputs []string,
	receive func(index int, segment Segment, fill func(io.Writer) error) error,
) (copied int, err error) {
	select {
	case c.streams <- struct{}{}:
		defer func() { <-c.streams }()
	case <-ctx.Done():
		return 0, context.Cause(ctx)
	}
	for batch := range slices.Chunk(outputs, maxOutputs) {
		t := &transfer{ctx: ctx, client: c, address: address, remaining: request{Partition: partition, Outputs: batch}}
		for len(t.remaining.Outputs) > 0 && err == nil {
			err = t.next(func(segment Segment, fill func(io.Writer) error) error { return receive(copied, segment, fill) })
			if err == nil {
				copied++
			}
		}
		t.disconnect()
		if err != nil {
			break
		}
	}
	if _, blamed := errors.AsType[*Error](err); blamed && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return copied, err
}
