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
	"strconv"
	"sync"
	"time"

	"sluice/internal/cluster/httpauth"
	"sluice/internal/protocol"

	"golang.org/x/sync/errgroup"
)

// Path is where an executor serves its cache. GET gives its protocol.CacheUsage, DELETE clears it, and POST says
// when each of a list of keys was last used. With a key after it, GET gives that entry as it is stored.
// Below progress/ID/, POST and GET do the same for an output's progress.
const Path = "/cache/"

// ConfirmPath is where an executor answers Confirms.
const ConfirmPath = Path + confirmRoute

const confirmRoute = "confirm"

// ValidOnPeer asks a holder whether some dependencies hold on its machine. One that is no peer does not.
func (c *Cache) ValidOnPeer(ctx context.Context, holder string, dependencies []byte) (holds bool) {
	return c.isPeer(holder) && c.peers.call(ctx, adminPatience, http.MethodPost, holder, confirmRoute, dependencies, decodeInto(&holds)) == nil && holds
}

const (
	// A peer is given up after findPatience or readPatience without a byte, and is then left alone
	// for shunnedFor. Doing without it only costs work.
	findPatience = 3 * time.Second
	readPatience = 15 * time.Second
	shunnedFor   = 30 * time.Second
	// adminPatience is for measuring or clearing a folder of very many files.
	adminPatience = time.Minute
	peersAtOnce   = 32
)

// Handler serves the cache at Path. The caller must put it behind the token.
func (c *Cache) Handler() http.Handler {
	answer := func(w http.ResponseWriter, value any, err error) {
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		_ = json.NewEncoder(w).Encode(value) // The asker sees an answer that is cut short.
	}
	mux := http.NewServeMux()
	for method, act := range map[string]func() (protocol.CacheUsage, error){http.MethodGet: c.Usage, http.MethodDelete: c.Clear} {
		mux.HandleFunc(method+" "+Path+"{$}", func(w http.ResponseWriter, _ *http.Request) {
			usage, err := act()
			answer(w, usage, err)
		})
	}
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

// serveEntry sends a linked entry as if it held its body. The reader checks what it gets.
func (c *Cache) serveEntry(w http.ResponseWriter, r *http.Request) {
	key := r.PathValue("key")
	file, size, err := c.open(key)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	defer func() { _ = file.Close() }()
	w.Header().Set("Content-Type", "application/octet-stream")
	if note, _, _ := readMetadata(io.NewSectionReader(file, 0, size), size); note.Linked == nil {
		w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
		_, _ = io.Copy(w, file)
		return
	}
	note, err := readEntry(r.Context(), file, size, key, io.Discard)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	body := FileBody(r.Context(), file.Name()+bodySuffix, note.Linked)
	note.Linked = nil
	_, size = headOf(note, body)
	w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
	_, _ = writeEntry(w, func() string { return key }, note, body)
}

// Peers is the way to executors' caches, each known by its executor's base URL. It must not be copied.
type Peers struct {
	// List gives those that a Cache searches, and Self is that Cache's own.
	Self string
	List func(context.Context) []string
	HTTP *httpauth.Client

	// failed holds when each peer last could not be reached.
	failed sync.Map
}

// Usage measures an executor's cache.
func (p *Peers) Usage(ctx context.Context, address string) (usage protocol.CacheUsage, err error) {
	err = p.call(ctx, adminPatience, http.MethodGet, address, "", nil, decodeInto(&usage))
	return usage, err
}

// Clear clears an executor's cache, and says how much it held.
func (p *Peers) Clear(ctx context.Context, address string) (usage protocol.CacheUsage, err error) {
	err = p.call(ctx, adminPatience, http.MethodDelete, address, "", nil, decodeInto(&usage))
	return usage, err
}

// find gives, for each peer that answers, when it last used those of the keys that it holds.
func (p *Peers) find(ctx context.Context, route string, keys []string) map[string]map[string]time.Time {
	question, _ := json.Marshal(keys) // Strings always can be.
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
			err := p.call(ctx, findPatience, http.MethodPost, address, route, question, decodeInto(&held))
			mu.Lock()
			defer mu.Unlock()
			found[address] = held
			return err
		})
	}
	_ = asks.Wait() // A peer that fails holds nothing.
	return found
}

func (p *Peers) get(ctx context.Context, address, route, key string, body io.Writer) (note Metadata, err error) {
	err = p.call(ctx, readPatience, http.MethodGet, address, route+key, nil, func(entry io.Reader, size int64) (err error) {
		note, err = readEntry(ctx, entry, size, key, body)
		return err
	})
	return note, err
}

func decodeInto(value any) func(io.Reader, int64) error {
	return func(r io.Reader, _ int64) error { return json.NewDecoder(r).Decode(value) }
}

var errSilent = errors.New("it does not answer")

func (p *Peers) call(ctx context.Context, patience time.Duration, method, address, key string, body []byte, read func(io.Reader, int64) error) error {
	if at, ok := p.failed.Load(address); ok && time.Since(at.(time.Time)) < shunnedFor {
		return errSilent
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watch := time.AfterFunc(patience, func() {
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
	return read(watched{response.Body, watch, patience}, response.ContentLength)
}

// watched runs a timer only while it waits for bytes.
type watched struct {
	io.Reader
	timer    *time.Timer
	patience time.Duration
}

func (w watched) Read(p []byte) (int, error) {
	w.timer.Reset(w.patience)
	defer w.timer.Stop()
	return w.Reader.Read(p)
}
