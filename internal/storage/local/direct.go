package local

import (
	"errors"
	"os"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// directBytes is the size of one O_DIRECT write: a multiple of any disk's block size, and enough to keep a
// fast disk busy.
const directBytes = 2 << 20

// directWriters is a semaphore that limits the number of open directWriters, and so their memory.
var directWriters = make(chan struct{}, 8)

// A directWriter appends to a file with O_DIRECT, bypassing the page cache. It is double-buffered: it fills
// one half of its memory while the other is being written. After an error, every Write fails.
type directWriter struct {
	file *os.File
	// memory comes from mmap, because O_DIRECT needs page-aligned buffers.
	memory, filling, spare []byte
	// writing runs the goroutine that writes the spare half to the file.
	writing errgroup.Group
	err     error
}

// newDirectWriter takes a file whose size is a multiple of directBytes. It returns nil, and leaves the file
// unchanged, if the file system lacks O_DIRECT or too many directWriters are open.
func newDirectWriter(file *os.File) *directWriter {
	select {
	case directWriters <- struct{}{}:
	default:
		return nil
	}
	memory, err := unix.Mmap(-1, 0, 2*directBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err == nil {
		if setDirect(file, true) == nil {
			return &directWriter{file: file, memory: memory, filling: memory[:0:directBytes], spare: memory[directBytes:]}
		}
		_ = unix.Munmap(memory)
	}
	<-directWriters
	return nil
}

func (w *directWriter) Write(p []byte) (n int, err error) {
	for n < len(p) && w.err == nil {
		part := p[n:min(len(p), n+directBytes-len(w.filling))]
		w.filling, n = append(w.filling, part...), n+len(part)
		if len(w.filling) < directBytes {
			break
		}
		w.err = w.writing.Wait()
		if w.err == nil {
			full := w.filling
			w.filling, w.spare = w.spare[:0], full
			w.writing.Go(func() error { return w.send(full) })
		}
	}
	return n, w.err
}

// send falls back to the page cache if a direct write fails with EINVAL. That happens when a file size limit
// has truncated a write to an unaligned length; the cached write then reports the real error.
func (w *directWriter) send(data []byte) error {
	n, err := w.file.Write(data)
	if errors.Is(err, unix.EINVAL) && setDirect(w.file, false) == nil {
		_, err = w.file.Write(data[n:])
	}
	return err
}

// finish writes the last, unaligned bytes through the page cache, and frees the memory.
func (w *directWriter) finish() error {
	err := w.writing.Wait()
	if err == nil {
		err = setDirect(w.file, false)
	}
	if err == nil {
		_, err = w.file.Write(w.filling)
	}
	<-directWriters
	return errors.Join(err, unix.Munmap(w.memory))
}
