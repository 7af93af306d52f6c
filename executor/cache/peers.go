package cache

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"sluice/internal/cluster/httpauth"
	"sluice/internal/protocol"

	"golang.org/x/sync/errgroup"
)

// Path is where an executor serves its cache:
//
//	GET    Path       its usage
//	DELETE Path       clears it
//	POST   Path       when each of a list of keys was last used
//	GET    Path+KEY   an entry, as it is stored
//	POST   Path+remove deletes a list of keys
//
// Looking up and getting entries also work for a checkpoint, below progress/ID/.
const Path = "/cache/"

// ConfirmPath is where an executor answers ValidOnPeer.
const ConfirmPath = Path + confirmRoute

const confirmRoute, removeRoute = "confirm", "remove"

// ValidOnPeer asks the executor at the URL holder whether a dependency set is unchanged on its machine. It returns
// false if that is not a peer.
func (c *Cache) ValidOnPeer(ctx context.Context, holder string, dependencies []byte) (holds bool) {
	return c.isPeer(holder) && c.peers.call(ctx, adminTimeout, http.MethodPost, holder, confirmRoute, dependencies, decodeInto(&holds)) == nil && holds
}

// ValidOnAnyPeer is ValidOnPeer for every peer in turn, until one agrees. The Cache may be nil.
func (c *Cache) ValidOnAnyPeer(ctx context.Context, dependencies []byte) bool {
	return c != nil && c.peers != nil && slices.ContainsFunc(c.peers.List(ctx), func(peer string) bool { return c.ValidOnPeer(ctx, peer, dependencies) })
}

// RemoveEverywhere deletes entries from this cache and from its peers. Those on a peer that does not answer expire.
func (c *Cache) RemoveEverywhere(ctx context.Context, keys []string) {
	c.Remove(keys...)
	if c.peers != nil {
		c.peers.find(ctx, removeRoute, keys)
	}
}

const (
	// A request fails if no byte arrives for findTimeout (look-ups) or readTimeout (entries). The peer is then ignored
	// for skipPeerFor, which only means that more tasks run.
	findTimeout = 3 * time.Second
	readTimeout = 15 * time.Second
	skipPeerFor = 30 * time.Second
	// adminTimeout allows for measuring or clearing a folder with very many files.
	adminTimeout = time.Minute
	peersAtOnce  = 32
)

// Handler serves the cache at Path. It checks no credentials, so the caller must require the cluster's token.
func (c *Cache) Handler() http.Handler {
	answer := func(w http.ResponseWriter, value any, err error) {
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		_ = json.NewEncoder(w).Encode(value) // The client notices a truncated answer.
	}
	mux := http.NewServeMux()
	for method, act := range map[string]func() (protocol.CacheUsage, error){http.MethodGet: c.Usage, http.MethodDelete: c.Clear} {
		mux.HandleFunc(method+" "+Path+"{$}", func(w http.ResponseWriter, _ *http.Request) {
			usage, err := act()
			answer(w, usage, err)
		})
	}
	mux.HandleFunc("POST "+Path+removeRoute, func(w http.ResponseWriter, r *http.Request) {
		var keys []string
		err := json.NewDecoder(r.Body).Decode(&keys)
		c.Remove(keys...)
		answer(w, nil, err)
	})
	asked := func(r *http.Request) *Cache {
		if id := r.PathValue("id"); isKey(id) {
			return c.checkpointByID(id)
		}
		return c
	}
	for _, path := range []string{Path, Path + checkpointFolder + "/{id}/"} {
		mux.HandleFunc("POST "+path+"{$}", func(w http.ResponseWriter, r *http.Request) {
			var keys []string
			err := json.NewDecoder(r.Body).Decode(&keys)
			answer(w, asked(r).lastUsed(keys), err)
		})
		mux.HandleFunc("GET "+path+"{key}", func(w http.ResponseWriter, r *http.Request) { asked(r).serveEntry(w, r) })
	}
	return mux
}

