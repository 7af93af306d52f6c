package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
func hdfsPin(status *hdfs.FileStatus) string {
	return fmt.Sprintf("%d@%d", status.GetFileId(), status.GetModificationTime())
}

// openMark ends the pin of a file that a writer had open.
const openMark = "+open"

func hdfsMode(status *hdfs.FileStatus) fs.FileMode {
	const sticky = 0o1000
	permissions := status.GetPermission().GetPerm()
	mode := fs.FileMode(permissions).Perm()
	if permissions&sticky != 0 {
		mode |= fs.ModeSticky
	}
	switch status.GetFileType().String() {
	case "IS_DIR":
		mode |= fs.ModeDir
	case "IS_SYMLINK":
		mode |= fs.ModeSymlink
	}
	return mode
}

// describe turns an entry of listLocated into an Info. The NameNode's length of a file that is open
// for writing leaves out most of the last block, so a DataNode is asked for that.
func (s *hdfsStore) describe(ctx context.Context, location string, status *hdfs.FileStatus) (Info, error) {
	info := Info{File: plan.File{Location: location}, Mode: hdfsMode(status), ModTime: time.UnixMilli(int64(status.GetModificationTime()))}
	if !info.Mode.IsRegular() {
		return info, nil
	}
	info.Size, info.Pin, info.BlockSize = int64(status.GetLength()), hdfsPin(status), int64(status.GetBlocksize())
	if !status.GetLocations().GetUnderConstruction() {
		return info, nil
	}
	info.Pin += openMark
	if status.GetLocations().GetIsLastBlockComplete() || status.GetLocations().GetLastBlock() == nil {
		return info, nil
	}
	file, err := s.locate(ctx, location)
	if err == nil {
		info.Size = file.length
	} else if errors.Is(err, fs.ErrPermission) {
		err = nil // It can be listed, and to read it fails in the same way.
	}
	return info, err
}

// BeingWritten reports whether a writer had a file open when it was listed.
func (*hdfsStore) BeingWritten(_ context.Context, file plan.File, _ time.Time) (bool, error) {
	return strings.HasSuffix(file.Pin, openMark), nil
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
	status, err := callHDFS(ctx, s, "stat", location, func(c *hdfsClient, path string) (*hdfs.FileStatus, error) {
		found, err := statHDFS(c, path)
		if err != nil {
			return nil, err
		}
		if !found.Mode().IsRegular() {
			return statusOf(found), nil
		}
		// Only a listing tells whether the file is open.
		entries, err := listLocated(c.Client, path)
		if isFileItself(entries) {
			return entries[0], nil
		}
		return nil, cmp.Or(err, fs.ErrNotExist)
	})
	if err != nil {
		return Info{}, err
	}
	return s.describe(ctx, location, status)
}

// isFileItself reports whether a listing is that of a file, which has one entry with no name.
func isFileItself(entries []*hdfs.FileStatus) bool {
	return len(entries) == 1 && len(entries[0].GetPath()) == 0
}

func (s *hdfsStore) List(ctx context.Context, folder string, want Filter) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		entries, err := callHDFS(ctx, s, "list", folder, func(c *hdfsClient, path string) ([]*hdfs.FileStatus, error) {
			entries, err := listLocated(c.Client, path)
			if isFileItself(entries) {
				return nil, syscall.ENOTDIR
			}
			return entries, err
		})
		if err != nil {
			yield(Info{}, err)
		}
		for _, entry := range entries {
			name := string(entry.GetPath())
			if want != nil && !want(name, hdfsMode(entry).IsDir()) {
				continue
			}
			info, err := s.describe(ctx, Join(folder, name), entry)
			if errors.Is(err, fs.ErrNotExist) {
				continue // Its writer has just renamed or removed it.
			}
			if !yield(info, err) || err != nil {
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
