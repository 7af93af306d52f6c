package storage

import (
	"context"
	"iter"
	"time"

	"sluice/internal/plan"
)

// An ObjectStore, such as S3, has no real folders and no atomic rename: a folder is a key prefix, and Rename copies.
// Output is therefore published one object at a time, with these methods.
type ObjectStore interface {
	Store
	// Stage starts an upload to final that stays invisible until the function from Prepare completes it.
	// Until then the upload is named staged, and RemoveAll of a folder above that name aborts it.
	Stage(ctx context.Context, staged, final string) (Writer, error)
	// Prepare checks a file that Stage or Create wrote, and returns a function that publishes it at final,
	// replacing any object there. Both calls can be repeated until staged is removed.
	Prepare(ctx context.Context, staged, final string, size int64) (publish func(context.Context) error, err error)
	// CheckPublish tests whether the server and the credentials allow publishing staged at final, without
	// changing final. It may leave an object in the staged file's folder.
	CheckPublish(ctx context.Context, staged plan.File, final string) error
	// RemoveVersion removes a file if it is still the pinned version, and otherwise does nothing.
	RemoveVersion(ctx context.Context, file plan.File) error
}

// A PrefixLister can list only the names that start with a prefix, which makes globs cheaper.
type PrefixLister interface {
	ListPrefix(ctx context.Context, folder, prefix string, want Filter) iter.Seq2[Info, error]
}

// A HostMatcher allows wildcards in a URL's host, as in node://web-*/logs.
type HostMatcher interface {
	// MatchHosts returns scheme://host for each host that the location's host matches.
	MatchHosts(ctx context.Context, location string) (roots []string, err error)
}

// A Fingerprinter is a store whose files can be rewritten in place.
type Fingerprinter interface {
	// Fingerprint adds a hash of the file's first and last bytes to its pin, so that Open can distinguish
	// an append from a rewrite that made the file longer. It returns the bytes that it read in ends.
	Fingerprint(ctx context.Context, file plan.File, ends *Ends) (plan.File, error)
	// BasePin removes the fingerprint from a pin, so that it can be compared with one from Stat.
	BasePin(pin string) string
}

// Fingerprint adds a hash of a file's first and last bytes to its Pin if its store is a Fingerprinter, and otherwise
// returns the file unchanged.
func Fingerprint(ctx context.Context, s Store, file plan.File) (plan.File, error) {
	if fingerprinter, ok := s.(Fingerprinter); ok && file.Pin != "" {
		return fingerprinter.Fingerprint(ctx, file, new(Ends))
	}
	return file, nil
}

// EndBytes is how much of each end of a file a fingerprint covers.
const EndBytes = 2 << 10

// Ends are a file's first and last EndBytes. They overlap in a small file.
type Ends struct {
	Head, Tail []byte
	// Buffer backs Head and Tail, so that one Ends serves many files without allocating.
	Buffer [2 * EndBytes]byte
}

// An Appendable store lists files that are still being written. On other stores a file appears complete.
type Appendable interface {
	// BeingWritten reports whether a file may have been incomplete when it was pinned. The listed parameter is a time
	// at or after the pinning. The call may wait up to two seconds to find out.
	BeingWritten(ctx context.Context, file plan.File, listed time.Time) (bool, error)
}

// A BlockLocator knows which machines hold a file's bytes, so that tasks can be placed near them.
type BlockLocator interface {
	// Blocks returns a file's blocks in order.
	Blocks(ctx context.Context, file plan.File) ([]Block, error)
}

// A Block is bytes [Start, End) of a file, with the host names, addresses and racks of its replicas.
type Block struct {
	Start, End   int64
	Hosts, Racks []string
}

// A Prober is a store on which Stat may be costly, and which has a quicker way to check that a file exists.
type Prober interface {
	// Exists returns nil if Stat would find the file.
	Exists(ctx context.Context, location string) error
}

// A SequentialStore has files that can only be read from their start, and so are not worth splitting.
type SequentialStore interface {
	Sequential(file plan.File) bool
}
