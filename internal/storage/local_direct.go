package storage

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// directBytes is one write: a multiple of every disk's block, and enough to keep a fast disk busy.
const directBytes = 2 << 20

// directWriters bounds the memory of those that are open at once.
var directWriters = make(chan struct{}, 8)

// A directWriter appends to a file past the page cache. It fills one half of its memory while the
// other is being written. Its first error sticks.
type directWriter struct {
	file *os.File
	// memory is mapped, so that it starts on a page as a direct write must.
	memory, filling, spare []byte
	// writing is nil, or delivers the result of writing spare.
	writing chan error
	err     error
}

// newDirectWriter takes a file whose size is a multiple of directBytes. It returns nil, and leaves
// the file as it is, if that cannot be written directly now.
func newDirectWriter(file *os.File) *directWriter {
	select {
	case directWriters <- struct{}{}:
	default:
		return nil
	}
	memory, err := unix.Mmap(-1, 0, 2*directBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err == nil {
		if bypassCache(file, true) == nil {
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
		if len(w.filling) == directBytes && w.wait() == nil {
			full, result := w.filling, make(chan error, 1)
			w.filling, w.spare, w.writing = w.spare[:0], full, result
			go func() { result <- w.send(full) }()
		}
	}
	return n, w.err
}

// send goes on through the cache once a direct write is refused for its shape. That follows a write
// cut short by a limit on the file's size, and then the true error shows.
func (w *directWriter) send(data []byte) error {
	n, err := w.file.Write(data)
	if errors.Is(err, unix.EINVAL) && bypassCache(w.file, false) == nil {
		_, err = w.file.Write(data[n:])
	}
	return err
}

func (w *directWriter) wait() error {
	if w.writing != nil {
		w.err, w.writing = <-w.writing, nil
	}
	return w.err
}

// finish writes what is left, through the cache since it is no whole block, and frees the memory.
func (w *directWriter) finish() error {
	err := w.wait()
	if err == nil {
		err = bypassCache(w.file, false)
	}
	if err == nil {
		_, err = w.file.Write(w.filling)
	}
	<-directWriters
	return errors.Join(err, unix.Munmap(w.memory))
}
