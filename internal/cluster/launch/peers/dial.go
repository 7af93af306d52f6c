package peers

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"sluice/internal/cluster/tokentls"
)

const (
	// searchWait is how long the first connections to a host wait to learn whether it can be reached directly. A
	// firewall that drops packets would otherwise hold them up for dialTimeout.
	searchWait = 300 * time.Millisecond
	// dialTimeout is well below the time after which a reducer gives up on a host, so that the relay is tried in time.
	dialTimeout = 2 * time.Second
	// searchInterval is how long a host that could not be reached directly is left to the relay.
	searchInterval = 30 * time.Second
)

// keepAlive closes an idle connection within seconds of a cut, so that the next request dials again.
var keepAlive = net.KeepAliveConfig{Enable: true, Idle: 2 * time.Second, Interval: time.Second, Count: 5}

// A route is the outcome of one search for a direct way to a host.
type route struct {
	began time.Time
	// settled is closed when the search has found an address, has failed, or has taken searchWait.
	settled chan struct{}
	address atomic.Pointer[string]
}

// Dial connects to the server of the host whose ID.URL has the given address.
func (e *Endpoint) Dial(ctx context.Context, _, address string) (net.Conn, error) {
	id, err := parseAddress(address)
	if err != nil {
		return nil, err
	}
	r := e.routeTo(id)
	select {
	case <-r.settled:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if direct := r.address.Load(); direct != nil {
		conn, err := e.dialDirectly(ctx, id, *direct)
		if err == nil || ctx.Err() != nil {
			return conn, err
		}
		r.address.Store(nil)
	}
	call, err := e.link.Start(e.ctx, connectOperation, id) // The connection outlives the request that caused it.
	if err != nil {
		return nil, err
	}
	return call, nil
}

// routeTo starts a search if there has been none, or if the last one is old and has no address.
func (e *Endpoint) routeTo(id ID) *route {
	fresh := &route{began: time.Now(), settled: make(chan struct{})}
	stored, existed := e.routes.LoadOrStore(id, fresh)
	old := stored.(*route)
	if existed && (old.address.Load() != nil || time.Since(old.began) < searchInterval || !e.routes.CompareAndSwap(id, old, fresh)) {
		return old
	}
	go e.search(id, fresh) // It ends with the Endpoint's context.
	return fresh
}

// search tries all of a host's addresses at once, and keeps the first that answers.
func (e *Endpoint) search(id ID, r *route) {
	settle := sync.OnceFunc(func() { close(r.settled) })
	defer settle()
	var addresses []string
	if e.link.Do(e.ctx, addressesOperation, id, &addresses) != nil {
		return
	}
	time.AfterFunc(searchWait, settle)
	var tries sync.WaitGroup
	for _, address := range addresses {
		tries.Go(func() {
			if conn, err := e.dialDirectly(e.ctx, id, address); err == nil {
				r.address.CompareAndSwap(nil, &address)
				settle()
				_ = conn.Close()
			}
		})
	}
	tries.Wait()
}

func (e *Endpoint) dialDirectly(ctx context.Context, id ID, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	conn, err := (&net.Dialer{KeepAliveConfig: keepAlive}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	// An empty pool trusts no ordinary certificate.
	encrypted := tls.Client(conn, tokentls.Client(e.secretOf(id), &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS13}, func() net.IP { return nil }))
	if err := encrypted.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return encrypted, nil
}
