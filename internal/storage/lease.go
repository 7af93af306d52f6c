package storage

import (
	"context"
	"errors"
	"io/fs"
	"time"
)

// LeaseTime is how long a lock outlives a holder that has stopped renewing it.
const LeaseTime = time.Minute

// A toucher is a store on which a lock is a lease.
type toucher interface {
	Store
	// touch moves a file's time on to now, which is given by the store's clock. It creates nothing.
	touch(ctx context.Context, file Info, now time.Time) error
}

// A lease is a file whose time its holder keeps fresh. Only the store's own clock judges it.
type lease struct {
	ctx   context.Context
	store toucher
	file  Info
	// made is when the file was, by this machine's wall clock, which runs on through a suspend.
	made time.Time
	stop context.CancelFunc
}

func holdLease(ctx context.Context, s toucher, location string) (Lock, error) {
	w, err := s.Create(ctx, location)
	if err != nil {
		return nil, err
	}
	l := &lease{ctx: ctx, store: s}
	if err = w.Close(); err == nil {
		l.file, err = s.Stat(ctx, location)
	}
	if err != nil {
		w.Discard()
		return nil, err
	}
	l.made = time.Now().Round(0)
	ctx, l.stop = context.WithCancel(ctx)
	go l.renew(ctx)
	return l, nil
}

func (l *lease) now() time.Time { return l.file.ModTime.Add(time.Since(l.made)) }

func (l *lease) renew(ctx context.Context) {
	const interval = LeaseTime / 6
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		try, cancel := context.WithTimeout(ctx, interval)
		err := l.store.touch(try, l.file, l.now()) // After any other failure, the next may do.
		if cancel(); errors.Is(err, fs.ErrNotExist) {
			return
		}
	}
}

func (l *lease) Held(ctx context.Context, other string) (bool, error) {
	info, err := l.store.Stat(ctx, other)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil && l.now().Sub(info.ModTime) < LeaseTime, err
}

func (l *lease) Close() error {
	l.stop()
	return l.store.Remove(l.ctx, l.file.Location)
}
