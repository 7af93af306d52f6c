package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/colinmarc/hdfs/v2"
)

// replayBytes is how much of a block's start a writer keeps. The NameNode offers a DataNode for ten
// minutes after it has died, which shows when a block starts. A death in the middle of one fails the
// write, and so costs one attempt.
const replayBytes = 1 << 20

// maxPipelines bounds the tries at one block.
const maxPipelines = 30

type hdfsWriter struct {
	ctx      context.Context
	store    *hdfsStore
	location string
	file     *hdfs.FileWriter

	blockSize int64
	// before is the bytes in whole blocks, and inBlock those in the last, which start with replay.
	before, inBlock int64
	replay          []byte
	err             error
}

// masked applies the context's umask, or else the configuration's, or else Hadoop's default.
func (c *hdfsClient) masked(ctx context.Context, mode fs.FileMode) fs.FileMode {
	umask := cmp.Or(fileSettingsOf(ctx).Umask, c.newFiles.Umask, new(uint32(0o022)))
	return mode &^ fs.FileMode(*umask)
}

// Create follows the context's settings, then the client's configuration, then the NameNode's.
func (s *hdfsStore) Create(ctx context.Context, location string) (Writer, error) {
	w := &hdfsWriter{ctx: ctx, store: s, location: location}
	err := s.do(ctx, "create", location, func(c *hdfsClient, path string) (err error) {
		asked := fileSettingsOf(ctx)
		replication := cmp.Or(asked.Replication, c.newFiles.Replication, c.defaults.Replication)
		w.blockSize = cmp.Or(asked.BlockSize, c.newFiles.BlockSize, c.defaults.BlockSize)
		w.file, err = c.CreateFile(path, replication, w.blockSize, c.masked(ctx, 0o666))
		return err
	})
	if err != nil {
		return nil, err
	}
	info, err := callHDFS(ctx, s, "create", location, statHDFS)
	if err == nil {
		err = checkReplicated(location, info)
	}
	if err != nil {
		w.Discard()
		return nil, err
	}
	return w, nil
}

func (w *hdfsWriter) Write(p []byte) (n int, err error) {
	for w.err == nil && n < len(p) {
		if w.inBlock == w.blockSize {
			// Every byte is acknowledged before the block counts as whole.
			if w.err = w.retrying(w.file.Sync(), w.sync); w.err != nil {
				break
			}
			w.before, w.inBlock, w.replay = w.before+w.blockSize, 0, w.replay[:0]
		}
		piece := p[n:][:min(int64(len(p)-n), w.blockSize-w.inBlock, replayBytes)]
		if w.inBlock += int64(len(piece)); w.inBlock <= replayBytes {
			w.replay = append(w.replay, piece...)
		}
		_, err := w.file.Write(piece)
		if w.err = cmp.Or(w.ctx.Err(), w.retrying(err, func() error { return nil })); w.err == nil {
			n += len(piece)
		}
	}
	return n, w.err
}

func (w *hdfsWriter) sync() error { return w.file.Sync() }

// retrying mends a failed pipeline by starting the block again, and then repeats the step.
func (w *hdfsWriter) retrying(err error, step func() error) error {
	for try := 1; hdfs.IsErrWritePipelineFailed(err) && w.inBlock <= replayBytes && try < maxPipelines; try++ {
		if err = w.restartBlock(); err == nil {
			err = step()
		}
	}
	if _, remote := errors.AsType[javaException](err); remote {
		return explainHDFS("write", w.location, err)
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", w.location, err)
	}
	return nil
}

func (w *hdfsWriter) restartBlock() error {
	if err := w.file.Abandon(); err != nil {
		return err
	}
	c, err := w.store.connect(w.location)
	if err != nil {
		return err
	}
	path := pathOf(w.location)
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
	if _, err := file.Write(nil); err != nil { // This asks for a block.
		return err
	}
	dropDeadReplicas(w.ctx, file, c.byHostName)
	_, err = file.Write(w.replay)
	return err
}

// until waits for the NameNode to hear from the DataNodes, which it mostly has at once.
func (w *hdfsWriter) until(done func() (bool, error)) error {
	const quickTries, tries = 20, 40
	for try := 1; try < tries; try++ {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if err := backOff(w.ctx, try-quickTries); err != nil {
			return err
		}
	}
	return errors.New("no DataNode has reported its last block")
}

func (w *hdfsWriter) checkStored(size int64) error {
	info, err := w.store.Stat(w.ctx, w.location)
	if err != nil {
		return err
	}
	return checkSize(info.Size, size)
}

func (w *hdfsWriter) Close() error {
	err := w.err
	if w.err = fs.ErrClosed; err != nil {
		return err
	}
	if err := w.retrying(w.finish(), w.finish); err != nil {
		return err
	}
	return w.checkStored(w.before + w.inBlock)
}

// finish syncs, so that the last block is on the DataNodes' disks, and closes.
func (w *hdfsWriter) finish() error {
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

func (w *hdfsWriter) Discard() {
	w.err = fs.ErrClosed
	_ = w.file.Abandon() // It ends the stream, if there is one.
	_ = w.store.Remove(context.WithoutCancel(w.ctx), w.location)
}
