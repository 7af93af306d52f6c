package bus

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"sluice/internal/cluster/tokentls"
	"sluice/internal/fault"
)

const (
	connectTimeout = 5 * time.Second
	reconnectWait  = 250 * time.Millisecond
	// The client drops a connection after three unanswered pings. That leaves an executor time to reach another
	// server before the coordinator declares it lost.
	pingInterval = 2 * time.Second
)

// TokenAdvice tells a user where to find the cluster's token.
const TokenAdvice = "give the coordinator's in SLUICE_TOKEN or --token-file; one that it made is the file token in its --data folder"

// clearAdvice tells a user how to keep the token from crossing the network in the clear, on its way to their own NATS.
const clearAdvice = "give it TLS, or a password of its own and name it as nats://USER:PASSWORD@HOST:PORT in sluice.toml"

// An Endpoint is the address of a NATS server or cluster, and the credentials for it.
type Endpoint struct {
	// URL names one server, or several with commas between.
	URL string
	// Token is not sent if there is a Credentials file, or a user in the URL. Beyond loopback it is sent only inside TLS,
	// unless the server is known to be the user's own.
	Token       string
	Credentials string
	// External is set if the user has said that the server is their own, and not a coordinator's.
	External bool
	// TLS has the user's authorities and certificate. If it is set, the connection requires TLS even on loopback.
	TLS *tls.Config
	Log zerolog.Logger
}

// Servers parses the URL.
func (e Endpoint) Servers() ([]*url.URL, error) {
	var servers []*url.URL
	for text := range strings.SplitSeq(e.URL, ",") {
		if text = strings.TrimSpace(text); !strings.Contains(text, "://") {
			text = "nats://" + text
		}
		server, err := url.Parse(text)
		if err != nil || server.Hostname() == "" || (server.Scheme != "nats" && server.Scheme != "tls") {
			return nil, errors.New("expected nats://HOST:PORT, or several with commas between")
		}
		servers = append(servers, server)
	}
	return servers, nil
}

// String returns the URL without any user or password.
func (e Endpoint) String() string {
	servers, _ := e.Servers()
	names := make([]string, len(servers))
	for i, server := range servers {
		names[i] = server.Scheme + "://" + server.Host
	}
	return strings.Join(names, ",")
}

// Dial makes one attempt to connect. Once connected, the Conn reconnects by itself.
func Dial(endpoint Endpoint) (*Conn, error) {
	conn, err := nats.Connect(endpoint.URL, endpoint.options()...)
	if err != nil {
		return nil, endpoint.explain(err)
	}
	return newConn(conn, nil)
}

// Await is DialWithin with no timeout, for a daemon.
func Await(ctx context.Context, endpoint Endpoint) (*Conn, error) {
	return DialWithin(ctx, endpoint, 0, func(err error) { endpoint.Log.Info().Err(err).Msg("waiting for the cluster") })
}

// DialWithin retries Dial until the server is up or the timeout passes. A zero timeout means no limit. It calls
// waiting() after the first failure. An authentication or TLS error is returned at once.
func DialWithin(ctx context.Context, endpoint Endpoint, timeout time.Duration, waiting func(error)) (*Conn, error) {
	var first sync.Once
	return backoff.Retry(ctx, func() (*Conn, error) {
		conn, err := Dial(endpoint)
		if isRejection(err) {
			return nil, backoff.Permanent(err)
		} else if err != nil {
			first.Do(func() { waiting(err) })
		}
		return conn, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(reconnectWait)), backoff.WithMaxElapsedTime(timeout))
}

func (e Endpoint) options() []nats.Option {
	var loggedRejection atomic.Bool
	logRejection := func(err error) {
		if !loggedRejection.Swap(true) {
			e.Log.Error().Err(err).Msg("NATS rejects this process")
		}
	}
	mayBeClear := !e.asksForTLS()
	dialer := &dialer{clearOnLoopback: mayBeClear, clearElsewhere: mayBeClear && e.isUsersOwn()}
	dialer.onExposed = sync.OnceFunc(e.warnOfClearToken)
	options := []nats.Option{
		nats.SetCustomDialer(dialer), nats.Secure(tokentls.Client(e.Token, e.TLS, func() net.IP { return dialer.remote })),
		nats.Name("sluice"), nats.Timeout(connectTimeout), nats.PingInterval(pingInterval),
		nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(), nats.ReconnectWait(reconnectWait), nats.ReconnectJitter(reconnectWait, reconnectWait),
		// Do not buffer while disconnected: a message must fail now rather than arrive minutes late.
		nats.ReconnectBufSize(-1), nats.FlusherTimeout(2 * connectTimeout),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				e.Log.Warn().Err(err).Msg("lost the connection to NATS")
			}
		}),
		nats.ReconnectHandler(func(conn *nats.Conn) {
			loggedRejection.Store(false)
			e.Log.Info().Str("server", conn.ConnectedAddr()).Msg("connected to NATS again")
		}),
		nats.ReconnectErrHandler(func(_ *nats.Conn, err error) {
			if isRejection(err) {
				logRejection(e.explain(err))
			}
		}),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if isRejection(err) || errors.Is(err, nats.ErrPermissionViolation) {
				logRejection(err)
			}
		}),
	}
	if e.Credentials != "" {
		options = append(options, nats.UserCredentials(e.Credentials))
	} else if !e.hasOwnCredentials() {
		options = append(options, nats.Token(e.Token))
	}
	return options
}

