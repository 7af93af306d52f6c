// Package bus connects clients, the coordinator and executors over NATS. It starts the embedded
// server, carries messages of any size, and keeps the journal and the blobs. What the messages say
// is package wire's.
package bus

import (
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
)

// startTimeout is generous, for a loaded machine: starting takes a few milliseconds.
const startTimeout = 30 * time.Second

// A Server is a NATS server inside this process, with no port.
type Server struct {
	nats *server.Server
}

// StartServer starts a Server whose JetStream keeps its files under dir.
func StartServer(dir string, log zerolog.Logger) (*Server, error) {
	embedded, err := server.NewServer(&server.Options{
		DontListen: true,
		NoSigs:     true,
		JetStream:  true,
		StoreDir:   dir,
	})
	if err != nil {
		return nil, fmt.Errorf("start NATS: %w", err)
	}
	logger := &serverLog{log: log, fatal: make(chan error, 1)}
	embedded.SetLogger(logger, false, false)
	embedded.Start()

	s := &Server{embedded}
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

// Connect opens a connection to the server.
func (s *Server) Connect(blobs Blobs) (*Conn, error) {
	conn, err := nats.Connect("", nats.InProcessServer(s.nats), nats.Timeout(startTimeout), nats.MaxReconnects(-1),
		// The default handler prints to stderr, and every receiver already copes with lost messages.
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	if err != nil {
		return nil, fmt.Errorf("connect to NATS: %w", err)
	}
	return &Conn{nats: conn, Blobs: blobs}, nil
}

// Close stops the server and waits for it.
func (s *Server) Close() {
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
}

// serverLog passes the server's log on, and keeps its first fatal error, on which the stock logger
// would end the process.
type serverLog struct {
	log   zerolog.Logger
	fatal chan error
}

func (l *serverLog) Tracef(string, ...any)              {}
func (l *serverLog) Debugf(string, ...any)              {}
func (l *serverLog) Noticef(format string, args ...any) { l.log.Trace().Msgf(format, args...) }
func (l *serverLog) Warnf(format string, args ...any)   { l.log.Warn().Msgf(format, args...) }
func (l *serverLog) Errorf(format string, args ...any)  { l.log.Error().Msgf(format, args...) }

func (l *serverLog) Fatalf(format string, args ...any) {
	select {
	case l.fatal <- fmt.Errorf(format, args...):
	default:
	}
}
