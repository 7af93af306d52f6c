// Package cache stores task output between runs: the work of incremental jobs, and a checkpoint for each
// output that --resume reads. Package reuse computes the keys and decides whether an entry is valid.
//
// A Cache is a folder with one file per entry. Any number of processes may share it, and anyone may delete
// from it at any time: an entry appears by a rename, and its checksum is verified on every read. So nothing is
// locked or synced, and a missing or damaged entry is only a miss.
//
// Callers store entries with Put, and read them with Find and then Get. On a cluster each executor has its own
// cache, and Find and Get also reach the others through Peers.
package cache

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// DefaultLimit is the size limit of a cache that is not given one.
const DefaultLimit = 10 << 30

// ErrTooLarge rejects an entry that would evict most of the others.
var ErrTooLarge = errors.New("a task's output is more than half of --cache-size")

// A Cache is safe for concurrent use. Its keys are SHA-256 sums in hex.
type Cache struct {
	// Virtualenvs, if set, are measured and cleared along with the entries.
	Virtualenvs interface {
		Usage() (count int, bytes int64, err error)
		Clear() (count int, bytes int64, err error)
	}

	folder string
	limit  int64
	peers  *Peers
	// route is the URL path of this cache on a peer, below Path.
	route string
	// link is set for a checkpoint that lies beside its output. It is the path that would otherwise be its folder.
	link string
	// runs serializes BeginRun and EndRun.
	runs sync.Mutex

	mu sync.Mutex
	// room is how many bytes may be added before the folder is measured again.
	room int64
}

// New returns the cache in a folder, which is made when it is first needed. Peers may be nil.
func New(folder string, limit int64, peers *Peers) *Cache {
	return &Cache{folder: folder, limit: cmp.Or(limit, DefaultLimit), peers: peers}
}

// Limit is the most bytes that the cache keeps.
func (c *Cache) Limit() int64 { return c.limit }

// Folder is where the entries are.
func (c *Cache) Folder() string { return c.folder }

func (c *Cache) path(key string) string { return filepath.Join(c.folder, key) }

func isKey(name string) bool {
	_, err := hex.DecodeString(name)
	return len(name) == 2*sha256.Size && err == nil
}

// A Body is the data of an entry. Write must write exactly Size bytes.
type Body struct {
	Size  int64
	Write func(io.Writer) error
}

// Put stores an entry, in place of any with that key.
func (c *Cache) Put(key string, metadata Metadata, body Body) error {
	if !isKey(key) {
		return fs.ErrInvalid
	}
	return c.put(func() string { return key }, metadata, body)
}

// PutContent stores a body under its content hash, and returns that key.
func (c *Cache) PutContent(body Body) (key string, err error) {
	hashed := Body{body.Size, func(w io.Writer) (err error) {
		key, err = HashContent(func(sum io.Writer) error { return body.Write(io.MultiWriter(w, sum)) })
		return err
	}}
	err = c.put(func() string { return key }, Metadata{}, hashed)
	return key, err
}

// HashContent returns the content hash of what write writes, for use as a key.
func HashContent(write func(io.Writer) error) (string, error) {
	sum := sha256.New()
	if err := write(sum); err != nil {
		return "", err
	}
	return hex.EncodeToString(sum.Sum(nil)), nil
}

// put calls key only after the body has been written.
func (c *Cache) put(key func() string, metadata Metadata, body Body) error {
	if body.Size > c.limit/2 {
		return ErrTooLarge
	}
	if err := c.makeFolder(); err != nil {
		return err
	}
	file, err := os.CreateTemp(c.folder, unfinishedPrefix)
	if err != nil {
		return err
	}
	size, err := writeEntry(file, key, metadata, body)
	if err = cmp.Or(err, file.Close()); err != nil {
		_ = os.Remove(file.Name()) // If this fails, trim removes it later.
		return err
	}
	if err := os.Rename(file.Name(), c.path(key())); err != nil {
		_ = os.Remove(file.Name())
		return ignoreNotExist(err) // The cache was cleared meanwhile.
	}
	if c.peers != nil { // Set the time explicitly. The kernel's coarser clock could make this entry look older than a peer's copy, and Find prefers the newest.
		c.markUsed(key())
	}
	return c.account(size)
}