// serveEntry sends an entry, with a linked body inlined. The client verifies the checksum.
func (c *Cache) serveEntry(w http.ResponseWriter, r *http.Request) {
	key := r.PathValue("key")
	file, size, err := c.open(key)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	defer func() { _ = file.Close() }()
	w.Header().Set("Content-Type", "application/octet-stream")
	if metadata, _, _ := readMetadata(io.NewSectionReader(file, 0, size), size); metadata.Linked == nil {
		w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
		_, _ = io.Copy(w, file)
		return
	}
	metadata, err := readEntry(r.Context(), file, size, key, io.Discard)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	body := FileBody(r.Context(), file.Name()+bodySuffix, metadata.Linked)
	metadata.Linked = nil
	_, size = headOf(metadata, body)
	w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
	_, _ = writeEntry(w, func() string { return key }, metadata, body)
}

// Peers is a client for the caches of other executors, each identified by its base URL. It must not be copied.
type Peers struct {
	// Self is this executor's URL, and List returns the URLs of all executors.
	Self string
	List func(context.Context) []string
	HTTP *httpauth.Client

	// failed holds when each peer last could not be reached.
	failed sync.Map
}

// Usage measures an executor's cache.
func (p *Peers) Usage(ctx context.Context, address string) (usage protocol.CacheUsage, err error) {
	err = p.call(ctx, adminTimeout, http.MethodGet, address, "", nil, decodeInto(&usage))
	return usage, err
}

// Clear clears an executor's cache, and says how much it held.
func (p *Peers) Clear(ctx context.Context, address string) (usage protocol.CacheUsage, err error) {
	err = p.call(ctx, adminTimeout, http.MethodDelete, address, "", nil, decodeInto(&usage))
	return usage, err
}

// find asks every peer which of the keys it has, and when it last used each.
func (p *Peers) find(ctx context.Context, route string, keys []string) map[string]map[string]time.Time {
	question, _ := json.Marshal(keys) // Strings always marshal.
	found := map[string]map[string]time.Time{}
	var mu sync.Mutex
	var asks errgroup.Group
	asks.SetLimit(peersAtOnce)
	for _, address := range p.List(ctx) {
		if address == p.Self {
			continue
		}
		asks.Go(func() error {
			var held map[string]time.Time
			err := p.call(ctx, findTimeout, http.MethodPost, address, route, question, decodeInto(&held))
			mu.Lock()
			defer mu.Unlock()
			found[address] = held
			return err
		})
	}
	_ = asks.Wait() // A peer that fails counts as having nothing.
	return found
}

func (p *Peers) get(ctx context.Context, address, route, key string, body io.Writer) (metadata Metadata, err error) {
	err = p.call(ctx, readTimeout, http.MethodGet, address, route+key, nil, func(entry io.Reader, size int64) (err error) {
		metadata, err = readEntry(ctx, entry, size, key, body)
		return err
	})
	return metadata, err
}

func decodeInto(value any) func(io.Reader, int64) error {
	return func(r io.Reader, _ int64) error { return json.NewDecoder(r).Decode(value) }
}

var errSilent = errors.New("it does not answer")

func (p *Peers) call(ctx context.Context, timeout time.Duration, method, address, key string, body []byte, read func(io.Reader, int64) error) error {
	if at, ok := p.failed.Load(address); ok && time.Since(at.(time.Time)) < skipPeerFor {
		return errSilent
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watch := time.AfterFunc(timeout, func() {
		p.failed.Store(address, time.Now())
		cancel(errSilent)
	})
	defer watch.Stop()
	request, err := http.NewRequestWithContext(ctx, method, address+Path+key, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := p.HTTP.RoundTrip(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode == http.StatusNotFound && key != "" {
		return fs.ErrNotExist
	}
	if response.StatusCode != http.StatusOK {
		const mostBytes = 1 << 10
		cause, _ := io.ReadAll(io.LimitReader(response.Body, mostBytes))
		return fmt.Errorf("%s: %s", response.Status, bytes.TrimSpace(cause))
	}
	return read(stallReader{response.Body, watch, timeout}, response.ContentLength)
}

// A stallReader runs a timer only while it waits for bytes.
type stallReader struct {
	io.Reader
	timer   *time.Timer
	timeout time.Duration
}

func (w stallReader) Read(p []byte) (int, error) {
	w.timer.Reset(w.timeout)
	defer w.timer.Stop()
	return w.Reader.Read(p)
}
