package storage

import (
	"context"
	"errors"
	"time"

	"sluice/internal/pause"
	"sluice/internal/plan"
)

// quietTime is how long a file must stand still to count as finished, where its writers cannot be seen.
const quietTime = 2 * time.Second

// BeingWritten implements Appendable.
func (Local) BeingWritten(ctx context.Context, file plan.File, listed time.Time) (bool, error) {
	r, err := openPinned(file)
	if err != nil {
		return false, err
	}
	return r.beingWritten(ctx, listed, hasWriter)
}

// beingWritten closes the reader.
func (r *localReader) beingWritten(ctx context.Context, listed time.Time, hasWriter func(fd int, stoodStill bool) (open, known bool)) (_ bool, err error) {
	defer func() { err = errors.Join(err, r.Close()) }()
	// The time of the listing stands in for one that another clock put in the future.
	wait := quietTime - max(time.Since(time.Unix(0, r.seen.modified)), time.Since(listed))
	open, known := hasWriter(r.fd, wait <= 0)
	if r.seen.size > r.file.Size || open && known {
		return true, nil
	}
	if !known && wait > 0 {
		if err := pause.For(ctx, wait); err != nil {
			return false, err
		}
	}
	err = r.check() // A writer may have added the rest, and closed the file, since the last check.
	return r.seen.size > r.file.Size, err
}
