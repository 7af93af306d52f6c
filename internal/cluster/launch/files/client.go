package files

import (
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"sluice/internal/cluster/launch/link"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/local"
	"sluice/internal/storage/stores"
)

const (
	// probeWait is how long tasks wait to learn whether this host can use a store by itself. After that they go through
	// the launching machine, until the probe succeeds or probeTimeout passes.
	probeWait    = time.Second
	probeTimeout = time.Minute
)

// A Client is a host's access to a job's files. It goes through the launching machine, except where the host has
// proved that it reaches the very same files by itself:
//
//   - It reads a bucket, HDFS cluster or web server once it has read a pinned file there. Pins make that safe.
//   - It writes to a staging folder once it has found that folder, whose name has the job's ID, and written a file in it.
//   - It uses a plain path only if it may share files with the launching machine. The file must then have the same
//     inode, times and size on both.
//
// So no credentials leave the launching machine, and a file that only has the same name is never used.
type Client struct {
	link *link.Link
	// scratch is the folder of this host's own working files.
	scratch     string
	sharesFiles bool

	// readable maps the root of a URL to its *probe, and writable does the same for a staging folder.
	readable, writable sync.Map
	// shared holds the plain paths of the input files that are the same on this host.
	shared sync.Map
}

// NewClient returns a Client for a host whose own working files are in scratch.
func NewClient(toLauncher *link.Link, scratch string, sharesFiles bool) *Client {
	return &Client{link: toLauncher, scratch: scratch, sharesFiles: sharesFiles}
}

// Route returns the store through which this host uses a location, given the one that it would use by itself.
func (c *Client) Route(location string, own storage.Store) storage.Store {
	if c.isDirect(location) {
		return own
	}
	through := forwarded{client: c, own: own}
	switch own.(type) {
	case local.Store:
		return forwardedDisk{through}
	case storage.ObjectStore:
		return forwardedObjects{through}
	}
	return through
}

func (c *Client) isDirect(location string) bool {
	if _, shared := c.shared.Load(location); shared || isAtOrBelow(c.scratch, location) {
		return true
	}
	for staging, tried := range c.writable.Range {
		if isAtOrBelow(staging.(string), location) {
			return tried.(*probe).passed.Load()
		}
	}
	return false
}

// Prepare finds out whether this host can use an attempt's staging folder and input by itself.
func (c *Client) Prepare(ctx context.Context, staging string, inputs []plan.File) {
	if store, err := stores.Own(staging); err == nil && (c.sharesFiles || storage.IsURL(staging)) {
		probeOnce(ctx, &c.writable, staging, func(ctx context.Context) error { return tryWriting(ctx, store, staging) })
	}
	for _, file := range inputs {
		if !c.sharesFiles || storage.IsURL(file.Location) || file.Pin == "" {
			continue
		}
		if local.IsSameFile(file) {
			c.shared.Store(file.Location, nil)
		} else {
			c.shared.Delete(file.Location)
		}
	}
}

// canRead reports whether this host can read from a pinned file's server by itself.
func (c *Client) canRead(ctx context.Context, own storage.Store, file plan.File) bool {
	root, _ := storage.SplitRoot(file.Location)
	if root == "" || file.Pin == "" || file.Size == 0 {
		return false
	}
	return probeOnce(ctx, &c.readable, root, func(ctx context.Context) error { return tryReading(ctx, own, file) })
}

// A probe is one try at using a store without the launching machine.
type probe struct {
	// settled is closed when the probe has ended, or has taken probeWait.
	settled chan struct{}
	passed  atomic.Bool
}

// probeOnce starts the probe for a key unless that was done before, and reports whether it has passed.
func probeOnce(ctx context.Context, probes *sync.Map, key string, try func(context.Context) error) bool {
	stored, started := probes.LoadOrStore(key, &probe{settled: make(chan struct{})})
	p := stored.(*probe)
	if !started {
		settle := sync.OnceFunc(func() { close(p.settled) })
		time.AfterFunc(probeWait, settle)
		go func() { // It outlives the attempt that started it, and at the latest ends with the process.
			defer settle()
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), probeTimeout)
			defer cancel()
			p.passed.Store(try(ctx) == nil)
		}()
	}
	select {
	case <-p.settled:
	case <-ctx.Done():
	}
	return p.passed.Load()
}

func tryReading(ctx context.Context, store storage.Store, file plan.File) error {
	r, err := store.Open(ctx, file, 0, 1)
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, r)
	return cmp.Or(r.Close(), err)
}

func tryWriting(ctx context.Context, store storage.Store, staging string) error {
	if _, err := store.Stat(ctx, staging); err != nil {
		return err
	}
	w, err := store.Create(ctx, storage.Join(staging, "probe-"+rand.Text()))
	if err != nil {
		return err
	}
	defer w.Discard()
	return w.Close()
}
