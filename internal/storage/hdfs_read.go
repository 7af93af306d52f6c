package storage

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"strings"

	"github.com/colinmarc/hdfs/v2"

	"sluice/internal/fault"
	"sluice/internal/plan"
)

// A locatedFile is a reader that knows where its file's blocks are.
type locatedFile struct {
	*hdfs.FileReader
	// length counts all that a writer has flushed, which is Hadoop's "visible length".
	length int64
}

// openLocated opens a file and fetches its blocks. Of a file that is open for writing, the library
// also asks a DataNode how long the last block is.
func openLocated(c *hdfsClient, path string) (locatedFile, error) {
	r, err := c.Open(path)
	if err != nil {
		return locatedFile{}, err
	}
	if r.Stat().IsDir() {
		return locatedFile{}, fs.ErrNotExist
	}
	// The library asks only for the blocks within the NameNode's length, which would miss a last block
	// that the NameNode still counts as empty.
	status := statusOf(r.Stat())
	status.Length = new(uint64(math.MaxInt64 / 2))
	if _, err := r.Read(nil); err != nil {
		return locatedFile{}, explainLocating(c, path, err)
	}
	file := locatedFile{r, visibleLength(r)}
	status.Length = new(uint64(file.length))
	return file, nil
}

var errNoLength = errors.New("it is open for writing, and no DataNode tells its length")

// explainLocating tells the failure of an open file's DataNodes from one of the NameNode.
func explainLocating(c *hdfsClient, path string, err error) error {
	if remote, ok := errors.AsType[javaException](err); ok && remote.Method() == "getBlockLocations" {
		return err
	}
	entries, _ := listLocated(c.Client, path)
	if !isFileItself(entries) || !entries[0].GetLocations().GetUnderConstruction() {
		return err
	}
	cause, _, _ := strings.Cut(err.Error(), "\n")
	unknown := fault.New(fault.Failed, "hdfs://%s%s: %w: %s", c.host, path, errNoLength, cause)
	unknown.Next = "if its writer has died, close it with hdfs debug recoverLease -path FILE"
	return unknown
}

// locate is openLocated with patience: for a moment after a block is allocated, no DataNode has it.
func (s *hdfsStore) locate(ctx context.Context, location string) (locatedFile, error) {
	for try := 1; ; try++ {
		file, err := callHDFS(ctx, s, "open", location, openLocated)
		if !errors.Is(err, errNoLength) || try > maxBreaks {
			return file, err
		}
		_ = backOff(ctx, try) // The next call ends with the context.
	}
}

// checkPin fails unless a file that now has this status and length still starts with the pinned bytes.
func checkPin(file plan.File, now *hdfs.FileStatus, length int64) error {
	inode, _, _ := strings.Cut(file.Pin, "@")
	// To close a file moves its time on, though it may add no byte.
	wasOpen := strings.HasSuffix(file.Pin, openMark)
	switch pin := hdfsPin(now); {
	case file.Pin != "" && !strings.HasPrefix(pin, inode+"@"):
		return changed(file.Location, "replaced")
	case length < file.Size:
		return changed(file.Location, "truncated")
	case file.Pin == "" && length != file.Size, file.Pin != "" && !wasOpen && length == file.Size && pin != file.Pin:
		return changed(file.Location, "rewritten")
	}
	return nil
}

// openPinned opens a file if it still starts with the bytes that were pinned.
func (s *hdfsStore) openPinned(ctx context.Context, file plan.File) (*hdfs.FileReader, error) {
	found, err := s.locate(ctx, file.Location)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, changed(file.Location, "moved or removed")
	}
	if err != nil {
		return nil, err
	}
	if err := checkReplicated(file.Location, found.Stat()); err != nil {
		return nil, err
	}
	return found.FileReader, checkPin(file, statusOf(found.Stat()), found.length)
}

// verify checks a pin again after a read, since the blocks were asked for by name, after the inode.
func (s *hdfsStore) verify(ctx context.Context, file plan.File) error {
	if strings.HasSuffix(file.Pin, openMark) {
		_, err := s.openPinned(ctx, file)
		return err
	}
	now, err := callHDFS(ctx, s, "open", file.Location, statHDFS)
	if errors.Is(err, fs.ErrNotExist) {
		return changed(file.Location, "moved or removed")
	}
	if err != nil {
		return err
	}
	return checkPin(file, statusOf(now), now.Size())
}

// Open leaves it to the library to move on to another replica. A break has it ask for them again.
func (s *hdfsStore) Open(ctx context.Context, file plan.File, start, end int64) (io.ReadCloser, error) {
	r := &resumingReader{ctx: ctx, location: file.Location, offset: start, end: min(end, file.Size)}
	r.open = func(offset int64) (io.ReadCloser, error) {
		reader, err := s.openPinned(ctx, file)
		if err == nil {
			_, err = reader.Seek(min(offset, file.Size), io.SeekStart)
		}
		return reader, err
	}
	r.verify = func() error { return s.verify(ctx, file) }
	return r.start()
}

// Blocks leaves out what has been appended since the file was pinned.
func (s *hdfsStore) Blocks(ctx context.Context, file plan.File) ([]Block, error) {
	r, err := s.openPinned(ctx, file)
	if err != nil {
		return nil, err
	}
	var blocks []Block
	for _, block := range blocksOf(r) {
		if block.Start < file.Size {
			block.End = min(block.End, file.Size)
			blocks = append(blocks, block)
		}
	}
	return blocks, nil
}
