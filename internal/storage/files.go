package storage

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"

	"sluice/internal/plan"
)

// NewReaderAt gives random access to a pinned file on any store. ReadAt is safe for concurrent use. Each
// call opens the file, checks its pin and closes it, which on a remote store is one ranged request, so
// callers should read large pieces.
func NewReaderAt(ctx context.Context, s Store, file plan.File) *io.SectionReader {
	return io.NewSectionReader(&readerAt{ctx, s, file}, 0, file.Size)
}

type readerAt struct {
	ctx   context.Context
	store Store
	file  plan.File
}

// ReadAt relies on the SectionReader to keep the range within the file.
func (f *readerAt) ReadAt(p []byte, offset int64) (int, error) {
	r, err := f.store.Open(f.ctx, f.file, offset, offset+int64(len(p)))
	if err != nil {
		return 0, err
	}
	_, err = io.ReadFull(r, p)
	if err := cmp.Or(r.Close(), err); err != nil {
		return 0, err
	}
	return len(p), nil
}

// Copy writes a pinned file to w and closes w. After any failure it discards w.
func Copy(ctx context.Context, w Writer, from Store, file plan.File) error {
	err := Read(ctx, w, from, file)
	if err == nil {
		err = w.Close()
	}
	if err != nil {
		w.Discard()
	}
	return err
}

// Read writes the whole of a pinned file to w.
func Read(ctx context.Context, w io.Writer, from Store, file plan.File) error {
	r, err := from.Open(ctx, file, 0, file.Size)
	if err != nil {
		return err
	}
	_, err = io.Copy(w, r)
	return cmp.Or(r.Close(), err)
}

// MkdirAll durably creates a folder and its missing parents.
func MkdirAll(ctx context.Context, s Store, folder string) error {
	info, err := s.Stat(ctx, folder)
	if err == nil && !info.Mode.IsDir() {
		return &fs.PathError{Op: "mkdir", Path: folder, Err: errors.New("not a folder")}
	}
	parent := Parent(folder)
	if !errors.Is(err, fs.ErrNotExist) || parent == folder {
		return err
	}
	if err := MkdirAll(ctx, s, parent); err != nil {
		return err
	}
	if err := s.Mkdir(ctx, folder); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return s.Sync(ctx, parent)
}

type fileSettingsKey struct{}

// WithFileSettings returns a context in which Create and Mkdir apply the given umask, replication, block size
// and encryption.
func WithFileSettings(ctx context.Context, settings plan.FileSettings) context.Context {
	return context.WithValue(ctx, fileSettingsKey{}, settings)
}

// FileSettings returns what WithFileSettings stored in ctx, or the zero value.
func FileSettings(ctx context.Context) plan.FileSettings {
	settings, _ := ctx.Value(fileSettingsKey{}).(plan.FileSettings)
	return settings
}
