package executor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// keptLogBytes is how much of the start, and how much of the end, of an attempt's log is kept.
const keptLogBytes = 1 << 20

// An attemptLog keeps the start and the end of what an attempt's commands write to stderr. The
// start goes to a file at once, and the end on Close. If nothing is written there is no file.
// It is safe for concurrent use.
type attemptLog struct {
	path string

	mu   sync.Mutex
	file *os.File
	err  error
	// written counts all bytes, and tail holds the latest that did not go to the file.
	written int64
	tail    []byte
}

// Write never fails, so that a logging error does not fail the task. Close reports the error.
func (l *attemptLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	head := min(int64(len(p)), max(0, keptLogBytes-l.written))
	if head > 0 {
		l.toFile(p[:head])
	}
	l.tail = append(l.tail, p[head:]...)
	l.tail = l.tail[max(0, len(l.tail)-keptLogBytes):]
	l.written += int64(len(p))
	return len(p), nil
}

func (l *attemptLog) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file == nil {
		return l.err
	}
	if omitted := l.written - 2*keptLogBytes; omitted > 0 {
		l.toFile(fmt.Appendf(nil, "\n[%d bytes left out]\n", omitted))
	}
	l.toFile(l.tail)
	return errors.Join(l.err, l.file.Close())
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
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
}
