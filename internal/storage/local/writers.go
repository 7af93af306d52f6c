package local

import (
	"context"
	"errors"
	"time"

	"sluice/internal/plan"
)

// quietTime is how long a file must be unmodified to count as complete, if its writers cannot be detected.
const quietTime = 2 * time.Second

func (Store) BeingWritten(ctx context.Context, file plan.File, listed time.Time) (bool, error) {
	r, err := openPinned(file)
	if err != nil {
		return false, err
	}
	return r.BeingWritten(ctx, listed)
}

// BeingWritten does the work of storage.Appendable, and closes the reader.
func (r *Reader) BeingWritten(ctx context.Context, listed time.Time) (bool, error) {
	return r.beingWritten(ctx, listed, hasWriter)
}

func (r *Reader) beingWritten(ctx context.Context, listed time.Time, hasWriter func(fd int, idle bool) (open, known bool)) (_ bool, err error) {
	defer func() { err = errors.Join(err, r.Close()) }()
	// If another machine's clock put the modification time in the future, count from the listing.
	wait := quietTime - max(time.Since(time.Unix(0, r.seen.modified)), time.Since(listed))
	open, known := hasWriter(r.fd, wait <= 0)
	if r.seen.size > r.file.Size || open && known {
		return true, nil
	}
	if !known && wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
	err = r.check() // A writer may have appended and closed the file since the last check.
	return r.seen.size > r.file.Size, err
}
