package hdfs

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"strings"

	"sluice/internal/storage"
	"sluice/internal/storage/remote"

	"github.com/colinmarc/hdfs/v2"

	"sluice/internal/fault"
	"sluice/internal/plan"
)

// A locatedFile is a reader whose block locations have been fetched.
type locatedFile struct {
	*hdfs.FileReader
	// length includes everything that a writer has flushed. Hadoop calls it the visible length.
	length int64
}

// openLocated opens a file and fetches its block locations. If the file is open for writing, the library also
// asks a DataNode for the length of the last block.
func openLocated(c *client, path string) (locatedFile, error) {
	r, err := c.Open(path)
	if err != nil {
		return locatedFile{}, err
	}
	if r.Stat().IsDir() {
		return locatedFile{}, fs.ErrNotExist
	}
	// The library requests only the blocks within the NameNode's length. Raising the length makes it include
	// a last block that the NameNode still counts as empty.
	status := statusOf(r.Stat())
	status.Length = new(uint64(math.MaxInt64 / 2))
	if _, err := r.Read(nil); err != nil {
		return locatedFile{}, explainLocateError(c, path, err)
	}
	file := locatedFile{r, visibleLength(r)}
	status.Length = new(uint64(file.length))
	return file, nil
}

var errNoLength = errors.New("it is open for writing, and no DataNode tells its length")

// explainLocateError distinguishes a failure of an open file's DataNodes from a failure of the NameNode.
func explainLocateError(c *client, path string, err error) error {
	if exception, ok := errors.AsType[javaException](err); ok && exception.Method() == "getBlockLocations" {
		return err
	}
	entries, _ := listLocated(c.Client, path)
	if !isFileListing(entries) || !entries[0].GetLocations().GetUnderConstruction() {
		return err
	}
	cause, _, _ := strings.Cut(err.Error(), "\n")
	unknown := fault.New(fault.Failed, "hdfs://%s%s: %w: %s", c.host, path, errNoLength, cause)
	unknown.Next = "if its writer has died, close it with hdfs debug recoverLease -path FILE"
	return unknown
}

// locate is openLocated with retries, because no DataNode knows a block for a moment after it is allocated.
func (s *Store) locate(ctx context.Context, location string) (locatedFile, error) {
	return remote.Retry(ctx, func(err error) bool { return errors.Is(err, errNoLength) }, func() (locatedFile, error) {
		return call(ctx, s, "open", location, openLocated)
	})
}

// checkPin fails unless a file with this status and length still starts with the pinned bytes.
func checkPin(file plan.File, now *hdfs.FileStatus, length int64) error {
	inode, _, _ := strings.Cut(file.Pin, "@")
	// Closing a file updates its modification time, even if no byte was added.
	wasOpen := strings.HasSuffix(file.Pin, openSuffix)
	switch pin := pinOf(now); {
	case file.Pin != "" && !strings.HasPrefix(pin, inode+"@"):
		return storage.Changed(file.Location, "replaced")
	case length < file.Size:
		return storage.Changed(file.Location, "truncated")
	case file.Pin == "" && length != file.Size, file.Pin != "" && !wasOpen && length == file.Size && pin != file.Pin:
		return storage.Changed(file.Location, "rewritten")
	}
	return nil
}

// openPinned opens a file if it still starts with the bytes that were pinned.
func (s *Store) openPinned(ctx context.Context, file plan.File) (*hdfs.FileReader, error) {
	found, err := s.locate(ctx, file.Location)
	if err != nil {
		return nil, storage.ChangedIfMissing(file.Location, err)
	}
	if err := checkReplicated(file.Location, found.Stat()); err != nil {
		return nil, err
	}
	return found.FileReader, checkPin(file, statusOf(found.Stat()), found.length)
}

// verify checks the pin again after a read. The blocks were requested by path after the first check, so the
// file could have been replaced in between.
func (s *Store) verify(ctx context.Context, file plan.File) error {
	if strings.HasSuffix(file.Pin, openSuffix) {
		_, err := s.openPinned(ctx, file)
		return err
	}
	now, err := call(ctx, s, "open", file.Location, stat)
	if err != nil {
		return storage.ChangedIfMissing(file.Location, err)
	}
	return checkPin(file, statusOf(now), now.Size())
}

// Open relies on the library to fail over between replicas. If all fail, it fetches the locations again.
func (s *Store) Open(ctx context.Context, file plan.File, start, end int64) (io.ReadCloser, error) {
	r := &remote.Reader{Location: file.Location, Offset: start, End: min(end, file.Size)}
	r.Open = func(offset int64) (io.ReadCloser, error) {
		reader, err := s.openPinned(ctx, file)
		if err == nil {
			_, err = reader.Seek(min(offset, file.Size), io.SeekStart)
		}
		return reader, err
	}
	r.Verify = func() error { return s.verify(ctx, file) }
	return r.Start(ctx)
}

// Blocks omits whatever was appended after the file was pinned.
func (s *Store) Blocks(ctx context.Context, file plan.File) ([]storage.Block, error) {
	r, err := s.openPinned(ctx, file)
	if err != nil {
		return nil, err
	}
	var blocks []storage.Block
	for _, block := range blocksOf(r) {
		if block.Start < file.Size {
			block.End = min(block.End, file.Size)
			blocks = append(blocks, block)
		}
	}
	return blocks, nil
}
