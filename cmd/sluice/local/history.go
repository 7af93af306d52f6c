package local

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"time"

	"sluice/internal/cluster/blob"
	"sluice/internal/cluster/history"
)

// expiryInterval spares most runs the reading of the whole history.
const expiryInterval = 5 * time.Minute

// openHistory meanwhile deletes old jobs, if that is due. It returns nil if the folder cannot be
// made, as under a user with no home: a job runs just as well without.
func (c *Cluster) openHistory(ctx context.Context, options Options) *history.Store {
	if options.History == "" {
		return nil
	}
	if err := os.MkdirAll(options.History, 0o700); err != nil {
		options.Log.Warn().Err(err).Msg("this run is not kept in history")
		return nil
	}
	kept := history.InFolder(options.History)
	var expiring sync.WaitGroup
	if expiryIsDue(filepath.Join(options.History, "expired"), options.Keep) {
		expiring.Go(func() {
			if err := kept.Expire(ctx, options.Keep, time.Now().Add(-blob.GracePeriod), nil); err != nil {
				options.Log.Info().Err(err).Msg("could not delete old jobs")
			}
		})
	}
	c.closers = append(c.closers, func() error { expiring.Wait(); kept.Close(); return nil })
	return kept
}

// expiryIsDue goes by the age of a file, which it renews. Limits that a user has set are applied at
// every run, so that a change shows at once.
func expiryIsDue(marker string, keep history.Limits) bool {
	if info, err := os.Stat(marker); err == nil && keep == (history.Limits{}) && time.Since(info.ModTime()).Abs() < expiryInterval {
		return false
	}
	return os.WriteFile(marker, nil, 0o600) == nil
}
