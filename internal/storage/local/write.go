package local

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"sluice/internal/storage"
)

const (
	// writebackBytes is the interval at which writeback is started, so that the fsync in Close has little
	// left to wait for.
	writebackBytes = 4 << 20
	// cachedBytes is how much of the start of a file goes through the page cache, where the file's next reader may
	// find it. The rest is written with O_DIRECT, which saves allocating pages and evicts no input.
	cachedBytes = 4 * writebackBytes
)

type writer struct {
	file          *os.File
	sent, written int64
	// direct, if not nil, writes everything after cachedBytes.
	direct *directWriter
}

func (Store) Create(ctx context.Context, location string) (storage.Writer, error) {
	file, err := os.OpenFile(location, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, err
	}
	w := &writer{file: file}
	if err := applyUmask(ctx, location, 0o666); err != nil {
		w.Discard()
		return nil, err
	}
	return w, nil
}

func (w *writer) Write(p []byte) (n int, err error) {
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

func (w *writer) writeCached(p []byte) (int, error) {
	n, err := w.file.Write(p)
	w.written += int64(n)
	// Write back only whole intervals: a partly filled page would be written twice.
	if whole := w.written - w.written%writebackBytes; whole > w.sent {
		startWriteback(w.file, w.sent, whole)
		w.sent = whole
	}
	return n, err
}

func (w *writer) Close() error {
	return errors.Join(w.endDirect(), w.file.Sync(), w.file.Close())
}

func (w *writer) Discard() {
	_ = w.endDirect()
	_ = w.file.Close()
	_ = os.Remove(w.file.Name())
}

func (w *writer) endDirect() error {
	direct := w.direct
	if direct == nil {
		return nil
	}
	w.direct = nil
	return direct.finish()
}

// applyUmask applies the context's umask, if it has one, to a new file (full is 0o666) or folder (0o777). It
// keeps a setgid bit that a folder inherited.
func applyUmask(ctx context.Context, path string, full fs.FileMode) error {
	umask := storage.FileSettings(ctx).Umask
	if umask == nil {
		return nil
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	return os.Chmod(path, info.Mode()&fs.ModeSetgid|full&^fs.FileMode(*umask))
}
