package remote

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"sluice/internal/storage"
)

// A Toucher is a store that can update a file's modification time.
type Toucher interface {
	storage.Store
	// Touch sets a file's modification time. The now parameter is an estimate of the store's clock. Touch never
	// creates the file.
	Touch(ctx context.Context, file storage.Info, now time.Time) error
}

// A lease is a lock file whose holder keeps updating its modification time. Expiry is measured by the store's
// clock, so clock skew between clients does not matter.
type lease struct {
	ctx   context.Context
	store Toucher
	file  storage.Info
	// created is this machine's wall-clock time when the file was created. Unlike the monotonic clock, it
	// advances during a suspend.
	created time.Time
	stop    context.CancelFunc
}

// NewLease implements storage.Store.Lock for a remote store.
func NewLease(ctx context.Context, s Toucher, location string) (storage.Lock, error) {
	w, err := s.Create(ctx, location)
	if err != nil {
		return nil, err
	}
	l := &lease{ctx: ctx, store: s}
	err = w.Close()
	if err == nil {
		l.file, err = s.Stat(ctx, location)
	}
	if err != nil {
		w.Discard()
		return nil, err
	}
	l.created = time.Now().Round(0)
	ctx, l.stop = context.WithCancel(ctx)
	go l.renew(ctx)
	return l, nil
}

// now estimates the time on the store's clock.
func (l *lease) now() time.Time { return l.file.ModTime.Add(time.Since(l.created)) }

func (l *lease) renew(ctx context.Context) {
	const interval = storage.LeaseTime / 6
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		try, cancel := context.WithTimeout(ctx, interval)
		err := l.store.Touch(try, l.file, l.now()) // Any error but ErrNotExist is retried at the next tick.
		cancel()
		if errors.Is(err, fs.ErrNotExist) {
			return
		}
	}
}

func (l *lease) Held(ctx context.Context, other string) (bool, error) {
	info, err := l.store.Stat(ctx, other)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil && l.now().Sub(info.ModTime) < storage.LeaseTime, err
}

func (l *lease) Close() error {
	l.stop()
	return l.store.Remove(l.ctx, l.file.Location)
}
