package hdfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/cenkalti/backoff/v5"

	"sluice/internal/storage"

	"github.com/colinmarc/hdfs/v2"
)

// replayBytes is how much of the start of the current block a writer keeps, so that it can write the block again to
// other DataNodes. That is needed because the NameNode goes on assigning a dead DataNode for ten minutes, which makes
// the first writes to a block fail. A DataNode that dies later in a block fails the write, and so the attempt.
const replayBytes = 1 << 20

// maxPipelines limits the tries at writing one block.
const maxPipelines = 30

type writer struct {
	ctx      context.Context
	store    *Store
	location string
	file     *hdfs.FileWriter

	blockSize int64
	// before counts the bytes in completed blocks, and inBlock those in the current one. replay holds the
	// first bytes of the current block.
	before, inBlock int64
	replay          []byte
	err             error
}

// masked applies the context's umask, or else the configuration's, or else Hadoop's default.
func (c *client) masked(ctx context.Context, mode fs.FileMode) fs.FileMode {
	umask := cmp.Or(storage.FileSettings(ctx).Umask, c.newFiles.Umask, new(uint32(0o022)))
	return mode &^ fs.FileMode(*umask)
}

// Create takes each setting from the context, or else the configuration, or else the NameNode's defaults.
func (s *Store) Create(ctx context.Context, location string) (storage.Writer, error) {
	w := &writer{ctx: ctx, store: s, location: location}
	err := s.do(ctx, "create", location, func(c *client, path string) (err error) {
		asked := storage.FileSettings(ctx)
		replication := cmp.Or(asked.Replication, c.newFiles.Replication, c.defaults.Replication)
		w.blockSize = cmp.Or(asked.BlockSize, c.newFiles.BlockSize, c.defaults.BlockSize)
		w.file, err = c.CreateFile(path, replication, w.blockSize, c.masked(ctx, 0o666))
		return err
	})
	if err != nil {
		return nil, err
	}
	info, err := call(ctx, s, "create", location, stat)
	if err == nil {
		err = checkReplicated(location, info)
	}
	if err != nil {
		w.Discard()
		return nil, err
	}
	return w, nil
}

func (w *writer) Write(p []byte) (n int, err error) {
	for w.err == nil && n < len(p) {
		if w.inBlock == w.blockSize {
			// Wait until the DataNodes acknowledge the whole block.
			w.err = w.recoverPipeline(w.file.Sync(), w.sync)
			if w.err != nil {
				break
			}
			w.before, w.inBlock, w.replay = w.before+w.blockSize, 0, w.replay[:0]
		}
		piece := p[n:][:min(int64(len(p)-n), w.blockSize-w.inBlock, replayBytes)]
		w.inBlock += int64(len(piece))
		if w.inBlock <= replayBytes {
			w.replay = append(w.replay, piece...)
		}
		_, err := w.file.Write(piece)
		w.err = cmp.Or(w.ctx.Err(), w.recoverPipeline(err, func() error { return nil }))
		if w.err == nil {
			n += len(piece)
		}
	}
	return n, w.err
}

func (w *writer) sync() error { return w.file.Sync() }

// recoverPipeline handles an error from the DataNodes that a block is being written to (HDFS's write pipeline). It
// starts the block again, and then calls step again.
func (w *writer) recoverPipeline(err error, step func() error) error {
	for try := 1; hdfs.IsErrWritePipelineFailed(err) && w.inBlock <= replayBytes && try < maxPipelines; try++ {
		err = w.restartBlock()
		if err == nil {
			err = step()
		}
	}
	if _, ok := errors.AsType[javaException](err); ok {
		return translateError("write", w.location, err)
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", w.location, err)
	}
	return nil
}

func (w *writer) restartBlock() error {
	if err := w.file.Abandon(); err != nil {
		return err
	}
	c, err := w.store.connect(w.location)
	if err != nil {
		return err
	}
	path := storage.Path(w.location)
	if err := w.until(func() (bool, error) { return c.RecoverLease(path) }); err != nil {
		return err
	}
	if err := w.checkStored(w.before); err != nil {
		return err
	}
	file, err := c.Append(path)
	if err != nil {
		return err
	}
	w.file = file
	if _, err := file.Write(nil); err != nil { // This allocates a block.
		return err
	}
	dropDeadReplicas(w.ctx, file, c.byHostName)
	_, err = file.Write(w.replay)
	return err
}

// until calls done repeatedly until it returns true. It is for waiting on DataNodes to report a block to the NameNode,
// which usually takes milliseconds.
func (w *writer) until(done func() (bool, error)) error {
	quick := &backoff.ExponentialBackOff{InitialInterval: time.Millisecond, Multiplier: 1.3, MaxInterval: 5 * time.Second}
	_, err := backoff.Retry(w.ctx, func() (bool, error) {
		ok, err := done()
		if ok || err != nil {
			return ok, backoff.Permanent(err)
		}
		return false, errors.New("no DataNode has reported its last block")
	}, backoff.WithBackOff(quick), backoff.WithMaxElapsedTime(time.Minute))
	return err
}

func (w *writer) checkStored(size int64) error {
	info, err := w.store.Stat(w.ctx, w.location)
	if err != nil {
		return err
	}
	return storage.CheckSize(info.Size, size)
}

func (w *writer) Close() error {
	err := w.err
	w.err = fs.ErrClosed
	if err != nil {
		return err
	}
	if err := w.recoverPipeline(w.finish(), w.finish); err != nil {
		return err
	}
	return w.checkStored(w.before + w.inBlock)
}

// finish syncs, so that the last block is on the DataNodes' disks, and closes.
func (w *writer) finish() error {
	if err := w.file.Sync(); err != nil {
		return err
	}
	return w.until(func() (bool, error) {
		err := w.file.Close()
		if hdfs.IsErrReplicating(err) {
			return false, nil
		}
		return true, err
	})
}

func (w *writer) Discard() {
	w.err = fs.ErrClosed
	_ = w.file.Abandon() // This closes the connection to the DataNodes, if there is one.
	_ = w.store.Remove(context.WithoutCancel(w.ctx), w.location)
}
