// Package storage defines the interface to the places where files live, and the locations that name
// them. It contains no implementation. Each store is a package below this one (local, s3, hdfs, node, https),
// package stores picks the store for a location, and package glob expands a user's pattern.
//
//	store, err := stores.For(location)
//	info, err := store.Stat(ctx, location)
//	r, err := store.Open(ctx, info.File, 0, info.Size)
//
// A location is an absolute path or a URL, cleaned and not percent-encoded. Stat and List return each
// file with a pin, which identifies its current version (an inode and times, or an ETag). Every read
// checks the pin, so all the tasks of a job see the same bytes or fail with ErrChanged.
//
// Errors match fs.ErrNotExist, fs.ErrExist and fs.ErrPermission where those apply.
package storage

import (
	"context"
	"io"
	"io/fs"
	"iter"
	"time"

	"sluice/internal/plan"
)

// A Store is a tree of files. It is safe for concurrent use. Optional abilities are in optional.go.
type Store interface {
	// Stat describes a location, following symlinks.
	Stat(ctx context.Context, location string) (Info, error)
	// List yields the entries of a folder that want accepts, sorted by name.
	List(ctx context.Context, folder string, want Filter) iter.Seq2[Info, error]
	// Resolve returns the canonical form of a location, which need not exist. It follows all symlinks.
	Resolve(ctx context.Context, location string) (string, error)
	// Open reads bytes [start, end) of the pinned version of a file. If that version is gone, then Open,
	// the last Read or Close fails with ErrChanged. Appending to a file does not count as changing it.
	// For a file without a pin, only the size is checked.
	Open(ctx context.Context, file plan.File, start, end int64) (io.ReadCloser, error)

	// Create makes a new file in an existing folder. If the file exists, Create or Close fails.
	Create(ctx context.Context, location string) (Writer, error)
	// Mkdir makes a new folder in an existing one.
	Mkdir(ctx context.Context, location string) error
	// Rename moves a file or folder to a location that does not exist.
	Rename(ctx context.Context, from, to string) error
	// Exchange swaps two files or folders atomically, or fails with errors.ErrUnsupported.
	Exchange(ctx context.Context, a, b string) error
	// Sync makes a file's bytes, or a folder's list of entries, durable.
	Sync(ctx context.Context, location string) error
	// Remove removes a file, a symlink or an empty folder.
	Remove(ctx context.Context, location string) error
	// RemoveAll removes whatever is at a location, if anything. It does not follow symlinks.
	RemoveAll(ctx context.Context, location string) error
	// Lock creates an empty file in an existing folder, and keeps it locked while this process lives.
	Lock(ctx context.Context, location string) (Lock, error)
}

// A Lock is held until its process dies or calls Close, which removes the file. On a local disk the
// kernel releases it at once. On a remote store it is a lease, which expires after LeaseTime.
type Lock interface {
	io.Closer
	// Held reports whether another lock file on the same store exists and is locked.
	Held(ctx context.Context, other string) (bool, error)
}

// LeaseTime is how long a lock on a remote store stays valid without being renewed.
const LeaseTime = time.Minute

// A Filter selects entries by name, before List pays for a stat of each. A nil Filter accepts all.
type Filter func(name string, mayBeFolder bool) bool

// A Writer writes a new file. Close makes its bytes durable.
type Writer interface {
	io.WriteCloser
	// Discard removes the file, before or after Close.
	Discard()
}

// Info describes a file or folder. For a symlink, it describes the target.
type Info struct {
	plan.File
	// Mode is fs.ModeSymlink only for a broken symlink in a listing.
	Mode    fs.FileMode
	ModTime time.Time
	// Link is set if the location's last element is a symlink.
	Link bool
	// BlockSize is the file's HDFS block size. It is zero on other stores.
	BlockSize int64
	// ID is the same for all the paths to one file or folder. It is zero on a store without symlinks.
	ID ID
}

// An ID is a device number and an inode number.
type ID struct{ Volume, Number uint64 }

// Visited is the set of folders that a walk has entered, which protects it from symlink loops.
type Visited map[ID]bool

// First records a visit, and reports whether it is the first to that folder by any path.
func (v Visited) First(folder Info) bool {
	first := folder.ID == ID{} || !v[folder.ID]
	v[folder.ID] = true
	return first
}
