package storage

import (
	"context"
	"errors"
	"os"
)

const (
	// writebackBytes is how much is written before the disk is told to start on it, so that Close has
	// little left to wait for.
	writebackBytes = 4 << 20
	// cachedBytes of a file stay in the page cache for its next reader. The rest goes straight to the
	// disk, which spares the kernel fresh pages and evicts no input.
	cachedBytes = 4 * writebackBytes
)

type localWriter struct {
	file          *os.File
	sent, written int64
	// direct takes all that follows cachedBytes, unless it is nil.
	direct *directWriter
}

// Create implements Store.
func (Local) Create(ctx context.Context, location string) (Writer, error) {
	file, err := os.OpenFile(location, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, err
	}
	w := &localWriter{file: file}
	if err := applyUmask(ctx, location, 0o666); err != nil {
		w.Discard()
		return nil, err
	}
	return w, nil
}

func (w *localWriter) Write(p []byte) (n int, err error) {
	if room := cachedBytes - w.written; room >= 0 && int64(len(p)) > room && w.direct == nil {
		if n, err = w.writeCached(p[:room]); err != nil {
			return n, err
		}
		w.direct = newDirectWriter(w.file)
	}
	write := w.writeCached
	if w.direct != nil {
		write = w.direct.Write
	}
	rest, err := write(p[n:])
	return n + rest, err
}

func (w *localWriter) writeCached(p []byte) (int, error) {
	n, err := w.file.Write(p)
	w.written += int64(n)
	// Whole steps only: a page that is still being filled would be written twice.
	if whole := w.written - w.written%writebackBytes; whole > w.sent {
		startWriteback(w.file, w.sent, whole)
		w.sent = whole
	}
	return n, err
}

func (w *localWriter) Close() error {
	return errors.Join(w.endDirect(), w.file.Sync(), w.file.Close())
}

func (w *localWriter) Discard() {
	_ = w.endDirect()
	_ = w.file.Close()
	_ = os.Remove(w.file.Name())
}

func (w *localWriter) endDirect() error {
	direct := w.direct
	if w.direct = nil; direct == nil {
		return nil
	}
	return direct.finish()
}
