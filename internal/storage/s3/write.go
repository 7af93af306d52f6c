package s3

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"

	"sluice/internal/storage"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"

	"sluice/internal/fault"
)

const maxUploadParts = 10_000

func newStamp() string { return rand.Text() }

// A writer uploads one part while the next is being filled. A file smaller than one part takes a single PUT.
type writer struct {
	ctx   context.Context
	store *Store
	// If final is set, a multipart upload goes to that location and is left pending.
	location, final, stamp string

	filling, sent []byte
	upload        *upload
	parts         []types.CompletedPart
	// sending runs the goroutine that uploads the previous part, which it then appends to parts. The count in started
	// includes that part.
	sending errgroup.Group
	started int
	// equalParts is set if the server requires all parts but the last to have one size.
	equalParts bool
	stored     bool
	err        error
}

func (s *Store) Create(ctx context.Context, location string) (storage.Writer, error) {
	return s.Stage(ctx, location, "")
}

func (s *Store) Stage(ctx context.Context, staged, final string) (storage.Writer, error) {
	return &writer{ctx: ctx, store: s, location: staged, final: final, stamp: newStamp()}, nil
}

func (w *writer) Write(p []byte) (n int, err error) {
	for w.err == nil && n < len(p) {
		size := w.partBytes()
		if len(w.filling) == size {
			w.err = w.send()
			if w.err == nil && w.started == w.store.limits.partsPerSize {
				w.equalParts = !w.acceptsUnequalParts()
			}
			continue
		}
		taken := min(len(p)-n, size-len(w.filling))
		if wanted := len(w.filling) + taken; wanted > cap(w.filling) {
			w.filling = append(make([]byte, 0, min(size, max(wanted, 4*cap(w.filling), len(w.sent)))), w.filling...)
		}
		w.filling, n = append(w.filling, p[n:n+taken]...), n+taken
	}
	return n, w.err
}

// partBytes returns the size of the part being filled. The size grows after every 500 parts, so that S3's
// limit of 10,000 parts allows 820 GiB, while the first 4 GiB need only two buffers of 8 MiB.
func (w *writer) partBytes() int {
	limits := w.store.limits
	if w.equalParts {
		return limits.partBytes
	}
	return (1 + w.started/limits.partsPerSize) * limits.partBytes
}

// acceptsUnequalParts tests the server with a small trial upload. Cloudflare R2 requires equal parts, but
// reports that only when an upload is completed, which for a job would be too late: at commit.
func (w *writer) acceptsUnequalParts() bool {
	location := storage.Join(storage.Parent(w.location), ".trial-"+w.stamp)
	u, err := w.store.begin(w.ctx, location, w.stamp, recordOf(location))
	if err != nil {
		return false
	}
	defer w.store.abandon(w.ctx, u, recordOf(location))
	zeros := make([]byte, w.store.limits.partBytes)
	var parts []types.CompletedPart
	for i, size := range []int{len(zeros) - 1, len(zeros), 1} {
		part, err := w.store.uploadPart(w.ctx, u, int32(i+1), zeros[:size])
		if err != nil {
			return false
		}
		parts = append(parts, part)
	}
	if w.store.complete(w.ctx, u, parts, nil) != nil {
		return false
	}
	_ = w.store.delete(context.WithoutCancel(w.ctx), location, nil)
	return true
}

func (w *writer) send() (err error) {
	if err := w.sending.Wait(); err != nil {
		return err
	}
	if len(w.parts) == maxUploadParts {
		limit := "820 GiB for one file on S3"
		if w.equalParts {
			limit = "78 GiB for one file on a server that wants equal parts"
		}
		return fault.New(fault.Final, "%s is past the limit of %s; use more reducers", w.location, limit)
	}
	if w.upload == nil {
		w.upload, err = w.store.begin(w.ctx, cmp.Or(w.final, w.location), w.stamp, recordOf(w.location))
		if err != nil {
			return err
		}
	}
	w.started++
	w.filling, w.sent = w.sent[:0], w.filling
	content, number := w.sent, int32(w.started)
	w.sending.Go(func() error {
		part, err := w.store.uploadPart(w.ctx, w.upload, number, content)
		w.parts = append(w.parts, part)
		return err
	})
	return nil
}

func (w *writer) Close() error {
	err := w.err
	if err == nil {
		err = w.finish()
	}
	if errors.Is(err, errPrecondition) {
		err = &fs.PathError{Op: "create", Path: w.location, Err: fs.ErrExist}
	}
	w.filling, w.sent, w.err = nil, nil, fs.ErrClosed
	return err
}

func (w *writer) finish() error {
	if w.upload == nil {
		err := ifSupported("*", func(none *string) error {
			return w.store.put(w.ctx, w.location, w.filling, s3.PutObjectInput{IfNoneMatch: none, Metadata: map[string]string{stampKey: w.stamp}})
		})
		w.stored = err == nil || w.store.hasStamp(w.ctx, w.location, w.stamp)
		if w.stored {
			return nil
		}
		return err
	}
	err := w.send()
	if err == nil {
		err = w.sending.Wait()
	}
	if err != nil || w.final != "" {
		return err
	}
	if err := ifSupported("*", func(none *string) error { return w.store.complete(w.ctx, w.upload, w.parts, none) }); err != nil {
		return err
	}
	w.stored, w.upload = true, nil
	return w.store.delete(w.ctx, recordOf(w.location), nil)
}

func (w *writer) Discard() {
	_ = w.sending.Wait()
	if w.upload != nil {
		w.store.abandon(w.ctx, w.upload, recordOf(w.location))
	}
	if w.stored {
		_ = w.store.delete(context.WithoutCancel(w.ctx), w.location, nil)
	}
	w.filling, w.sent, w.upload, w.stored, w.err = nil, nil, nil, false, fs.ErrClosed
}
