package output

import (
	"context"
	"time"

	"sluice/internal/storage"
	"sluice/internal/storage/local"
	"sluice/internal/storage/stores"
)

// WritingJob returns the ID of a live job that holds an output's lock, or "" if there is none. It takes no lock and needs
// no right to write, so the answer is only advice: it is also "" if the work folder cannot be read.
func WritingJob(ctx context.Context, location string) string {
	store, err := stores.For(location)
	if err == nil {
		location, err = store.Resolve(ctx, location)
	}
	if err != nil {
		return ""
	}
	for entry, err := range store.List(ctx, workFolderOf(location), nil) {
		if err != nil {
			break
		}
		holder, ok := parseHolder(storage.Name(entry.Location))
		lock := storage.Join(entry.Location, lockName)
		switch {
		case !ok:
		case !storage.IsURL(lock):
			if held, _ := local.Held(lock); held {
				return holder.job
			}
		case !holder.diedHere():
			if lease, err := store.Stat(ctx, lock); err == nil && time.Since(lease.ModTime) < storage.LeaseTime {
				return holder.job
			}
		}
	}
	return ""
}
