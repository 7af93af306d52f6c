package bus

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"time"
)

// A dialer decides, for each connection to a NATS server, whether it may stay unencrypted.
//
// A server greets a client in the clear, with a line that says whether it requires TLS, and the client then sends its
// credentials. The client library is always told to insist on TLS, so that a greeting cannot talk it out of encrypting.
// The dialer waives that only on loopback, or for a server that the user's settings show to be their own. The
// library makes one connection at a time.
type dialer struct {
	// clearOnLoopback and clearElsewhere say where a server may go without TLS.
	clearOnLoopback, clearElsewhere bool
	// onExposed is called for each unencrypted connection that leaves this machine.
	onExposed func()

	// remote and inClear describe the latest connection.
	remote  net.IP
	inClear bool
}

// maxGreeting allows for the addresses of a very large NATS cluster.
const maxGreeting = 64 << 10

// Dial implements nats.CustomDialer.
func (d *dialer) Dial(network, address string) (net.Conn, error) {
	conn, err := net.DialTimeout(network, address, connectTimeout)
	if err != nil {
		return nil, err
	}
	d.remote, d.inClear = conn.RemoteAddr().(*net.TCPAddr).IP, false
	if !d.clearElsewhere && (!d.clearOnLoopback || !d.remote.IsLoopback()) {
		return conn, nil
	}
	_ = conn.SetReadDeadline(time.Now().Add(connectTimeout)) // The library sets its own deadline next.
	rest := bufio.NewReaderSize(conn, maxGreeting)
	greeting, err := rest.ReadSlice('\n')
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	d.inClear = !bytes.Contains(greeting, []byte(`"tls_required":true`))
	if d.inClear && !d.remote.IsLoopback() {
		d.onExposed()
	}
	if d.inClear {
		// The library gives up on a server that offers no TLS before it asks SkipTLSHandshake.
		greeting = bytes.Replace(greeting, []byte("{"), []byte(`{"tls_available":true,`), 1)
	}
	return replayingConn{conn, io.MultiReader(bytes.NewReader(bytes.Clone(greeting)), rest)}, nil
}

// SkipTLSHandshake is asked by the library before it encrypts the latest connection.
func (d *dialer) SkipTLSHandshake() bool { return d.inClear }

// A replayingConn gives its reader the greeting that the dialer has already read.
type replayingConn struct {
	net.Conn
	reader io.Reader
}

func (c replayingConn) Read(p []byte) (int, error) { return c.reader.Read(p) }
