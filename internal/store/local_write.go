package store

import (
	"context"
	"errors"
	"os"
)

// writebackBytes is how much is written before the disk is told to start on it, so that Close has
// little left to wait for.
const writebackBytes = 4 << 20

type localWriter struct {
	file          *os.File
	sent, written int64
}

// Create implements Store.
func (Local) Create(_ context.Context, location string) (Writer, error) {
	file, err := os.OpenFile(location, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, err
	}
	return &localWriter{file: file}, nil
}

func (w *localWriter) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	w.written += int64(n)
	// Whole steps only: a page that is still being filled would be written twice.
	if whole := w.written - w.written%writebackBytes; whole > w.sent {
		startWriteback(w.file, w.sent, whole)
		w.sent = whole
	}
	return n, err
}

func (w *localWriter) Close() error { return errors.Join(w.file.Sync(), w.file.Close()) }

func (w *localWriter) Discard() {
	_ = w.file.Close()
	_ = os.Remove(w.file.Name())
}
