package bus

import (
	"crypto/rand"
	"crypto/subtle"
	"net"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"sluice/internal/cluster/blob"
	"sluice/internal/protocol"
)

// pipeTimeout is in effect no limit. Whoever carries a Pipe notices when the other end has gone, and closes it.
const pipeTimeout = 24 * time.Hour

// StartPipeServer starts a Server with no network port and no JetStream, which executors reach through Pipe. They may
// send only what an executor needs to, so none can submit a job of its own.
func StartPipeServer(log zerolog.Logger) (*Server, error) {
	token := rand.Text()
	s, err := start(&server.Options{
		DontListen: true, CustomClientAuthentication: ownerOrExecutor(token),
		AuthTimeout: startTimeout.Seconds(), WriteDeadline: pipeTimeout, PingInterval: pipeTimeout,
	}, log)
	if err == nil {
		s.token = token
	}
	return s, err
}

// ownerOrExecutor is the token of the server's own process. A client without it is an executor.
type ownerOrExecutor string

func (token ownerOrExecutor) Check(client server.ClientAuthentication) bool {
	if subtle.ConstantTimeCompare([]byte(client.GetOpts().Token), []byte(token)) != 1 {
		allowed := []string{protocol.HeartbeatSubject, protocol.NodesSubject, nats.InboxPrefix + ">"}
		client.RegisterUser(&server.User{Permissions: &server.Permissions{
			Publish: &server.SubjectPermission{Allow: allowed},
			// A submission may hold the secret address of a notification.
			Subscribe: &server.SubjectPermission{Deny: []string{protocol.RequestSubjects}},
		}})
	}
	return true
}

// Pipe returns a connection to the server, for the caller to carry to a process that calls ConnectPipe.
func (s *Server) Pipe() (net.Conn, error) { return s.nats.InProcessConn() }

// ConnectPipe connects as an executor, over a connection that leads to a Server's Pipe.
func ConnectPipe(dial func() (net.Conn, error), blobs blob.Store) (*Conn, error) {
	return connectThrough(pipeDialer(dial), "", blobs)
}

type pipeDialer func() (net.Conn, error)

func (dial pipeDialer) InProcessConn() (net.Conn, error) { return dial() }
