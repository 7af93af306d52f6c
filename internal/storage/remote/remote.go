// Package remote holds what the network stores share: retries of transient errors, a reader that resumes
// after a broken connection, locks that are leases, and connections that time out when they stall.
package remote

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// MaxRetries is how often Retry repeats a call. The waits add up to about two seconds.
const MaxRetries = 6

// A TransientError is a network or server failure that may not recur on a retry.
type TransientError struct{ Err error }

func (e TransientError) Error() string { return e.Err.Error() }

func (e TransientError) Unwrap() error { return e.Err }

// IsTransient reports whether err wraps a TransientError.
func IsTransient(err error) bool {
	_, ok := errors.AsType[TransientError](err)
	return ok
}

// NeverConnected reports whether a request failed while dialing, so that the server cannot have seen it.
func NeverConnected(err error) bool {
	netErr, ok := errors.AsType[*net.OpError](err)
	return ok && netErr.Op == "dial"
}

// NewBackOff returns waits that double from about 40 ms to at most 5 s, with jitter.
func NewBackOff() *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: 36 * time.Millisecond, RandomizationFactor: 1.0 / 3, Multiplier: 2, MaxInterval: 3750 * time.Millisecond}
}

// Retry repeats call while retryable accepts its error, at most MaxRetries times.
func Retry[T any](ctx context.Context, retryable func(error) bool, call func() (T, error)) (T, error) {
	return backoff.Retry(ctx, func() (T, error) {
		result, err := call()
		if err != nil && !retryable(err) {
			err = backoff.Permanent(err)
		}
		return result, err
	}, backoff.WithBackOff(NewBackOff()), backoff.WithMaxTries(1+MaxRetries))
}

// stallTime is how long a connection may make no progress while a Read or Write waits for it.
const stallTime = 65 * time.Second

// Dial returns a connection that fails when the server stalls. Time spent between calls does not count, so a
// slow mapper causes no timeout.
func Dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return deadlineConn{conn}, nil
}

type deadlineConn struct{ net.Conn }

func (c deadlineConn) Read(p []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(stallTime)) // If this fails, so does the Read.
	return c.Conn.Read(p)
}

// Write also extends the deadline of a Read that is waiting for the response.
func (c deadlineConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(stallTime))
	return c.Conn.Write(p)
}
