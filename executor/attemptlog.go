package executor

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"
)

const (
	// keptLogBytes is how much of the start, and how much of the end, of an attempt's log is kept.
	keptLogBytes = 1 << 20
	// sharedLogBytes is how much of the end of a running attempt's log is copied to the history.
	sharedLogBytes = 64 << 10
	// logDelay is how far the end of a long log, and the history's copy, may lag behind.
	logDelay = time.Second
)

// An attemptLog keeps the start and the end of what an attempt's commands write to stderr, in a file that others may read
// at any time. It appends to the file until that is full, and from then on replaces the file at intervals. If nothing is
// written there is no file. It is safe for concurrent use.
type attemptLog struct {
	path string
	// share, if set, is given the end of the log at intervals, while that grows.
	share func(end []byte)

	// refreshing is held for the whole of a refresh, so that none overlaps another or outlasts Close.
	refreshing sync.Mutex
	closed     bool

	mu   sync.Mutex
	file *os.File
	err  error
	// written counts all bytes, and tail holds the latest of them.
	written int64
	tail    []byte
	// timer is set while a refresh is due.
	timer *time.Timer
}

// Write never fails, so that a logging error does not fail the task. Close reports the error.
func (l *attemptLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if fits := min(int64(len(p)), 2*keptLogBytes-l.written); fits > 0 {
		l.toFile(p[:fits])
	}
	l.tail = append(l.tail, p...)
	l.tail = l.tail[max(0, len(l.tail)-keptLogBytes):]
	l.written += int64(len(p))
	if l.timer == nil {
		l.timer = time.AfterFunc(logDelay, l.refresh)
	}
	return len(p), nil
}

func (l *attemptLog) refresh() {
	l.refreshing.Lock()
	defer l.refreshing.Unlock()
	if l.closed {
		return
	}
	l.mu.Lock()
	l.timer = nil
	tail, written := l.tail, l.written // Write never changes the bytes that it has appended.
	l.mu.Unlock()

	_ = l.replaceEnd(tail, written) // Close tries again, and reports any error.
	if l.share != nil {
		end := tail[max(0, len(tail)-sharedLogBytes):]
		l.share(append(omission(written-int64(len(end))), end...))
	}
}

func (l *attemptLog) Close() error {
	l.refreshing.Lock()
	defer l.refreshing.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	if l.timer != nil {
		l.timer.Stop()
	}
	if l.file == nil {
		return l.err
	}
	return errors.Join(cmp.Or(l.err, l.replaceEnd(l.tail, l.written)), l.file.Close())
}

// replaceEnd replaces a full file by one with the same start and the given end.
func (l *attemptLog) replaceEnd(tail []byte, written int64) error {
	if written <= 2*keptLogBytes {
		return nil
	}
	start, err := io.ReadAll(io.NewSectionReader(l.file, 0, keptLogBytes))
	if err != nil {
		return err
	}
	text := append(append(start, omission(written-2*keptLogBytes)...), tail...)
	if err := os.WriteFile(l.path+".new", text, 0o600); err != nil {
		return errors.Join(err, os.Remove(l.path+".new"))
	}
	return os.Rename(l.path+".new", l.path)
}

func omission(bytes int64) []byte {
	if bytes == 0 {
		return nil
	}
	return fmt.Appendf(nil, "\n[%d bytes left out]\n", bytes)
}

func (l *attemptLog) toFile(p []byte) {
	if l.file == nil && l.err == nil {
		// Housekeeping may remove the empty folder just after it is created, so try once more.
		l.file, l.err = createLog(l.path)
		if errors.Is(l.err, fs.ErrNotExist) {
			l.file, l.err = createLog(l.path)
		}
	}
	if l.err == nil {
		_, l.err = l.file.Write(p)
	}
}

func createLog(path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
}
