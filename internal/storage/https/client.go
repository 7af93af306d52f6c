package https

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"sluice/internal/fault"
	"sluice/internal/storage"
	"sluice/internal/storage/remote"
	"sluice/internal/storage/secreturl"
)

// A client sends GET requests, and decides how long to keep trying one that fails.
type client struct {
	// throttleTime is how long to retry a server that asks for fewer requests, and outageTime one that fails in
	// any other way. Both count from the last byte received.
	throttleTime, outageTime time.Duration
	// pausedUntil has an entry for each host that has ever answered. Its value is the time until which the host's last
	// Retry-After asked for a pause. All requests to the host wait until then, not only the one that was refused.
	pausedUntil sync.Map
}

// transport uses HTTP/1.1 and not HTTP/2, so that concurrent range requests each get their own TCP connection and
// window.
var transport = &http.Transport{
	Proxy: http.ProxyFromEnvironment, DialContext: remote.Dial, DisableCompression: true,
	TLSHandshakeTimeout: 30 * time.Second, IdleConnTimeout: 30 * time.Second, MaxIdleConns: 64, MaxIdleConnsPerHost: 32,
}

var (
	errBadRange  = errors.New("the server rejects the range")
	errThrottled = errors.New("the server is busy")
)

// get makes one request, for the given Range unless that is empty. It returns a response with status 200 or 206.
func (c *client) get(ctx context.Context, t target, byteRange string) (*http.Response, error) {
	if err := c.awaitHost(ctx, t); err != nil {
		return nil, err
	}
	request := (&http.Request{Method: http.MethodGet, URL: t.url, Header: http.Header{}}).WithContext(ctx)
	request.Header.Set("User-Agent", "sluice")
	request.Header.Set("Accept-Encoding", "identity")
	if byteRange != "" {
		request.Header.Set("Range", byteRange)
	}
	cookies, _ := cookiejar.New(nil) // cookiejar.New cannot fail. The jar is needed because some servers set a cookie in a redirect, and require it in the next request.
	response, err := (&http.Client{Transport: transport, CheckRedirect: checkRedirect, Jar: cookies}).Do(request)
	if err != nil {
		return nil, c.networkError(ctx, t, err)
	}
	c.pausedUntil.LoadOrStore(t.url.Host, time.Time{})
	if response.StatusCode == http.StatusOK || response.StatusCode == http.StatusPartialContent {
		return response, nil
	}
	_, _ = io.CopyN(io.Discard, response.Body, 4<<10) // Draining lets the connection be reused. The body is not shown, since it may quote the URL.
	_ = response.Body.Close()
	return nil, c.statusError(t, response)
}

func (c *client) awaitHost(ctx context.Context, t target) error {
	until, _ := c.pausedUntil.Load(t.url.Host)
	if end, _ := until.(time.Time); time.Until(end) > 0 {
		select {
		case <-time.After(time.Until(end)):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// checkRedirect sends a URL's credentials only to its own scheme, host and port.
func checkRedirect(next *http.Request, earlier []*http.Request) error {
	const maxRedirects = 20
	first := earlier[0].URL
	switch {
	case len(earlier) > maxRedirects:
		return fault.New(fault.Final, "the server redirects more than %d times", maxRedirects)
	case first.Scheme == "https" && next.URL.Scheme != "https", !secreturl.IsHTTP(next.URL.Scheme + "://"):
		return fault.New(fault.Final, "the server redirects to %s://%s, which is not secure", next.URL.Scheme, next.URL.Host)
	}
	next.Header.Del("Referer") // It would contain the query.
	next.Header.Del("Authorization")
	isUpgrade := first.Port() == "" && next.URL.Scheme == "https" && next.URL.Host == first.Host
	if next.URL.User == nil && (isUpgrade || next.URL.Scheme == first.Scheme && next.URL.Host == first.Host) {
		next.URL.User = first.User
	}
	return nil
}

// networkError describes a request that got no response, or only part of one.
func (c *client) networkError(ctx context.Context, t target, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if _, ok := errors.AsType[*fault.Error](err); ok {
		return fault.New(fault.Final, "%s: %w", t.location, err)
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fault.New(fault.Final, "%s: %w", t.location, err).WithNext("to trust a private authority, name its certificate in SSL_CERT_FILE on every machine")
	}
	if strings.Contains(err.Error(), "Location header") { // net/http quotes the header, which may be a signed URL.
		return fault.New(fault.Final, "%s: the server redirects to an invalid URL", t.location)
	}
	// The cause is not wrapped, because it may be io.EOF.
	failure := fault.New(fault.Failed, "%s: cannot read from the server: %s", t.location, secreturl.Mask(err.Error(), t.url.String()))
	return remote.TransientError{Err: failure.WithNext("check the URL, the network and any HTTPS_PROXY")}
}

func (c *client) statusError(t target, response *http.Response) error {
	status := "the server answers " + strconv.Itoa(response.StatusCode) + " " + http.StatusText(response.StatusCode)
	var kind error
	switch code := response.StatusCode; {
	case code == http.StatusNotFound, code == http.StatusGone:
		kind = fs.ErrNotExist
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		kind, status = fs.ErrPermission, status+"; check the URL's password or signature, which may have expired"
	case code == http.StatusRequestedRangeNotSatisfiable:
		kind = errBadRange
	case code == http.StatusTooManyRequests, code == http.StatusServiceUnavailable:
		wait := retryAfter(response)
		if wait > c.throttleTime {
			return fault.New(fault.Final, "%s: %s, and asks to wait %v", t.location, status, wait.Round(time.Second)).WithNext("run the job again after that")
		}
		if wait > 0 {
			c.pausedUntil.Store(t.url.Host, time.Now().Add(wait))
		}
		return remote.TransientError{Err: fault.New(fault.Failed, "%s: %w", t.location, storage.WithMessage(errThrottled, status))}
	case code == http.StatusRequestTimeout, code >= http.StatusInternalServerError && code != http.StatusNotImplemented:
		return remote.TransientError{Err: fault.New(fault.Failed, "%s: %s", t.location, status)}
	}
	return &fs.PathError{Op: "get", Path: t.location, Err: storage.WithMessage(kind, status)}
}

// retryAfter reads Retry-After, which is a number of seconds or a time by the server's clock.
func retryAfter(response *http.Response) time.Duration {
	value := response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	until, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	now, _ := http.ParseTime(response.Header.Get("Date"))
	return until.Sub(cmp.Or(now, time.Now()))
}

// withRetries repeats call while its error is transient. A host that has never answered gets only a couple of
// seconds, because its name is probably mistyped.
func withRetries[T any](ctx context.Context, c *client, t target, call func() (T, error)) (T, error) {
	waits := remote.NewBackOff()
	waits.MaxInterval = 15 * time.Second
	var firstFailure time.Time
	retries := 0
	return backoff.Retry(ctx, func() (T, error) {
		result, err := call()
		if err == nil || !remote.IsTransient(err) {
			return result, backoff.Permanent(err)
		}
		firstFailure = cmp.Or(firstFailure, time.Now())
		limit := c.outageTime
		if errors.Is(err, errThrottled) {
			limit = c.throttleTime
		}
		_, hasAnswered := c.pausedUntil.Load(t.url.Host)
		if time.Since(firstFailure) >= limit || !hasAnswered && !t.wasListed && retries >= remote.MaxRetries {
			return result, backoff.Permanent(err)
		}
		retries++
		return result, err
	}, backoff.WithBackOff(waits), backoff.WithMaxElapsedTime(0))
}
