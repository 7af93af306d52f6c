package input

import (
	"context"
	"errors"
	"io"

	"golang.org/x/sync/errgroup"

	"sluice/internal/storage"
	"sluice/internal/storage/stores"
)

// peek gives, for each target in a remote file, where the first record at or after it starts, or
// zero if that is not near. A large file has thousands of cuts, and each read waits for a server.
func (s *surveyor) peek(ctx context.Context, targets []int64) ([]int64, error) {
	const peekBytes, readsAtOnce = 16 << 10, 8
	starts := make([]int64, len(targets))
	files, err := stores.For(s.file.Location)
	if err != nil || !storage.IsURL(s.file.Location) || !s.startsAnywhere() || s.grouping != nil {
		return starts, err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readsAtOnce)
	for i, target := range targets {
		near := target - int64(len(s.delimiter))
		if near <= s.offset || target >= s.file.Size || ctx.Err() != nil {
			continue
		}
		group.Go(func() error {
			r, err := files.Open(ctx, s.file, near, near+peekBytes)
			if err != nil {
				return err
			}
			data, err := io.ReadAll(r)
			if _, size := s.cutter.cut(data, false); size > 0 {
				starts[i] = near + int64(size)
			}
			return errors.Join(err, r.Close())
		})
	}
	return starts, group.Wait()
}
