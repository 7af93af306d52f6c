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
	// peersTimeout bounds the wait for the list of executors. Without an answer, the last list serves.
	peersTimeout = 3 * time.Second
	trimInterval = time.Hour
	// noticeQueueSize is room for a burst of them. One that finds none is only not cached.
	noticeQueueSize = 256
	// minFreedBytes is more than the notes that every run keeps before its first task.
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

// maintainCache follows what the coordinator says of kept work, and expires entries, until ctx ends.
func (e *Executor) maintainCache(ctx context.Context, steps <-chan *bus.Message) {
	ticker := time.NewTicker(trimInterval)
	defer ticker.Stop()
	for {
		var err error
		select {
		case message := <-steps:
			err = e.applyCacheNotice(ctx, message)
		case <-ticker.C:
			err = e.cache.Trim()
		case <-ctx.Done():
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
			_ = e.options.Bus.Publish(ctx, message.Reply, nil) // The coordinator does not wait long.
		}
	})
	defer answer()
	var news protocol.CacheNotice
	if err := e.options.Bus.Decode(ctx, message, &news); err != nil {
		return err
	}
	switch news.Event {
	case protocol.RunBegan, protocol.RunResumed:
		return e.cache.BeginRun(news.Entry.Progress, news.Job, news.Event == protocol.RunResumed)
	case protocol.RunSucceeded:
		return e.cache.EndRun(news.Entry.Progress, news.Job, answer)
	}
	progress := e.cache.Checkpoint(news.Entry.Progress)
	note := cache.Metadata{Counters: news.Counters, Warnings: news.Warnings, Parts: cache.PartsOf(news.Parts), Variables: news.Entry.Variables}
	err := progress.Put(news.Entry.Key, note, cache.Body{})
	if news.Entry.Cache {
		err = errors.Join(err, e.cache.Put(news.Entry.Key, note, cache.Body{}))
	}
	answer()
	if err == nil {
		e.host.DropCheckpointedMaps(news.Job, news.Stage, news.Round, progress)
	}
	return err
}

// freeCacheSpace deletes the progress of all runs or, if there is none, the cache where it shares a
// disk with the working files. It counts what went.
func (e *Executor) freeCacheSpace() int {
	if e.cache == nil {
		return 0
	}
	// Progress links to files on the disks of the output and of every working folder.
	if removed, _ := e.cache.ClearCheckpoints(); removed.CheckpointBytes > minFreedBytes {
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
