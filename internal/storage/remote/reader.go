package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"sluice/internal/storage"
)

// A Reader reads bytes [Offset, End) of a remote file. When the connection breaks, it opens the rest of
// the range again. Set the exported fields and call Start.
type Reader struct {
	Location    string
	Offset, End int64
	// Open requests the pinned version from offset to End. Only a TransientError is retried.
	Open func(offset int64) (io.ReadCloser, error)
	// Verify, if set, is called by Close to check that the file is still the pinned version.
	Verify func() error
	// Retry, if set, is used instead of the package's Retry function to repeat a failed call.
	Retry func(call func() (int, error)) (int, error)

	body io.ReadCloser
	err  error
}

// Start opens the range, so that a missing or changed file is reported at once.
func (r *Reader) Start(ctx context.Context) (io.ReadCloser, error) {
	if r.Retry == nil {
		r.Retry = func(call func() (int, error)) (int, error) { return Retry(ctx, IsTransient, call) }
	}
	if _, err := r.Retry(func() (int, error) { return 0, r.open() }); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *Reader) open() error {
	body, err := r.Open(r.Offset)
	if err == nil {
		r.body = body
	}
	return err
}

// Read gives up only after several retries in a row that gain no byte.
func (r *Reader) Read(p []byte) (n int, err error) {
	if r.err != nil || len(p) == 0 {
		return 0, r.err
	}
	if r.Offset >= r.End {
		return 0, io.EOF
	}
	n, r.err = r.readOnce(p)
	if r.err != nil && IsTransient(r.err) {
		n, r.err = r.Retry(func() (int, error) { return r.readOnce(p) })
	}
	return n, r.err
}

func (r *Reader) readOnce(p []byte) (int, error) {
	if r.body == nil {
		if err := r.open(); err != nil {
			return 0, err
		}
	}
	n, err := io.ReadAtLeast(r.body, p[:min(int64(len(p)), r.End-r.Offset)], 1)
	r.Offset += int64(n)
	if err == nil || errors.Is(err, storage.ErrChanged) {
		return n, err
	}
	r.closeBody()
	// The cause is not wrapped, because it may be io.EOF, which must never look like the end of the file.
	return 0, TransientError{&fs.PathError{Op: "read", Path: r.Location, Err: fmt.Errorf("it keeps breaking off at byte %d: %s", r.Offset, err.Error())}}
}

func (r *Reader) closeBody() {
	if r.body != nil {
		_ = r.body.Close()
		r.body = nil
	}
}

// Close calls Verify, unless a Read has already failed.
func (r *Reader) Close() error {
	r.closeBody()
	failed := r.err != nil
	r.err = fs.ErrClosed
	if failed || r.Verify == nil {
		return nil
	}
	return r.Verify()
}
