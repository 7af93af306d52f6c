package storage

import (
	"context"
	"net"
	"time"
)

// stallTime is how long a server may take and give nothing while a call waits for it.
const stallTime = 65 * time.Second

// dial connects to a server whose silence, unlike a slow reader on this side, is an error.
func dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return impatientConn{conn}, nil
}

type impatientConn struct{ net.Conn }

func (c impatientConn) Read(p []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(stallTime)) // It fails only if the call does.
	return c.Conn.Read(p)
}

// Write also gives more time to a Read that is waiting for the answer.
func (c impatientConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(stallTime))
	return c.Conn.Write(p)
}
