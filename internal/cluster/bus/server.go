// Package bus carries messages between clients, the coordinator and executors over NATS. It also runs the embedded
// NATS server. Package protocol defines the messages, and package stream handles what NATS stores.
//
// Get a Conn from Dial, or from Server.Connect in the server's own process. Then use Publish or Request to send,
// and Subscribe and Decode to receive.
package bus

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"sluice/internal/cluster/blob"
	"sluice/internal/cluster/tokentls"
)

// startTimeout allows for a heavily loaded machine. Starting normally takes a few milliseconds.
const startTimeout = 30 * time.Second

// embeddedName is the name of an embedded server. CheckServer uses it to recognise another coordinator's.
const embeddedName = "sluice-embedded"

// A Server is a NATS server inside this process.
type Server struct {
	nats  *server.Server
	token string
	log   *serverLog
}

// ListenOptions say how a Server accepts connections from other processes.
type ListenOptions struct {
	// Address is HOST:PORT. Port 0 picks a free port.
	Address string
	Token   string
	// TLS has the user's certificate, and makes every client use TLS. If it is nil, the keys come from the token, and a
	// server that listens on loopback also accepts clients in the clear.
	TLS *tls.Config
}

// StartServer starts a Server with no network port. JetStream keeps its files under dir. If dir is empty,
// JetStream is off and the server only passes messages.
func StartServer(dir string, log zerolog.Logger) (*Server, error) {
	return start(&server.Options{DontListen: true, StoreDir: dir}, log)
}

// Serve starts a Server that syncs each write before it acknowledges it. NATS does not lock dir,
// and two servers that share it lose data: the caller must hold a lock.
func Serve(dir string, port ListenOptions, log zerolog.Logger) (*Server, error) {
	address, err := net.ResolveTCPAddr("tcp", port.Address)
	if err != nil {
		return nil, fmt.Errorf("start NATS: %w", err)
	}
	options := &server.Options{
		ServerName: embeddedName, StoreDir: dir, SyncAlways: true, Port: cmp.Or(address.Port, server.RANDOM_PORT),
		Authorization: port.Token, TLSConfig: cmp.Or(port.TLS, tokentls.Server(port.Token)),
		AllowNonTLS: port.TLS == nil && address.IP.IsLoopback(),
		// Only the periodic sync frees the space of messages deleted from the middle of a stream.
		SyncInterval: 10 * time.Second,
		// The default of two seconds rejects clients on a busy machine.
		AuthTimeout: connectTimeout.Seconds(), TLSTimeout: connectTimeout.Seconds(),
	}
	if address.IP != nil {
		options.Host = address.IP.String()
	}
	return start(options, log)
}

func start(options *server.Options, log zerolog.Logger) (*Server, error) {
	options.NoSigs, options.JetStream = true, options.StoreDir != ""
	embedded, err := server.NewServer(options)
	if err != nil {
		return nil, fmt.Errorf("start NATS: %w", err)
	}
	logger := &serverLog{log: log, fatal: make(chan error, 1)}
	embedded.SetLogger(logger, false, false)
	embedded.Start()

	s := &Server{embedded, options.Authorization, logger}
	select {
	case err = <-logger.fatal:
	default:
		if embedded.ReadyForConnections(startTimeout) {
			return s, nil
		}
		err = errors.New("not ready in time")
	}
	s.Close()
	return nil, fmt.Errorf("start NATS: %w", err)
}

// Connect opens an in-process connection. If blobs is nil, it uses the server's object store.
func (s *Server) Connect(blobs blob.Store) (*Conn, error) {
	return connectThrough(s.nats, s.token, blobs)
}

func connectThrough(provider nats.InProcessConnProvider, token string, blobs blob.Store) (*Conn, error) {
	conn, err := nats.Connect("", nats.InProcessServer(provider), nats.Token(token), nats.Timeout(startTimeout), nats.MaxReconnects(-1),
		// The default handler prints to stderr, and every receiver already copes with lost messages.
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	if err != nil {
		return nil, fmt.Errorf("connect to NATS: %w", err)
	}
	return newConn(conn, blobs)
}

// Address is the HOST:PORT at which the server listens.
func (s *Server) Address() string { return s.nats.Addr().String() }

// StorageHealthy reports whether JetStream still works. After a failed write, as on a full disk, the server
// disables JetStream or that one stream until it is restarted.
func (s *Server) StorageHealthy() bool {
	return s.nats.JetStreamEnabled() && !s.log.streamStopped.Load()
}

// Close stops the server and waits for it.
func (s *Server) Close() {
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
}

// serverLog forwards the server's log, and records its first fatal error. The default logger would exit the
// process.
type serverLog struct {
	log   zerolog.Logger
	fatal chan error
	// streamStopped is set from a log line, because nothing else shows it: the stream just stops answering, and
	// the server's health check also fails while a stream is being created.
	streamStopped atomic.Bool
}

func (l *serverLog) Tracef(string, ...any)              {}
func (l *serverLog) Debugf(string, ...any)              {}
func (l *serverLog) Noticef(format string, args ...any) { l.log.Trace().Msgf(format, args...) }
func (l *serverLog) Warnf(format string, args ...any)   { l.log.Warn().Msgf(format, args...) }

func (l *serverLog) Errorf(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if strings.Contains(message, "TLS handshake error") {
		// A probe or a load balancer hangs up without a word. Only an error from TLS itself shows that a client really tried.
		if strings.Contains(message, "tls: ") {
			l.log.Warn().Str("detail", message).Msg("a client could not connect: it may have another token, other TLS settings or an earlier release")
		}
		return
	}
	l.log.Error().Msg(message)
	if strings.Contains(strings.ToLower(message), "critical write error") {
		l.streamStopped.Store(true)
	}
}

func (l *serverLog) Fatalf(format string, args ...any) {
	select {
	case l.fatal <- fmt.Errorf(format, args...):
	default:
	}
}
