package watch

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// maxFolders leaves most of a user's inotify watches, of which old kernels allow 8,192, to other programs.
	maxFolders = 4096
	events     = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_ATTRIB | unix.IN_MOVE |
		unix.IN_DELETE_SELF | unix.IN_MOVE_SELF | unix.IN_ONLYDIR
)

// A notifier reports that something has happened in any of a set of folders. It never decodes the events, and
// leaves them in the kernel until the next listing, so a log with many writes a second costs nothing meanwhile.
type notifier struct {
	// file is nil if inotify is not available.
	file *os.File
	fd   int
	// watches holds the inotify watch descriptors, each with whether the current listing has added it.
	watches map[int]bool
	last    string
	// missed is set if a folder could not be watched.
	missed bool
	buffer [16 << 10]byte
}

func newNotifier() *notifier {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return &notifier{}
	}
	return &notifier{file: os.NewFile(uintptr(fd), "inotify"), fd: fd, watches: map[int]bool{}}
}

func (n *notifier) close() { _ = n.file.Close() }

// complete reports whether every folder is being watched.
func (n *notifier) complete() bool { return n.file != nil && !n.missed }

// begin is called at the start of a listing. It discards the pending events, since the listing will see those changes
// anyway.
func (n *notifier) begin() {
	const maxReads = 64 // maxReads is enough to drain the kernel's queue, and ends the loop if events keep coming.
	for i := 0; n.file != nil && i < maxReads; i++ {
		if _, err := unix.Read(n.fd, n.buffer[:]); err != nil {
			break
		}
	}
	for watch := range n.watches {
		n.watches[watch] = false
	}
	n.missed, n.last = false, ""
}

// add watches a folder or, if it does not exist yet, the nearest one above it.
func (n *notifier) add(folder string) {
	if n.file == nil || folder == n.last {
		return
	}
	n.last = folder
	watch, err := unix.InotifyAddWatch(n.fd, folder, events)
	_, known := n.watches[watch]
	switch {
	case (errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR)) && folder != filepath.Dir(folder):
		n.add(filepath.Dir(folder))
	case err != nil:
		n.missed = true
	case !known && len(n.watches) >= maxFolders:
		_, _ = unix.InotifyRmWatch(n.fd, uint32(watch))
		n.missed = true
	default:
		n.watches[watch] = true
	}
}

// end stops watching the folders that the listing did not add.
func (n *notifier) end() {
	for watch, added := range n.watches {
		if !added {
			_, _ = unix.InotifyRmWatch(n.fd, uint32(watch)) // This fails if the folder was deleted.
			delete(n.watches, watch)
		}
	}
}

// wait reports whether an event arrived before the deadline.
func (n *notifier) wait(ctx context.Context, deadline time.Time) bool {
	if n.file == nil {
		Sleep(ctx, time.Until(deadline))
		return false
	}
	_ = n.file.SetReadDeadline(deadline)
	defer context.AfterFunc(ctx, func() { _ = n.file.SetReadDeadline(time.Now()) })()
	_, err := n.file.Read(n.buffer[:])
	return err == nil
}
