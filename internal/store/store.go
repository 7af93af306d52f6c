// Package store reads and writes files wherever they live. For picks the Store of a location, and
// Glob turns a user's pattern into files. The local disk is the only store so far.
//
// A location is an absolute path or a URL, cleaned and not escaped. Errors match fs.ErrNotExist,
// fs.ErrExist and fs.ErrPermission where those apply. Package storetest checks an implementation.
package store

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"time"

	"sluice/internal/fault"
	"sluice/internal/plan"
)

// A Store is a tree of files. It is safe for concurrent use.
type Store interface {
	// Stat describes a location, following links.
	Stat(ctx context.Context, location string) (Info, error)
	// List yields, in order of name, the entries of a folder that want accepts.
	List(ctx context.Context, folder string, want Filter) iter.Seq2[Info, error]
	// Resolve follows every link in a location, which need not exist.
	Resolve(ctx context.Context, location string) (string, error)

	// Open reads the bytes from start up to end of the pinned version of a file. If that version
	// is gone, then Open, the last Read or Close fails with ErrChanged. Appending is no change.
	Open(ctx context.Context, file plan.File, start, end int64) (io.ReadCloser, error)
	// Fingerprint strengthens a pin, at the cost of a read, so that Open can tell a file that was
	// appended to from one that was rewritten with more bytes.
	Fingerprint(ctx context.Context, file plan.File) (plan.File, error)

	// Create makes a new file in an existing folder.
	Create(ctx context.Context, location string) (Writer, error)
	// Mkdir makes a new folder in an existing one.
	Mkdir(ctx context.Context, location string) error
	// Rename moves a file or folder to a location that does not exist.
	Rename(ctx context.Context, from, to string) error
	// Exchange swaps two folders in one step, or fails with errors.ErrUnsupported.
	Exchange(ctx context.Context, a, b string) error
	// Sync makes a file's bytes, or a folder's list of entries, survive a crash.
	Sync(ctx context.Context, location string) error
	// Remove removes a file, a link or an empty folder.
	Remove(ctx context.Context, location string) error
	// RemoveAll removes whatever is at a location, if anything. It follows no link.
	RemoveAll(ctx context.Context, location string) error

	// Lock holds a location in an existing folder until it is closed or its process dies. Closing
	// leaves nothing behind. If another has it, the error is a *HeldError.
	Lock(ctx context.Context, location, holder string) (io.Closer, error)
}

// A Filter chooses entries before they are examined. A nil one accepts all.
type Filter func(name string, mayBeFolder bool) bool

// A Writer writes a new file. Close makes its bytes survive a crash.
type Writer interface {
	io.WriteCloser
	// Discard removes the file, closed or not.
	Discard()
}

// Info describes a file or folder; for a link, the one that it leads to.
type Info struct {
	plan.File
	// Mode is fs.ModeSymlink for a listed link that leads nowhere.
	Mode    fs.FileMode
	ModTime time.Time
	// Link is set if the location's last element is a link.
	Link bool
	// ID is the same for all the locations of one folder, and zero in a store without links.
	ID ID
}

// An ID tells a folder from every other on its machine.
type ID struct{ Volume, Number uint64 }

// ErrChanged marks a file that is no longer the version that was pinned.
var ErrChanged = errors.New("after the job was planned")

// A HeldError says who has a lock.
type HeldError struct{ Holder string }

func (e *HeldError) Error() string { return "locked by " + e.Holder }

// For returns the store that holds a location.
func For(location string) (Store, error) {
	if root, _ := splitRoot(location); root != "" {
		return nil, fault.New(fault.Refused, "%s: this kind of storage is not supported; use a path", location)
	}
	return Local{}, nil
}

// MkdirAll makes a folder and its missing parents, so that they survive a crash.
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
