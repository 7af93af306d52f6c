package journal

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/google/uuid"
	"github.com/nats-io/nats.go/jetstream"

	"sluice/internal/cluster/stream"
)

const (
	leaseBucket = "sluice-lease"
	leaseKey    = "leader"
	// renewals is how many times a lease is renewed within its term.
	renewals = 5
	// leasePoll is how often a standby tries for the lease.
	leasePoll = 200 * time.Millisecond
	retryWait = 100 * time.Millisecond
)

// A Lease elects one of several coordinators as the leader. It only stops them from taking over from each other
// endlessly: safety comes from the journal's fencing.
//
// The lease is a key in a bucket whose entries expire, because a per-key TTL is dropped by the key's first update. Only
// a successful write counts as holding it, because a read may be stale.
type Lease struct {
	bucket   jetstream.KeyValue
	holder   []byte
	term     time.Duration
	revision uint64
	// sent is when the last write that succeeded was sent.
	sent atomic.Pointer[time.Time]
}

// OpenLease creates the lease's bucket if it is missing. Replicas are as for Provision.
func OpenLease(ctx context.Context, streams *stream.Client, term time.Duration, replicas int) (*Lease, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*stream.RequestTimeout)
	defer cancel()
	config := jetstream.KeyValueConfig{Bucket: leaseBucket, TTL: term, Replicas: streams.Replicas(replicas)}
	if existing, err := streams.JetStream.Stream(ctx, "KV_"+leaseBucket); err == nil && replicas == 0 {
		config.Replicas = existing.CachedInfo().Config.Replicas
	}
	bucket, err := streams.JetStream.CreateOrUpdateKeyValue(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("make the bucket %s with %d replicas: %w", leaseBucket, config.Replicas, err)
	}
	return &Lease{bucket: bucket, holder: []byte(uuid.NewString()), term: term}, nil
}

// Acquire waits until this process holds the lease. It calls waiting once if another process has it.
func (l *Lease) Acquire(ctx context.Context, waiting func()) error {
	waiting = sync.OnceFunc(waiting)
	_, err := backoff.Retry(ctx, func() (any, error) {
		err := l.write(ctx, func(ctx context.Context) (uint64, error) { return l.bucket.Create(ctx, leaseKey, l.holder) })
		if err == nil || l.renew(ctx) == nil {
			return nil, nil
		}
		if errors.Is(err, jetstream.ErrKeyExists) {
			waiting()
		}
		return nil, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(leasePoll)), backoff.WithMaxElapsedTime(0))
	return err
}

// Keep renews the lease until ctx ends or the lease is lost.
func (l *Lease) Keep(ctx context.Context) {
	for wait := l.term / renewals; ; {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return
		}
		if !l.Held() {
			return
		}
		wait = l.term / renewals
		if l.renew(ctx) != nil {
			wait = retryWait
		}
	}
}

// Held reports whether the lease cannot have expired yet. It may be called from any goroutine.
func (l *Lease) Held() bool {
	sent := l.sent.Load()
	return sent != nil && time.Since(*sent) < l.term
}

// Release lets a standby take over at once. If it fails, the lease expires.
func (l *Lease) Release() {
	l.sent.Store(nil)
	ctx, cancel := context.WithTimeout(context.Background(), l.term/renewals)
	defer cancel()
	if revision, err := l.ownRevision(ctx); err == nil {
		_ = l.bucket.Delete(ctx, leaseKey, jetstream.LastRevision(revision))
	}
}

func (l *Lease) renew(ctx context.Context) error {
	return l.write(ctx, func(ctx context.Context) (uint64, error) {
		revision, err := l.ownRevision(ctx)
		if err != nil {
			return 0, err
		}
		return l.bucket.Update(ctx, leaseKey, l.holder, revision)
	})
}

// ownRevision reads the revision from NATS, because a write whose acknowledgement was lost may have raised it.
func (l *Lease) ownRevision(ctx context.Context) (uint64, error) {
	entry, err := l.bucket.Get(ctx, leaseKey)
	if err != nil {
		return 0, err
	}
	if string(entry.Value()) != string(l.holder) {
		return 0, ErrReplaced
	}
	return max(entry.Revision(), l.revision), nil
}

func (l *Lease) write(ctx context.Context, put func(context.Context) (uint64, error)) error {
	ctx, cancel := context.WithTimeout(ctx, 2*l.term/renewals)
	defer cancel()
	sent := time.Now()
	revision, err := put(ctx)
	if err == nil {
		l.revision = revision
		l.sent.Store(&sent)
	}
	return err
}
