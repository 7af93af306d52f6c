package workdir

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"sluice/internal/bundle"

	"github.com/gofrs/flock"
)

// A Cache keeps bundles unpacked and set up. It is safe for concurrent use, and several processes
// may share its folder, which holds for each bundle and setup:
//
//	KEY.lock      locked by whoever is looking at the rest, or making it
//	KEY/files/    the shipped files and what setup made, never moved, as a virtualenv cannot be
//	KEY/manifest  written last; without it, or if it does not match, KEY is made afresh
type Cache struct {
	dir string

	mu    sync.Mutex
	slots map[string]*slot
	pins  map[string]int
}

// A slot is this process's view of one key.
type slot struct {
	turn     chan struct{} // Holds a token while someone uses prepared.
	prepared *Prepared
	hash     string // Of the bundle that is prepared.
}

// A Setup is a job's preparation of its shipped files.
type Setup struct {
	// ID tells apart the setups that share a Cache. What one has made is reused for the same ID.
	ID string
	// Run works in dir, which holds the shipped files.
	Run func(ctx context.Context, dir string) error
}

// Key names the entry of a Cache that holds what the Setup makes, where nothing is shipped.
func (s *Setup) Key() string { return recipe{setup: s}.key() }

// NewCache returns a cache in dir, which is made when it is first needed.
func NewCache(dir string) *Cache {
	return &Cache{dir: dir, slots: map[string]*slot{}, pins: map[string]int{}}
}

// Prepare returns the bundle with the given hash, unpacked and set up. It calls open and setup
// only if the cache has no sound copy, so it is cheap enough to call for every attempt. The hash
// is empty for a job that ships nothing, and setup may be nil. Setup's error comes back as it is.
func (c *Cache) Prepare(ctx context.Context, hash string, open func(context.Context) (io.ReadCloser, error), setup *Setup) (*Prepared, error) {
	if hash == "" && setup == nil {
		return &Prepared{}, nil
	}
	r := recipe{hash: hash, open: open, setup: setup}
	slot := c.slot(r.key())
	select {
	case slot.turn <- struct{}{}:
		defer func() { <-slot.turn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	slot.hash = hash
	defer c.markUsed(r.key())
	if slot.prepared != nil && slot.prepared.seemsIntact() {
		return slot.prepared, nil
	}
	home, err := filepath.Abs(filepath.Join(c.dir, r.key()))
	if err != nil {
		return nil, err
	}
	if slot.prepared != nil && slot.prepared.spoilt.Load() {
		r.spoilt = slot.prepared
	}
	slot.prepared, err = r.loadOrMake(ctx, home)
	return slot.prepared, err
}

func (c *Cache) slot(key string) *slot {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.slots[key] == nil {
		c.slots[key] = &slot{turn: make(chan struct{}, 1)}
	}
	return c.slots[key]
}

// A recipe is the way to make one entry of the cache.
type recipe struct {
	hash  string
	open  func(context.Context) (io.ReadCloser, error)
	setup *Setup
	// spoilt is the entry as it was, if it has changed since.
	spoilt *Prepared
}

// isSpoilt is false for an entry that another process has made afresh meanwhile. Making it once more
// would fail that process's tasks, and so on in turns.
func (r recipe) isSpoilt(m manifest) bool {
	return r.spoilt != nil && slices.EqualFunc(m.Stamps, r.spoilt.stamps, func(a, b stamp) bool { return a.Modified == b.Modified })
}

// key is short, since the path of a virtualenv goes into #! lines, whose length is limited.
func (r recipe) key() string {
	identity := r.hash
	if r.setup != nil {
		identity += "\x00" + r.setup.ID
	}
	return fmt.Sprintf("%.12x", sha256.Sum256([]byte(identity)))
}

func (r recipe) loadOrMake(ctx context.Context, home string) (*Prepared, error) {
	if err := os.MkdirAll(filepath.Dir(home), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(home + ".lock")
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	defer func() { _ = lock.Close() }()

	files, manifestPath := filepath.Join(home, "files"), filepath.Join(home, "manifest")
	if m, err := readManifest(manifestPath); err == nil && m.matches(files) && !r.isSpoilt(m) {
		// Nothing may have been added, either.
		if prepared, err := newPrepared(files, m, r.setup != nil); err == nil && len(prepared.stamps) == len(m.Stamps) {
			return prepared, nil
		}
	}
	if err := errors.Join(os.RemoveAll(manifestPath), RemoveAll(home)); err != nil {
		return nil, err
	}
	prepared, err := r.make(ctx, files, manifestPath)
	if err != nil {
		_ = RemoveAll(home) // This only frees the space: it has no manifest.
	}
	return prepared, err
}

func (r recipe) make(ctx context.Context, files, manifestPath string) (*Prepared, error) {
	if err := os.MkdirAll(files, 0o755); err != nil {
		return nil, err
	}
	if r.hash != "" {
		if err := r.fetch(ctx, files); err != nil {
			return nil, fmt.Errorf("unpacking the shipped files: %w", err)
		}
	}
	if r.setup != nil {
		if err := r.setup.Run(ctx, files); err != nil {
			return nil, err
		}
	}
	m, err := seal(files)
	if err != nil {
		return nil, err
	}
	if err := m.write(manifestPath); err != nil {
		return nil, err
	}
	return newPrepared(files, m, r.setup != nil)
}

func (r recipe) fetch(ctx context.Context, files string) error {
	stream, err := r.open(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = stream.Close() }() // The hash has judged what was read.
	return bundle.Unpack(contextReader{ctx, stream}, r.hash, files)
}

type contextReader struct {
	ctx    context.Context
	reader io.Reader
}

func (r contextReader) Read(p []byte) (int, error) {
	if r.ctx.Err() != nil {
		return 0, context.Cause(r.ctx)
	}
	return r.reader.Read(p)
}
