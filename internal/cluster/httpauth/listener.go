package httpauth

import (
	"context"
	"crypto/tls"
	"net"
	"sync"
	"syscall"
	"time"
)

// tlsHandshakeRecord is the first byte that a TLS client sends. No HTTP request starts with it.
const tlsHandshakeRecord = 0x16

// A dualListener accepts both TLS and plain connections on one port, so that a daemon's data is encrypted while its
// probes and metrics stay plain HTTP. It waits for each connection's first byte in a goroutine of its own, so a silent
// peer holds up nobody else.
type dualListener struct {
	net.Listener
	config   *tls.Config
	accepted chan acceptResult
	open     context.Context
	stop     context.CancelFunc
	workers  sync.WaitGroup
}

type acceptResult struct {
	conn net.Conn
	err  error
}

func newDualListener(inner net.Listener, config *tls.Config) *dualListener {
	l := &dualListener{Listener: inner, config: config, accepted: make(chan acceptResult)}
	l.open, l.stop = context.WithCancel(context.Background())
	l.workers.Go(func() {
		for l.open.Err() == nil {
			conn, err := inner.Accept()
			if err != nil {
				l.deliver(acceptResult{err: err}) // net/http pauses if the error is temporary.
			} else {
				l.workers.Go(func() { l.classify(conn.(*net.TCPConn)) })
			}
		}
	})
	return l
}

func (l *dualListener) classify(conn *net.TCPConn) {
	keep := context.AfterFunc(l.open, func() { _ = conn.Close() })
	first, ok := peek(conn)
	keep()
	result := acceptResult{conn: conn}
	if first == tlsHandshakeRecord {
		result.conn = tls.Server(conn, l.config)
	}
	if !ok || !l.deliver(result) {
		_ = conn.Close()
	}
}

// peek returns a connection's first byte and leaves it unread. A plain connection then needs no wrapper, which would
// keep net/http from having the kernel send files.
func peek(conn *net.TCPConn) (first byte, ok bool) {
	raw, err := conn.SyscallConn()
	if err != nil || conn.SetReadDeadline(time.Now().Add(headerTimeout)) != nil {
		return 0, false
	}
	var buffer [1]byte
	err = raw.Read(func(fd uintptr) bool {
		n, _, err := syscall.Recvfrom(int(fd), buffer[:], syscall.MSG_PEEK)
		ok = n == 1
		return err != syscall.EAGAIN
	})
	return buffer[0], ok && err == nil && conn.SetReadDeadline(time.Time{}) == nil
}

func (l *dualListener) deliver(result acceptResult) bool {
	select {
	case l.accepted <- result:
		return true
	case <-l.open.Done():
		return false
	}
}

func (l *dualListener) Accept() (net.Conn, error) {
	select {
	case result := <-l.accepted:
		return result.conn, result.err
	case <-l.open.Done():
		return nil, net.ErrClosed
	}
}

func (l *dualListener) Close() error {
	l.stop()
	defer l.workers.Wait()
	return l.Listener.Close()
}
