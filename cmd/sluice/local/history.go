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

// expiryInterval limits how often a run reads the whole history to delete old jobs.
const expiryInterval = 5 * time.Minute

// openHistory opens the history, and deletes old jobs in the background if that is due. It returns nil if the
// folder cannot be created, as for a user with no home; jobs then run without a history.
func (c *Cluster) openHistory(ctx context.Context, options Options) *history.Store {
	if options.History == "" {
		return nil
	}
	if err := os.MkdirAll(options.History, 0o700); err != nil {
		options.Log.Warn().Err(err).Msg("this run is not kept in history")
		return nil
	}
	store := history.InFolder(options.History)
	var expiring sync.WaitGroup
	if expiryIsDue(filepath.Join(options.History, "expired"), options.Keep) {
		expiring.Go(func() {
			if err := store.Expire(ctx, options.Keep, time.Now().Add(-blob.GracePeriod), nil); err != nil {
				options.Log.Info().Err(err).Msg("could not delete old jobs")
			}
		})
	}
	c.closers = append(c.closers, func() error { expiring.Wait(); store.Close(); return nil })
	return store
}

// expiryIsDue checks the age of a marker file, and touches it if expiry is due. Limits that the user has set are
// applied on every run, so that changing them has an immediate effect.
func expiryIsDue(marker string, keep history.Limits) bool {
	if info, err := os.Stat(marker); err == nil && keep == (history.Limits{}) && time.Since(info.ModTime()).Abs() < expiryInterval {
		return false
	}
	return os.WriteFile(marker, nil, 0o600) == nil
}
