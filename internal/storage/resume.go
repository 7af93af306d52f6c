package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"time"

	"sluice/internal/pause"
)

// maxBreaks is how many times in a row a read may break without gaining a byte.
const maxBreaks = 6

// A brokenError is a failure of the way to a store, which may be gone a moment later.
type brokenError struct{ error }

func (e brokenError) Unwrap() error { return e.error }

// A resumingReader reads a range of a remote file, and after a break opens the rest of it again.
type resumingReader struct {
	ctx      context.Context
	location string
	// open gives the pinned version from an offset up to end. Only a brokenError is tried again.
	open        func(offset int64) (io.ReadCloser, error)
	offset, end int64
	// verify, if set, checks at Close that the version is still there.
	verify func() error
	body   io.ReadCloser
	breaks int
	err    error
}

func (r *resumingReader) start() (io.ReadCloser, error) {
	if err := r.reopen(); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *resumingReader) reopen() error {
	for {
		body, err := r.open(r.offset)
		if _, broken := errors.AsType[brokenError](err); !broken {
			if err == nil {
				r.body = body
			}
			return err
		}
		if err := r.wait(err); err != nil {
			return err
		}
	}
}

func (r *resumingReader) wait(cause error) error {
	if r.breaks++; r.breaks > maxBreaks {
		return cause
	}
	return backOff(r.ctx, r.breaks)
}

func (r *resumingReader) Read(p []byte) (int, error) {
	for r.err == nil && r.offset < r.end && len(p) > 0 {
		if r.body == nil {
			r.err = r.reopen()
			continue
		}
		n, err := r.body.Read(p[:min(int64(len(p)), r.end-r.offset)])
		if r.offset += int64(n); n > 0 {
			r.breaks = 0
		}
		if err != nil && r.offset < r.end {
			r.closeBody()
			// The cause is not wrapped, since it may be io.EOF.
			r.err = r.wait(&fs.PathError{Op: "read", Path: r.location, Err: fmt.Errorf("it keeps breaking off at byte %d: %s", r.offset, err.Error())})
		}
		if n > 0 {
			return n, nil
		}
	}
	if r.err == nil && r.offset >= r.end {
		return 0, io.EOF
	}
	return 0, r.err
}

func (r *resumingReader) closeBody() {
	if r.body != nil {
		_ = r.body.Close() // Nothing was written, so nothing can be lost.
		r.body = nil
	}
}

func (r *resumingReader) Close() error {
	r.closeBody()
	failed := r.err != nil
	if r.err = fs.ErrClosed; failed || r.verify == nil {
		return nil
	}
	return r.verify()
}

// backOffTime is about twice as long for each try: 50 ms at the first, 3 ms long before it, and at most 5 s.
func backOffTime(try int) time.Duration {
	longest := min(3*time.Millisecond<<min(max(try+3, 0), 11), 5*time.Second)
	return longest/2 + rand.N(longest/2)
}

func backOff(ctx context.Context, try int) error { return pause.For(ctx, backOffTime(try)) }

func changed(location, how string) error {
	return fmt.Errorf("%s was %s %w", location, how, ErrChanged)
}