// hasOwnCredentials reports whether the server is given a secret other than the cluster's token.
func (e Endpoint) hasOwnCredentials() bool {
	return e.Credentials != "" || strings.Contains(e.URL, "@")
}

// isUsersOwn reports whether the user's settings show that the server is not a coordinator's, which has one address and
// takes only the token. What a server says of itself proves nothing.
func (e Endpoint) isUsersOwn() bool {
	return e.External || e.hasOwnCredentials() || strings.Contains(e.URL, ",")
}

func (e Endpoint) warnOfClearToken() {
	if !e.hasOwnCredentials() {
		e.Log.Warn().Msg("your NATS has no TLS, so the cluster's token crosses the network in the clear, and lets whoever reads it in; to secure NATS, " + clearAdvice)
	}
}

func (e Endpoint) asksForTLS() bool { return e.TLS != nil || strings.Contains(e.URL, "tls://") }

func isRejection(err error) bool { return isAuthError(err) || isTLSError(err) }

func isAuthError(err error) bool {
	return errors.Is(err, tokentls.ErrOtherToken) ||
		errors.Is(err, nats.ErrAuthorization) || errors.Is(err, nats.ErrAuthExpired) || errors.Is(err, nats.ErrAuthRevoked)
}

func isTLSError(err error) bool {
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	return unverified || errors.Is(err, nats.ErrSecureConnWanted)
}

func (e Endpoint) explain(err error) error {
	failure := fault.New(fault.Unreachable, "cannot reach the cluster at %s: %w", e, err)
	switch {
	case errors.Is(err, nats.ErrAuthorization) && strings.Contains(e.URL, "@"):
		failure.Message = "the cluster at " + e.String() + " refused the credentials in its URL"
	case isAuthError(err) && e.Credentials != "":
		failure.Message = "the cluster at " + e.String() + " refused the credentials in " + e.Credentials
	case isAuthError(err):
		failure.Message = "the cluster at " + e.String() + " refused the token"
		if e.Token == "" {
			failure.Message = "the cluster at " + e.String() + " needs a token"
		}
		failure.Next = TokenAdvice
	case errors.Is(err, nats.ErrSecureConnWanted) && e.asksForTLS():
		failure.Message = "the cluster at " + e.String() + " offers no TLS"
		failure.Next = "give its NATS a certificate, or leave out the TLS settings here"
	case errors.Is(err, nats.ErrSecureConnWanted):
		failure.Message = "the cluster at " + e.String() + " does not encrypt, so the token was not sent to it"
		failure.Next = "if that is a coordinator of an earlier release, upgrade it; if it is your own NATS, " + clearAdvice
	case isTLSError(err):
		failure.Next = "name the authority that signed its certificate with --tls-ca, and use a host name that the certificate lists"
	default:
		failure.Next = "check the address, and that the coordinator is running"
	}
	return failure
}

// LocalIP returns this machine's address on its connection to the server, or nil while disconnected.
func (c *Conn) LocalIP() net.IP {
	host, _, _ := net.SplitHostPort(c.nats.LocalAddr())
	return net.ParseIP(host)
}

// RequiresAuth reports whether the server asks its clients for a secret or a certificate.
func (c *Conn) RequiresAuth() bool {
	showsCertificate := c.nats.Opts.TLSConfig != nil && len(c.nats.Opts.TLSConfig.Certificates) > 0
	return c.nats.AuthRequired() || c.nats.TLSRequired() && showsCertificate
}

// CheckServer returns an error if an external NATS server lacks something that Sluice needs.
func (c *Conn) CheckServer() error {
	var major, minor int
	version := c.nats.ConnectedServerVersion()
	_, _ = fmt.Sscanf(version, "%d.%d", &major, &minor)
	hasJetStream, _ := c.nats.ConnectedServerJetStream()
	switch {
	case !c.nats.IsConnected():
		return fault.New(fault.Unreachable, "lost the connection to NATS")
	case major < 2 || (major == 2 && minor < 12):
		return fault.New(fault.Refused, "the NATS server has version %s, and Sluice needs 2.12 or later", version)
	case c.nats.ConnectedServerName() == embeddedName:
		return fault.New(fault.Refused, "that NATS server is inside another coordinator, and ends with it; standbys need a NATS cluster of your own")
	case !hasJetStream:
		return fault.New(fault.Refused, "the NATS server runs without JetStream; start it with -js")
	}
	return nil
}
