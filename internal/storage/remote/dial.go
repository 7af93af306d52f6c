package remote

import (
	"context"
	"net"
	"time"
)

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
