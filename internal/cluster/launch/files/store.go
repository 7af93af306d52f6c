package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"

	"sluice/internal/cluster/launch/link"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/local"
)

// forwarded is a store that the launching machine operates. It has only what maps and reduces need: listings and commits
// run on that machine.
type forwarded struct {
	storage.ReadOnly
	client *Client
	own    storage.Store
}

func unsupported(operation, location string) error {
	return &fs.PathError{Op: operation, Path: location, Err: fmt.Errorf("%w on a launched host", errors.ErrUnsupported)}
}

func (forwarded) List(_ context.Context, folder string, _ storage.Filter) iter.Seq2[storage.Info, error] {
	return func(yield func(storage.Info, error) bool) { yield(storage.Info{}, unsupported("list", folder)) }
}

func (forwarded) Resolve(_ context.Context, location string) (string, error) {
	return "", unsupported("resolve", location)
}

func (f forwarded) Stat(ctx context.Context, location string) (info storage.Info, err error) {
	err = f.client.link.Do(ctx, statOperation, requestFor(location), &info)
	return info, err
}

func (f forwarded) Mkdir(ctx context.Context, location string) error {
	return f.client.link.Do(ctx, mkdirOperation, requestFor(location), nil)
}

func (f forwarded) RemoveAll(ctx context.Context, location string) error {
	return f.client.link.Do(ctx, removeOperation, requestFor(location), nil)
}

func (f forwarded) Open(ctx context.Context, file plan.File, start, end int64) (io.ReadCloser, error) {
	if f.client.canRead(ctx, f.own, file) {
		// The host's own rights may cover only some of the server's files.
		if r, err := f.own.Open(ctx, file, start, end); err == nil {
			return r, nil
		}
	}
	call, err := f.client.link.Start(ctx, readOperation, fileRequest{File: file, Start: start, End: end})
	if err != nil {
		return nil, err
	}
	checkPin := func() error { return f.client.link.Do(ctx, readOperation, fileRequest{File: file}, nil) }
	return &reader{call: call, left: max(0, min(end, file.Size)-start), checkPin: checkPin}, nil
}

// A reader receives a range of a file. The Server checks the file's pin after the last byte.
type reader struct {
	call     *link.Call
	left     int64
	failed   bool
	checkPin func() error
}

func (r *reader) Read(p []byte) (int, error) {
	n, err := r.call.Read(p)
	r.left -= int64(n)
	r.failed = err != nil && !errors.Is(err, io.EOF)
	return n, err
}

func (r *reader) Close() error {
	if r.left == 0 && !r.failed {
		defer func() { _ = r.call.Close() }()
		return r.call.Wait()
	}
	if err := r.call.Close(); err != nil || r.failed {
		return err
	}
	return r.checkPin()
}

func (f forwarded) Create(ctx context.Context, location string) (storage.Writer, error) {
	return f.create(ctx, requestFor(location))
}

func (f forwarded) create(ctx context.Context, request fileRequest) (storage.Writer, error) {
	call, err := f.client.link.Start(ctx, writeOperation, request)
	if err != nil {
		return nil, err
	}
	remove := func() error { return f.RemoveAll(context.WithoutCancel(ctx), request.File.Location) }
	return &writer{call: call, remove: remove}, nil
}

// A writer sends a file. It learns of a failure to create the file at a later Write, or at Close.
type writer struct {
	call   *link.Call
	remove func() error
	stored bool
}

func (w *writer) Write(p []byte) (int, error) {
	n, err := w.call.Write(p)
	if err != nil { // The Server has given up, and says why.
		err = cmp.Or(w.call.Wait(), err)
	}
	return n, err
}

func (w *writer) Close() error {
	defer func() { _ = w.call.Close() }()
	endErr := w.call.End()
	err := cmp.Or(w.call.Wait(), endErr)
	w.stored = err == nil
	return err
}

func (w *writer) Discard() {
	_ = w.call.Close() // The Server discards a file that breaks off.
	if w.stored {
		_ = w.remove() // What is left goes with the staging folder.
	}
}

// forwardedDisk is the launching machine's file system, whose files can change in place.
type forwardedDisk struct{ forwarded }

func (f forwardedDisk) HashBlocks(ctx context.Context, file plan.File, start, end int64) (hashes []byte, err error) {
	err = f.client.link.Do(ctx, hashOperation, fileRequest{File: file, Start: start, End: end}, &hashes)
	return hashes, err
}

func (forwardedDisk) BasePin(pin string) string { return local.Store{}.BasePin(pin) }

func (forwardedDisk) Fingerprint(_ context.Context, file plan.File, _ *storage.Ends) (plan.File, error) {
	return file, unsupported("fingerprint", file.Location)
}

// forwardedObjects is a storage.ObjectStore.
type forwardedObjects struct{ forwarded }

func (f forwardedObjects) Stage(ctx context.Context, staged, final string) (storage.Writer, error) {
	return f.create(ctx, fileRequest{File: plan.File{Location: staged}, Final: final})
}

func (forwardedObjects) Prepare(_ context.Context, staged, _ string, _ int64) (func(context.Context) error, error) {
	return nil, unsupported("publish", staged)
}

func (forwardedObjects) CheckPublish(_ context.Context, staged plan.File, _ string) error {
	return unsupported("publish", staged.Location)
}

func (forwardedObjects) RemoveVersion(_ context.Context, file plan.File) error {
	return unsupported("remove", file.Location)
}
