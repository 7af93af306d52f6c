package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"strings"
	"syscall"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"sluice/internal/fault"
	"sluice/internal/plan"
)

func statusOf(info fs.FileInfo) *hdfs.FileStatus {
	status, _ := info.Sys().(*hdfs.FileStatus)
	return status
}

// hdfsPin is a file's inode number and time of change.
func hdfsPin(info fs.FileInfo) string {
	return fmt.Sprintf("%d@%d", statusOf(info).GetFileId(), info.ModTime().UnixMilli())
}

func hdfsInfo(location string, found fs.FileInfo) Info {
	info := Info{File: plan.File{Location: location}, Mode: found.Mode(), ModTime: found.ModTime()}
	if found.Mode().IsRegular() {
		info.Size, info.Pin, info.BlockSize = found.Size(), hdfsPin(found), int64(statusOf(found).GetBlocksize())
	}
	return info
}

// statHDFS tells a path below a file, for which HDFS denies permission, from one that is forbidden.
func statHDFS(c *hdfsClient, path string) (fs.FileInfo, error) {
	info, err := c.Stat(path)
	if errors.Is(err, fs.ErrPermission) && path != "/" {
		if above, aboveErr := statHDFS(c, Parent(path)); errors.Is(aboveErr, fs.ErrNotExist) || aboveErr == nil && !above.IsDir() {
			return nil, fs.ErrNotExist
		}
	}
	return info, err
}

func (s *hdfsStore) Stat(ctx context.Context, location string) (Info, error) {
	found, err := callHDFS(ctx, s, "stat", location, statHDFS)
	if err != nil {
		return Info{}, err
	}
	return hdfsInfo(location, found), nil
}

func (s *hdfsStore) List(ctx context.Context, folder string, want Filter) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		entries, err := callHDFS(ctx, s, "list", folder, func(c *hdfsClient, path string) ([]fs.FileInfo, error) {
			dir, err := c.Open(path)
			if err != nil {
				return nil, err
			}
			if !dir.Stat().IsDir() {
				return nil, syscall.ENOTDIR
			}
			return dir.Readdir(0)
		})
		if err != nil {
			yield(Info{}, err)
		}
		for _, entry := range entries {
			if (want == nil || want(entry.Name(), entry.IsDir())) && !yield(hdfsInfo(Join(folder, entry.Name()), entry), nil) {
				return
			}
		}
	}
}

// Resolve writes out the default file system and port.
func (s *hdfsStore) Resolve(ctx context.Context, location string) (string, error) {
	return callHDFS(ctx, s, "resolve", location, func(c *hdfsClient, path string) (string, error) { return "hdfs://" + c.host + path, nil })
}

func (*hdfsStore) Fingerprint(_ context.Context, file plan.File) (plan.File, error) { return file, nil }

func checkReplicated(location string, info fs.FileInfo) error {
	if policy := statusOf(info).GetEcPolicy(); policy != nil {
		return fault.New(fault.Final, "%s is erasure-coded (%s), which Sluice can neither read nor write; use a replicated folder", location, policy.GetName())
	}
	return nil
}

// openPinned opens a file if it still starts with the bytes that were pinned.
func (s *hdfsStore) openPinned(ctx context.Context, file plan.File) (*hdfs.FileReader, error) {
	r, err := callHDFS(ctx, s, "open", file.Location, (*hdfsClient).Open)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, changed(file.Location, "moved or removed")
	}
	if err != nil {
		return nil, err
	}
	now := r.Stat()
	inode, _, _ := strings.Cut(file.Pin, "@")
	switch pin := hdfsPin(now); {
	case file.Pin != "" && !strings.HasPrefix(pin, inode+"@"):
		return nil, changed(file.Location, "replaced")
	case now.Size() < file.Size:
		return nil, changed(file.Location, "truncated")
	case file.Pin == "" && now.Size() != file.Size, file.Pin != "" && now.Size() == file.Size && pin != file.Pin:
		return nil, changed(file.Location, "rewritten")
	}
	return r, checkReplicated(file.Location, now)
}

// locatePinned is openPinned, and has the reader fetch the locations of its blocks.
func (s *hdfsStore) locatePinned(ctx context.Context, file plan.File) (*hdfs.FileReader, error) {
	r, err := s.openPinned(ctx, file)
	if err != nil {
		return nil, err
	}
	return r, s.do(ctx, "open", file.Location, func(*hdfsClient, string) error {
		if _, err := r.Read(nil); !errors.Is(err, io.EOF) {
			return err
		}
		return nil
	})
}

// Open leaves it to the library to move on to another replica. A break has it ask for them again.
func (s *hdfsStore) Open(ctx context.Context, file plan.File, start, end int64) (io.ReadCloser, error) {
	r := &resumingReader{ctx: ctx, location: file.Location, offset: start, end: min(end, file.Size)}
	r.open = func(offset int64) (io.ReadCloser, error) {
		reader, err := s.locatePinned(ctx, file)
		if err == nil {
			_, err = reader.Seek(min(offset, file.Size), io.SeekStart)
		}
		return reader, err
	}
	r.verify = func() error { // The blocks were asked for by name, after the check.
		_, err := s.openPinned(ctx, file)
		return err
	}
	return r.start()
}

func (s *hdfsStore) Blocks(ctx context.Context, file plan.File) ([]Block, error) {
	r, err := s.locatePinned(ctx, file)
	if err != nil {
		return nil, err
	}
	return blocksOf(r), nil
}

func (s *hdfsStore) Mkdir(ctx context.Context, location string) error {
	return s.do(ctx, "mkdir", location, func(c *hdfsClient, path string) error { return c.Mkdir(path, c.masked(ctx, 0o777)) })
}

// Rename looks first, because the library would replace a file or an empty folder.
func (s *hdfsStore) Rename(ctx context.Context, from, to string) error {
	if !SameRoot(from, to) {
		return linkError("rename", from, to, errOtherRoot)
	}
	sent := false
	return s.do(ctx, "rename", from, func(c *hdfsClient, path string) error {
		_, err := c.Stat(pathOf(to))
		if errors.Is(err, fs.ErrNotExist) {
			sent = true
			return c.Rename(path, pathOf(to))
		}
		if err != nil {
			return err
		}
		if _, err := c.Stat(path); sent && errors.Is(err, fs.ErrNotExist) {
			return nil // Only the answer was lost.
		}
		return fs.ErrExist
	})
}

func (*hdfsStore) Exchange(context.Context, string, string) error { return errors.ErrUnsupported }

// Sync has nothing to do: the NameNode journals a change before it answers.
func (*hdfsStore) Sync(context.Context, string) error { return nil }

func (s *hdfsStore) Remove(ctx context.Context, location string) error {
	return s.do(ctx, "remove", location, (*hdfsClient).Remove)
}

func (s *hdfsStore) RemoveAll(ctx context.Context, location string) error {
	return s.do(ctx, "remove", location, (*hdfsClient).RemoveAll)
}

func (s *hdfsStore) Hold(ctx context.Context, location string) (Lock, error) {
	return holdLease(ctx, s, location)
}

func (s *hdfsStore) touch(ctx context.Context, file Info, now time.Time) error {
	return s.do(ctx, "renew", file.Location, func(c *hdfsClient, path string) error { return c.Chtimes(path, now, now) })
}
