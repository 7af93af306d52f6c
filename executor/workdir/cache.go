package workdir

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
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

// A Cache keeps bundles unpacked and set up. It is safe for concurrent use, and several processes may share its
// folder. For each combination of bundle and setup, the folder holds:
//
//	KEY.lock      locked while the entry is checked or built
//	KEY/files/    the shipped files and what setup created; never moved, since a virtualenv cannot be
//	KEY/manifest  written last; if it is missing or does not match, the entry is rebuilt
type Cache struct {
	dir string

	mu      sync.Mutex
	entries map[string]*entry
	pins    map[string]int
}

// An entry is this process's state for one key.
type entry struct {
	busy     chan struct{} // A mutex that can be waited for with a context. It guards the fields below.
	prepared *Prepared
	hash     string // The hash of the prepared bundle.
}

// A Setup is a step that runs once on the unpacked files, such as a job's setup command.
type Setup struct {
	// ID distinguishes the setups that share a Cache. A setup's result is reused for the same ID.
	ID string
	// Run works in dir, which holds the shipped files.
	Run func(ctx context.Context, dir string) error
}

// Key returns the name of the cache entry that the Setup gets when there is no bundle.
func (s *Setup) Key() string { return builder{setup: s}.key() }

// NewCache returns a cache in dir, which is made when it is first needed.
func NewCache(dir string) *Cache {
	return &Cache{dir: dir, entries: map[string]*entry{}, pins: map[string]int{}}
}

// Prepare returns the bundle with the given hash, unpacked and set up. It calls open and setup only if the cache
// has no intact copy, so it is cheap enough to call for every attempt. The hash is empty for a job that ships
// nothing, and setup may be nil. An error from setup is returned unwrapped.
func (c *Cache) Prepare(ctx context.Context, hash string, open func(context.Context) (io.ReadCloser, error), setup *Setup) (*Prepared, error) {
	if hash == "" && setup == nil {
		return &Prepared{}, nil
	}
	b := builder{hash: hash, open: open, setup: setup}
	entry := c.entry(b.key())
	select {
	case entry.busy <- struct{}{}:
		defer func() { <-entry.busy }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	entry.hash = hash
	defer c.markUsed(b.key())
	if entry.prepared != nil && entry.prepared.seemsIntact() {
		return entry.prepared, nil
	}
	home, err := filepath.Abs(filepath.Join(c.dir, b.key()))
	if err != nil {
		return nil, err
	}
	if entry.prepared != nil && entry.prepared.modified.Load() {
		b.modified = entry.prepared
	}
	entry.prepared, err = b.loadOrBuild(ctx, home)
	return entry.prepared, err
}

func (c *Cache) entry(key string) *entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries[key] == nil {
		c.entries[key] = &entry{busy: make(chan struct{}, 1)}
	}
	return c.entries[key]
}

// A builder holds what is needed to build one cache entry.
type builder struct {
	hash  string
	open  func(context.Context) (io.ReadCloser, error)
	setup *Setup
	// modified is the previous state of the entry, if its files are known to have been modified.
	modified *Prepared
}

// isModified reports whether the manifest m on disk is still that of the entry that was found modified. If not,
// another process has already rebuilt the entry. Rebuilding it again would fail that process's tasks, and the two
// processes would keep doing so to each other.
func (b builder) isModified(m manifest) bool {
	return b.modified != nil && slices.EqualFunc(m.Files, b.modified.states, func(x, y fileState) bool { return x.Modified == y.Modified })
}

// key returns the entry's name. It is short because a virtualenv's path goes into #! lines, whose length is
// limited.
func (b builder) key() string {
	identity := b.hash
	if b.setup != nil {
		identity += "\x00" + b.setup.ID
	}
	return fmt.Sprintf("%.12x", sha256.Sum256([]byte(identity)))
}

func (b builder) loadOrBuild(ctx context.Context, home string) (*Prepared, error) {
	if err := os.MkdirAll(filepath.Dir(home), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(home + ".lock")
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	defer func() { _ = lock.Close() }()

	files, manifestPath := filepath.Join(home, "files"), filepath.Join(home, "manifest")
	if m, ok := readManifest(manifestPath); ok && allMatch(m.Files, files) && !b.isModified(m) {
		// Comparing the number of files detects one that was added.
		if prepared, err := newPrepared(files, m, b.setup != nil); err == nil && len(prepared.states) == len(m.Files) {
			return prepared, nil
		}
	}
	if err := errors.Join(os.RemoveAll(manifestPath), RemoveAll(home)); err != nil {
		return nil, err
	}
	prepared, err := b.build(ctx, files, manifestPath)
	if err != nil {
		_ = RemoveAll(home) // This only frees the space: an entry without a manifest is never used.
	}
	return prepared, err
}

func (b builder) build(ctx context.Context, files, manifestPath string) (*Prepared, error) {
	if err := os.MkdirAll(files, 0o755); err != nil {
		return nil, err
	}
	if b.hash != "" {
		if err := b.fetch(ctx, files); err != nil {
			return nil, fmt.Errorf("unpacking the shipped files: %w", err)
		}
	}
	if b.setup != nil {
		if err := b.setup.Run(ctx, files); err != nil {
			return nil, err
		}
	}
	m, err := seal(files)
	if err != nil {
		return nil, err
	}
	text, _ := json.Marshal(m) // It holds only bytes and numbers.
	if err := os.WriteFile(manifestPath, text, 0o644); err != nil {
		return nil, err
	}
	return newPrepared(files, m, b.setup != nil)
}

func (b builder) fetch(ctx context.Context, files string) error {
	stream, err := b.open(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = stream.Close() }() // Unpack has already verified the hash.
	return bundle.Unpack(contextReader{ctx, stream}, b.hash, files)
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