func ignoreNotExist(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Get writes an entry's body and returns its metadata. holder is the URL of the executor that has the entry, from
// Find, or is empty for this cache. Any error counts as a miss, and the caller must then discard what was written.
func (c *Cache) Get(ctx context.Context, key, holder string, body io.Writer) (Metadata, error) {
	if c.isPeer(holder) {
		return c.peers.get(ctx, holder, c.route, key, body)
	}
	file, size, err := c.open(key)
	if err != nil {
		return Metadata{}, err
	}
	defer func() { _ = file.Close() }()
	metadata, err := readEntry(ctx, file, size, key, body)
	if err == nil && metadata.Linked != nil {
		err = FileBody(ctx, file.Name()+bodySuffix, metadata.Linked).Write(body)
	}
	if errors.Is(err, errDamaged) {
		c.Remove(key)
	}
	return metadata, err
}

// PeekMetadata returns an entry's metadata without reading the body or verifying the checksum.
func (c *Cache) PeekMetadata(ctx context.Context, key, holder string) (metadata Metadata, err error) {
	read := func(entry io.Reader, size int64) (err error) {
		metadata, _, err = readMetadata(entry, size)
		return err
	}
	if c.isPeer(holder) {
		err = c.peers.call(ctx, findTimeout, http.MethodGet, holder, c.route+key, nil, read)
		return metadata, err
	}
	file, size, err := c.open(key)
	if err != nil {
		return Metadata{}, err
	}
	defer func() { _ = file.Close() }()
	err = read(file, size)
	return metadata, err
}

// Remove deletes entries. It ignores errors, since a leftover entry only takes space.
func (c *Cache) Remove(keys ...string) {
	for _, key := range keys {
		if isKey(key) {
			_, _ = os.Remove(c.path(key)), os.Remove(c.path(key)+bodySuffix)
		}
	}
}

func (c *Cache) isPeer(holder string) bool {
	return holder != "" && holder != c.address() && c.peers != nil
}

// address is empty for a cache without peers.
func (c *Cache) address() string {
	if c.peers == nil {
		return ""
	}
	return c.peers.Self
}

// open also marks the entry as used.
func (c *Cache) open(key string) (file *os.File, size int64, err error) {
	if !isKey(key) {
		return nil, 0, fs.ErrNotExist
	}
	if file, err = os.Open(c.path(key)); err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	c.markUsed(key)
	return file, info.Size(), nil
}

func (c *Cache) markUsed(key string) {
	_ = os.Chtimes(c.path(key), time.Time{}, time.Now()) // If this fails, the entry is only evicted sooner.
}

// Find returns a holder for each key that this cache or a peer has. A holder is the URL of the executor that has the
// entry, and is passed to Get. If several have it, Find picks the most recently used copy, so that a rewritten entry
// wins over a damaged one. Find also marks the entries as used, which protects them from eviction until the run reads
// them.
func (c *Cache) Find(ctx context.Context, keys ...string) (holders map[string]string) {
	holders = map[string]string{}
	latest := c.lastUsed(keys)
	for key := range latest {
		holders[key] = c.address()
	}
	if c.peers == nil || len(keys) == 0 {
		return holders
	}
	for address, held := range c.peers.find(ctx, c.route, keys) {
		for key, used := range held {
			if used.After(latest[key]) {
				holders[key], latest[key] = address, used
			}
		}
	}
	return holders
}

func (c *Cache) lastUsed(keys []string) map[string]time.Time {
	used := map[string]time.Time{}
	for _, key := range keys {
		if !isKey(key) {
			continue
		}
		if info, err := os.Stat(c.path(key)); err == nil {
			used[key] = info.ModTime()
			c.markUsed(key)
		}
	}
	return used
}

// GetMetadata finds an entry that has no body, and returns its verified metadata.
func (c *Cache) GetMetadata(ctx context.Context, key string) (Metadata, error) {
	holder, held := c.Find(ctx, key)[key]
	if !held {
		return Metadata{}, fs.ErrNotExist
	}
	return c.Get(ctx, key, holder, io.Discard)
}
