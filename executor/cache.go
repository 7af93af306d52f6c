package executor

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"sluice/executor/cache"
	"sluice/internal/cluster/bus"
	"sluice/internal/protocol"
)

const (
	// peersTimeout limits the wait for the list of executors. Without an answer, the previous list is used.
	peersTimeout = 3 * time.Second
	trimInterval = time.Hour
	// noticeQueueSize is how many protocol.CacheNotices may be queued. Dropping one only means that one stage's result
	// is not cached.
	noticeQueueSize = 256
	// minFreedBytes is how much space deleting caches must free for a retry after a full disk to be worthwhile. It is
	// larger than the metadata that every run saves, so that deleting only that metadata does not count.
	minFreedBytes = 64 << 10
)

// newCache returns nil if the options name no folder.
func newCache(options Options) *cache.Cache {
	switch {
	case options.CacheDir == "":
		return nil
	case options.Address == "":
		return cache.New(options.CacheDir, options.CacheSize, nil)
	}
	var last atomic.Pointer[[]string]
	last.Store(new([]string))
	return cache.New(options.CacheDir, options.CacheSize, &cache.Peers{
		Self: options.Address, HTTP: options.HTTP,
		List: func(ctx context.Context) []string {
			ctx, cancel := context.WithTimeout(ctx, peersTimeout)
			defer cancel()
			var answer protocol.Answer
			if err := options.Bus.Request(ctx, protocol.NodesSubject, nil, &answer); err != nil {
				return slices.Clone(*last.Load())
			}
			var addresses []string
			for _, node := range answer.Nodes {
				if node.State != protocol.Lost && node.Address != "" {
					addresses = append(addresses, node.Address)
				}
			}
			last.Store(&addresses)
			return slices.Clone(addresses)
		},
	})
}

// maintainCache applies the coordinator's cache notices, and expires old entries, until ctx ends.
func (e *Executor) maintainCache(ctx context.Context, notices <-chan *bus.Message) {
	ticker := time.NewTicker(trimInterval)
	defer ticker.Stop()
	for {
		var err error
		select {
		case message := <-notices:
			err = e.applyCacheNotice(ctx, message)
		case <-ticker.C:
			err = e.cache.Trim()
		case <-ctx.Done():
			// A run ends as soon as one executor has applied its last notice. The others must apply it too.
			for range len(notices) {
				_ = e.applyCacheNotice(context.WithoutCancel(ctx), <-notices) // What is not deleted now expires.
			}
			return
		}
		if err != nil && ctx.Err() == nil {
			e.options.Log.Warn().Err(err).Msg("could not update the cache")
		}
	}
}

func (e *Executor) applyCacheNotice(ctx context.Context, message *bus.Message) error {
	answer := sync.OnceFunc(func() {
		if message.Reply != "" {
			_ = e.options.Bus.Publish(ctx, message.Reply, nil) // Ignore errors: the coordinator waits only briefly for this reply.
		}
	})
	defer answer()
	var notice protocol.CacheNotice
	if err := e.options.Bus.Decode(ctx, message, &notice); err != nil {
		return err
	}
	switch notice.Event {
	case protocol.RunBegan, protocol.RunResumed:
		return e.cache.BeginRun(notice.Entry.Progress, notice.Job, notice.Event == protocol.RunResumed)
	case protocol.RunSucceeded:
		return e.cache.EndRun(notice.Entry.Progress, notice.Job, answer)
	}
	checkpoint := e.cache.Checkpoint(notice.Entry.Progress)
	metadata := cache.Metadata{Counters: notice.Counters, Warnings: notice.Warnings, Parts: cache.PartsOf(notice.Parts), Variables: notice.Entry.Variables}
	err := checkpoint.Put(notice.Entry.Key, metadata, cache.Body{})
	if notice.Entry.Cache {
		err = errors.Join(err, e.cache.Put(notice.Entry.Key, metadata, cache.Body{}))
	}
	answer()
	if err == nil {
		e.runner.DropCheckpointedMaps(notice.Job, notice.Stage, notice.Round, checkpoint)
	}
	return err
}

// freeCacheSpace deletes checkpoints or, if there are none, the cache, provided that it is on the same
// disk as the working files. It is given the name of the failed job's checkpoint, and returns the number of
// entries deleted.
func (e *Executor) freeCacheSpace(checkpoint string) int {
	if e.cache == nil {
		return 0
	}
	// A checkpoint is made of hard links, so it can take up space on the output's disk or on that of any working
	// folder.
	if removed, _ := e.cache.ClearCheckpointsForSpace(checkpoint); removed.CheckpointBytes > minFreedBytes {
		return removed.CheckpointEntries
	}
	if !onSameDisk(e.cache.Folder(), e.options.Dirs[0]) {
		return 0
	}
	removed, err := e.cache.Clear()
	if err != nil {
		return 0
	}
	return removed.Entries
}

func onSameDisk(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && first.Sys().(*syscall.Stat_t).Dev == second.Sys().(*syscall.Stat_t).Dev
}
