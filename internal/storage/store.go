// Package storage reads and writes files wherever they live. For picks the Store of a location, and
// Glob turns a user's pattern into files. The stores are the local disk, S3, HDFS, and the folders
// that a cluster's executors share.
//
// A location is an absolute path or a URL, cleaned and not escaped. Errors match fs.ErrNotExist,
// fs.ErrExist and fs.ErrPermission where those apply. Package storetest checks an implementation.
package storage

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"strings"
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
	// A file without a pin is known by its size alone.
	Open(ctx context.Context, file plan.File, start, end int64) (io.ReadCloser, error)
	// Fingerprint strengthens a pin, at the cost of a read, so that Open can tell a file that was
	// appended to from one that was rewritten with more bytes.
	Fingerprint(ctx context.Context, file plan.File) (plan.File, error)

	// Create makes a new file in an existing folder. If one is there, Create or Close fails.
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

	// Hold makes an empty file in an existing folder, and shows through it that this process lives.
	Hold(ctx context.Context, location string) (Lock, error)
}

// A Flat store has only names: a folder is a prefix that needs no making, and Rename copies. Files
// are published there one at a time.
type Flat interface {
	Store
	// Stage writes a file that only Prepare can make appear, and only at final. Until then it is
	// known as staged, and RemoveAll of a folder above that discards it.
	Stage(ctx context.Context, staged, final string) (Writer, error)
	// Prepare checks a file that Stage or Create wrote, and gives the step that puts it at final,
	// over whatever is there. Both can be repeated for as long as staged is not removed.
	Prepare(ctx context.Context, staged, final string, size int64) (publish func(context.Context) error, err error)
	// RemoveVersion removes a file unless it has gone or changed since it was pinned.
	RemoveVersion(ctx context.Context, file plan.File) error
}

// A Previewer gives the bytes that it reads for a fingerprint, so that they cost nothing more.
type Previewer interface {
	// Preview is Fingerprint, and fills in ends.
	Preview(ctx context.Context, file plan.File, ends *Ends) (plan.File, error)
}

// Ends are a file's first and last 2 KiB. They overlap in a small file.
type Ends struct {
	Head, Tail []byte
	buffer     [2 * endBytes]byte
}

// An Appendable store shows files while they are being written. On any other, a file appears whole.
type Appendable interface {
	// BeingWritten reports whether a writer may have had more to add to a file when it was pinned,
	// which was no later than listed. It may wait up to two seconds to find out.
	BeingWritten(ctx context.Context, file plan.File, listed time.Time) (bool, error)
}

// A Spread store keeps its files on machines that may also run tasks.
type Spread interface {
	// Blocks says where a file's bytes are, in order.
	Blocks(ctx context.Context, file plan.File) ([]Block, error)
}

// A Block is the bytes from Start up to End, with every name of the machines that hold them.
type Block struct {
	Start, End   int64
	Hosts, Racks []string
}

// A Lock is a file that is held until it is closed, which removes it, or until its process dies.
// The kernel knows that at once. Other stores keep a lease, which lapses after LeaseTime.
type Lock interface {
	io.Closer
	// Held reports whether another such file exists and is held.
	Held(ctx context.Context, other string) (bool, error)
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
	// BlockSize is the unit in which a file is spread over machines, or zero.
	BlockSize int64
	// ID is the same for all the locations of one folder, and zero in a store without links.
	ID ID
}

// An ID tells a folder from every other on its machine.
type ID struct{ Volume, Number uint64 }

// ErrChanged marks a file that is no longer the version that was pinned.
var ErrChanged = errors.New("after the job was planned")

// ErrNotShared goes with ErrChanged where a plain path is missing, as it is on another machine.
var ErrNotShared = errors.New("is on a disk that this machine does not share")

var errOtherRoot = errors.New("they are not on the same storage")

// NotSharedAdvice is what to do about a plain path that some executor cannot see.
const NotSharedAdvice = "a plain path must be the same folder on every executor: mount it on all of them, " +
	"or use s3://, hdfs:// or node://NAME/path with --share"

// For returns the store that holds a location. It reaches no server.
func For(location string) (Store, error) {
	root, _ := splitRoot(location)
	scheme, host, _ := strings.Cut(root, "://")
	switch isS3 := scheme == "s3" || scheme == "s3a" || scheme == "s3n"; {
	case root == "":
		return Local{}, nil
	case scheme == "hdfs":
		return theHDFS, nil
	case scheme == "node" && host == "":
		return nil, fault.New(fault.Refused, "%s names no executor; write node://NAME/path", location)
	case scheme == "node":
		return nodeStore{}, nil
	case isS3 && host == "":
		return nil, fault.New(fault.Refused, "%s names no bucket; write s3://BUCKET/key", location)
	case isS3:
		return theS3, nil
	default:
		return nil, fault.New(fault.Refused, "%s: this kind of storage is not supported; use a path, s3://, hdfs:// or node://", location)
	}
}

// Resolve follows every link in a location on any store.
func Resolve(ctx context.Context, location string) (string, error) {
	s, err := For(location)
	if err != nil {
		return "", err
	}
	return s.Resolve(ctx, location)
}

// Copy writes a pinned file to w, which it closes or, after any failure, discards.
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
