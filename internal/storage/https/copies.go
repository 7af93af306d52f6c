package https

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"
)

// keepTime is how long a copy is kept after its last reader closes: long enough for a task to reuse the copy that
// planning made.
const keepTime = 10 * time.Second

// maxIdleCopies limits the disk space and descriptors that copies without a reader hold.
const maxIdleCopies = 4

// A copyCache holds temporary copies of files whose server has no ranges. Parquet and zip files are read out of
// order, and without a copy each jump would download the file from its start.
type copyCache struct {
	mu     sync.Mutex
	copies map[copyKey]*fileCopy
	idle   int
}

type copyKey struct {
	location string
	pin      pin
	size     int64
}

type fileCopy struct {
	// filling is locked during the download. The file field is nil until a download succeeds.
	filling sync.Mutex
	file    *os.File
	// readers and expiry are guarded by the cache's lock. expiry is nil unless the copy is idle.
	readers int
	expiry  *time.Timer
}

func (c *copyCache) open(d download, start, end int64) (io.ReadCloser, error) {
	key := copyKey{d.location, d.pin, d.size}
	entry := c.acquire(key)
	release := sync.OnceValue(func() error { c.release(key, entry); return nil })
	file, err := entry.fill(d)
	if err != nil {
		return nil, errors.Join(err, release())
	}
	return readCloser{io.NewSectionReader(file, start, end-start), release}, nil
}

func (f *fileCopy) fill(d download) (*os.File, error) {
	f.filling.Lock()
	defer f.filling.Unlock()
	if f.file != nil {
		return f.file, nil
	}
	file, err := os.CreateTemp("", "sluice-download-")
	if err != nil {
		return nil, fmt.Errorf("copy %s, whose server has no ranges: %w", d.location, err)
	}
	_ = os.Remove(file.Name()) // The space is then freed however this process ends.
	body, err := d.open(0, d.size)
	if err == nil {
		_, err = io.Copy(file, body)
		err = errors.Join(err, body.Close())
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	f.file = file
	return file, nil
}

func (c *copyCache) acquire(key copyKey) *fileCopy {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry := c.copies[key]
	if entry == nil {
		if c.copies == nil {
			c.copies = map[copyKey]*fileCopy{}
		}
		entry = &fileCopy{}
		c.copies[key] = entry
	}
	c.stopIdling(entry)
	entry.readers++
	return entry
}

func (c *copyCache) release(key copyKey, entry *fileCopy) {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry.readers--
	if entry.readers > 0 {
		return
	}
	for otherKey, other := range c.copies {
		if c.idle >= maxIdleCopies && other.expiry != nil {
			c.remove(otherKey, other)
		}
	}
	c.idle++
	entry.expiry = time.AfterFunc(keepTime, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if entry.expiry != nil {
			c.remove(key, entry)
		}
	})
}

func (c *copyCache) stopIdling(entry *fileCopy) {
	if entry.expiry != nil {
		entry.expiry.Stop()
		entry.expiry = nil
		c.idle--
	}
}

func (c *copyCache) remove(key copyKey, entry *fileCopy) {
	c.stopIdling(entry)
	delete(c.copies, key)
	_ = entry.file.Close() // The file is nil if the download failed; closing a nil *os.File is harmless.
}
