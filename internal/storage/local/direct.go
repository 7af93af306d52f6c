package local

import (
	"errors"
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// directBytes is the size of one O_DIRECT write: a multiple of any disk's block size, and one huge page.
	directBytes = 2 << 20
	// A directWriter needs two blocks, to fill one while the other is written. It takes more if it would have to wait.
	minBlocks, maxBlocks, allBlocks = 2, 8, 16
	// earlySyncBytes is how much must have been written before an idle disk is asked to sync it.
	earlySyncBytes = 4 * directBytes
)

// blocksInUse counts the blocks of all directWriters. One takes more than minBlocks only while that stays within
// affordableBlocks.
var blocksInUse, affordableBlocks atomic.Int64

// SetWriteMemory sets how much memory the writers of large files may use together to keep the disk busy.
func SetWriteMemory(bytes int64) { affordableBlocks.Store(min(bytes/directBytes, allBlocks)) }

// takeBlocks reports whether n more blocks fit within a limit, and if so counts them as in use.
func takeBlocks(n, limit int64) bool {
	fit := blocksInUse.Add(n) <= limit
	if !fit {
		blocksInUse.Add(-n)
	}
	return fit
}

// A directWriter appends to a file with O_DIRECT, bypassing the page cache. It fills blocks, and a goroutine writes them.
// After an error, every Write fails.
type directWriter struct {
	file *os.File
	// mapped holds the blocks, of which the first taken are in use. unused is the rest, aligned to a huge page.
	mapped, unused []byte
	taken          int64
	filling        []byte
	// Each block that is sent to full comes back on written.
	full    chan []byte
	written chan writtenBlock
	err     error
}

// A writtenBlock is free again. Its err is the first error of the file.
type writtenBlock struct {
	block []byte
	err   error
}

// newDirectWriter takes a file whose size is a multiple of directBytes. It returns nil, and leaves the file
// unchanged, if the file system lacks O_DIRECT or other directWriters have all the memory.
func newDirectWriter(file *os.File) *directWriter {
	if !takeBlocks(minBlocks, allBlocks) {
		return nil
	}
	mapped, err := unix.Mmap(-1, 0, (maxBlocks+1)*directBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err == nil && setDirect(file, true) != nil {
		err = errors.Join(errors.ErrUnsupported, unix.Munmap(mapped))
	}
	if err != nil {
		blocksInUse.Add(-minBlocks)
		return nil
	}
	// A huge page is one piece of physical memory, so a block takes one request to the disk, and not one for each few pages.
	preferHugePages(mapped)
	w := &directWriter{
		file: file, mapped: mapped, unused: mapped[-uintptr(unsafe.Pointer(&mapped[0]))%directBytes:], taken: minBlocks,
		full: make(chan []byte, maxBlocks), written: make(chan writtenBlock, maxBlocks),
	}
	w.filling = w.newBlock()
	w.written <- writtenBlock{block: w.newBlock()}
	go w.writeBlocks()
	return w
}

func (w *directWriter) newBlock() (block []byte) {
	block, w.unused = w.unused[:0:directBytes], w.unused[directBytes:]
	return block
}

func (w *directWriter) Write(p []byte) (n int, err error) {
	for n < len(p) && w.err == nil {
		part := p[n:min(len(p), n+directBytes-len(w.filling))]
		w.filling, n = append(w.filling, part...), n+len(part)
		if len(w.filling) < directBytes {
			break
		}
		w.full <- w.filling
		if len(w.written) == 0 && w.taken < maxBlocks && takeBlocks(1, affordableBlocks.Load()) {
			w.filling, w.taken = w.newBlock(), w.taken+1
		} else {
			free := <-w.written
			w.filling, w.err = free.block, free.err
		}
	}
	return n, w.err
}

// writeBlocks syncs whenever it has nothing to write. A virtual disk may only cache what it is given, and would otherwise
// do all its work in Close. A disk that is the bottleneck is never idle, and gets no extra syncs.
func (w *directWriter) writeBlocks() {
	defer close(w.written)
	var err error
	unsynced := 0
	for block := range w.full {
		if err == nil {
			err = w.send(block)
		}
		unsynced += len(block)
		if err == nil && unsynced >= earlySyncBytes && len(w.full) == 0 {
			err, unsynced = w.file.Sync(), 0
		}
		w.written <- writtenBlock{block[:0], err}
	}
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
	close(w.full)
	err := w.err
	for free := range w.written {
		err = free.err
	}
	if err == nil {
		err = setDirect(w.file, false)
	}
	if err == nil {
		_, err = w.file.Write(w.filling)
	}
	defer blocksInUse.Add(-w.taken)
	return errors.Join(err, unix.Munmap(w.mapped))
}
