package executor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// keptLogBytes is how much of an attempt's log is kept at each end.
const keptLogBytes = 1 << 20

// An attemptLog keeps the start and the end of what an attempt's commands write to stderr. The
// start goes to a file at once, and the end on Close. If nothing is written there is no file.
// It is safe for concurrent use.
type attemptLog struct {
	path string

	mu   sync.Mutex
	file *os.File
	err  error
	// written counts all bytes. Those past the start go round tail, which grows to keptLogBytes.
	written int64
	tail    []byte
}

// Write never fails, so that trouble with a log does not fail its task. Close reports it.
func (l *attemptLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for rest := p; len(rest) > 0; {
		at := int(l.written % keptLogBytes)
		piece := rest[:min(len(rest), keptLogBytes-at)]
		switch {
		case l.written < keptLogBytes:
			l.toFile(piece)
		case len(l.tail) < keptLogBytes:
			l.tail = append(l.tail, piece...)
		default:
			copy(l.tail[at:], piece)
		}
		l.written += int64(len(piece))
		rest = rest[len(piece):]
	}
	return len(p), nil
}

func (l *attemptLog) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file == nil {
		return l.err
	}
	oldest := 0
	if omitted := l.written - 2*keptLogBytes; omitted > 0 {
		l.toFile(fmt.Appendf(nil, "\n[%d bytes left out]\n", omitted))
		oldest = int(l.written % keptLogBytes)
	}
	l.toFile(l.tail[oldest:])
	l.toFile(l.tail[:oldest])
	return errors.Join(l.err, l.file.Close())
}

func (l *attemptLog) toFile(p []byte) {
	if l.file == nil && l.err == nil {
		// An empty folder can be cleared away between the two steps, though hardly twice.
		if l.file, l.err = createLog(l.path); errors.Is(l.err, fs.ErrNotExist) {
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
