// Package node is the store for node://NAME/path: files on the disk of the executor NAME, in the folders
// that it was started to --share.
//
// Store is the client and Server is the executor's HTTP handler. The client looks up addresses in the
// Directory that WithDirectory puts in the context.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"math"
	"time"

	"sluice/internal/storage"
	"sluice/internal/storage/local"
	"sluice/internal/storage/remote"

	"github.com/zeebo/xxh3"

	"sluice/internal/plan"
)

// Store implements storage.Store. The zero value is ready for use.
type Store struct{}

func requestFor(location string) shareRequest {
	return shareRequest{file: plan.File{Location: location}}
}

func (Store) Stat(ctx context.Context, location string) (storage.Info, error) {
	return callForInfo(ctx, "stat", requestFor(location))
}

func (Store) List(ctx context.Context, folder string, want storage.Filter) iter.Seq2[storage.Info, error] {
	return func(yield func(storage.Info, error) bool) {
		reply, err := call(ctx, "list", requestFor(folder))
		if err != nil {
			yield(storage.Info{}, err)
		}
		for _, info := range reply.Infos {
			if (want == nil || want(storage.Name(info.Location), info.Link || info.Mode.IsDir())) && !yield(info, nil) {
				return
			}
		}
	}
}

// qualifyIDs mixes the node's name into file IDs, because two nodes' disks may be clones of one image.
func qualifyIDs(infos []storage.Info) {
	for i := range infos {
		infos[i].ID.Volume ^= xxh3.HashString(storage.Host(infos[i].Location))
	}
}

func (Store) Resolve(ctx context.Context, location string) (string, error) {
	info, err := callForInfo(ctx, "resolve", requestFor(location))
	return info.Location, err
}

func (s Store) Open(ctx context.Context, file plan.File, start, end int64) (io.ReadCloser, error) {
	r := &remote.Reader{Location: file.Location, Offset: start, End: min(end, file.Size)}
	r.Open = func(offset int64) (io.ReadCloser, error) {
		return send(ctx, "read", shareRequest{file: file, start: offset, end: r.End}, nil)
	}
	r.Verify = func() error {
		if r.Offset >= r.End { // The server checked the pin before it sent the last bytes.
			return nil
		}
		empty, err := s.Open(ctx, file, 0, 0)
		if err != nil {
			return err
		}
		return empty.Close()
	}
	return r.Start(ctx)
}

// HashBlocks runs on the node, so only the hashes cross the network.
func (Store) HashBlocks(ctx context.Context, file plan.File, start, end int64) ([]byte, error) {
	reply, err := call(ctx, "hash", shareRequest{file: file, start: start, end: end})
	if err == nil && int64(len(reply.Hashes)) != storage.CountBlocks(start, min(end, file.Size))*storage.HashBytes {
		return nil, fmt.Errorf("hash %s: the node's reply is malformed", file.Location)
	}
	return reply.Hashes, err
}

func (Store) BasePin(pin string) string { return local.Store{}.BasePin(pin) }

func (Store) CopyPermissions(ctx context.Context, from, to string, purpose storage.Purpose) error {
	if purpose == storage.ForStaging {
		return move(ctx, "copyaccess-staging", from, to)
	}
	return move(ctx, "copyaccess", from, to)
}

func (Store) Fingerprint(ctx context.Context, file plan.File, ends *storage.Ends) (plan.File, error) {
	reply, err := call(ctx, "fingerprint", shareRequest{file: file})
	if err != nil {
		return file, err
	}
	if len(reply.Infos) != 1 || len(reply.Tail) == 0 && file.Size > 0 {
		return file, fmt.Errorf("fingerprint %s: the node's reply is malformed; it may run an older Sluice", file.Location)
	}
	file.Pin, ends.Head, ends.Tail = reply.Infos[0].Pin, reply.Head, reply.Tail
	return file, nil
}

// BeingWritten sends the listing's age instead of its time, because the node's clock may differ.
func (Store) BeingWritten(ctx context.Context, file plan.File, listed time.Time) (bool, error) {
	reply, err := call(ctx, "beingwritten", shareRequest{file: file, end: time.Since(listed).Milliseconds()})
	return reply.BeingWritten, err
}

func (Store) Blocks(ctx context.Context, file plan.File) ([]storage.Block, error) {
	directory, err := directoryFor(ctx, file.Location)
	if err != nil {
		return nil, err
	}
	node, err := directory.find(ctx, file.Location, math.MaxInt64)
	block := storage.Block{End: file.Size, Hosts: []string{node.Name}}
	if node.Rack != "" {
		block.Racks = []string{node.Rack}
	}
	return []storage.Block{block}, err
}

func (Store) Mkdir(ctx context.Context, location string) error {
	return do(ctx, "mkdir", requestFor(location))
}

func (Store) Rename(ctx context.Context, from, to string) error {
	return move(ctx, "rename", from, to)
}

func (Store) Exchange(ctx context.Context, a, b string) error { return move(ctx, "exchange", a, b) }

func move(ctx context.Context, operation, from, to string) error {
	if !storage.SameRoot(from, to) {
		return storage.CrossRootError(operation, from, to)
	}
	return do(ctx, operation, shareRequest{file: plan.File{Location: from}, to: to})
}

func (Store) Sync(ctx context.Context, location string) error {
	return do(ctx, "sync", requestFor(location))
}

func (Store) Remove(ctx context.Context, location string) error {
	return do(ctx, "remove", requestFor(location))
}

func (Store) RemoveAll(ctx context.Context, location string) error {
	if err := do(ctx, "removeall", requestFor(location)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (s Store) Lock(ctx context.Context, location string) (storage.Lock, error) {
	return remote.NewLease(ctx, s, location)
}

func (Store) Touch(ctx context.Context, file storage.Info, now time.Time) error {
	return do(ctx, "touch", shareRequest{file: file.File, time: now})
}

func (Store) Create(ctx context.Context, location string) (storage.Writer, error) {
	if err := do(ctx, "create", requestFor(location)); err != nil {
		return nil, err
	}
	body, pipe := io.Pipe()
	w := &writer{ctx: ctx, location: location, pipe: pipe, done: make(chan struct{})}
	go func() {
		defer close(w.done)
		_, w.err = callOnce(ctx, "write", requestFor(location), body)
		_ = body.Close()
	}()
	return w, nil
}

// A writer streams a file in one request. A successful response means that the file is synced.
type writer struct {
	ctx      context.Context
	location string
	pipe     *io.PipeWriter
	// err may be read once done is closed.
	done chan struct{}
	err  error
}

func (w *writer) Write(p []byte) (int, error) {
	n, err := w.pipe.Write(p)
	if err != nil {
		<-w.done
		err = cmp.Or(w.err, err)
	}
	return n, err
}

func (w *writer) Close() error {
	_ = w.pipe.Close()
	<-w.done
	return w.err
}

func (w *writer) Discard() {
	_ = w.pipe.CloseWithError(fs.ErrClosed)
	<-w.done
	_ = Store{}.Remove(context.WithoutCancel(w.ctx), w.location)
}
