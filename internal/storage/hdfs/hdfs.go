// Package hdfs is the store for hdfs://HOST:PORT/path, hdfs://SERVICE/path and, for fs.defaultFS,
// hdfs:///path. It speaks HDFS's own protocol through colinmarc/hdfs, and needs no Java.
//
// Its configuration comes from package hadoopconf at first use. To the library it adds retries across a
// NameNode failover, block locations, reading files that are still open, and skipping dead DataNodes.
package hdfs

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

	"sluice/internal/storage"
	"sluice/internal/storage/remote"

	"github.com/colinmarc/hdfs/v2"

	"sluice/internal/fault"
	"sluice/internal/plan"
)

func statusOf(info fs.FileInfo) *hdfs.FileStatus {
	status, _ := info.Sys().(*hdfs.FileStatus)
	return status
}

// pinOf returns a file's inode number and modification time.
func pinOf(status *hdfs.FileStatus) string {
	return fmt.Sprintf("%d@%d", status.GetFileId(), status.GetModificationTime())
}

// openSuffix ends the pin of a file that was open for writing.
const openSuffix = "+open"

func modeOf(status *hdfs.FileStatus) fs.FileMode {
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

// describe converts an entry from listLocated to an Info. For a file that is open for writing, the NameNode's
// length omits most of the last block, so describe asks a DataNode.
func (s *Store) describe(ctx context.Context, location string, status *hdfs.FileStatus) (storage.Info, error) {
	info := storage.Info{File: plan.File{Location: location}, Mode: modeOf(status), ModTime: time.UnixMilli(int64(status.GetModificationTime()))}
	if !info.Mode.IsRegular() {
		return info, nil
	}
	info.Size, info.Pin, info.BlockSize = int64(status.GetLength()), pinOf(status), int64(status.GetBlocksize())
	if !status.GetLocations().GetUnderConstruction() {
		return info, nil
	}
	info.Pin += openSuffix
	if status.GetLocations().GetIsLastBlockComplete() || status.GetLocations().GetLastBlock() == nil {
		return info, nil
	}
	file, err := s.locate(ctx, location)
	if err == nil {
		info.Size = file.length
	} else if errors.Is(err, fs.ErrPermission) {
		err = nil // The file can still be listed. Reading it will report the error.
	}
	return info, err
}

// BeingWritten reports whether a writer had a file open when it was listed.
func (*Store) BeingWritten(_ context.Context, file plan.File, _ time.Time) (bool, error) {
	return strings.HasSuffix(file.Pin, openSuffix), nil
}

// stat reports a path below a file as missing. HDFS itself reports it as a permission error.
func stat(c *client, path string) (fs.FileInfo, error) {
	info, err := c.Stat(path)
	if errors.Is(err, fs.ErrPermission) && path != "/" {
		if above, aboveErr := stat(c, storage.Parent(path)); errors.Is(aboveErr, fs.ErrNotExist) || aboveErr == nil && !above.IsDir() {
			return nil, fs.ErrNotExist
		}
	}
	return info, err
}

func (s *Store) Stat(ctx context.Context, location string) (storage.Info, error) {
	status, err := call(ctx, s, "stat", location, func(c *client, path string) (*hdfs.FileStatus, error) {
		found, err := stat(c, path)
		if err != nil {
			return nil, err
		}
		if !found.Mode().IsRegular() {
			return statusOf(found), nil
		}
		// Only a listing shows whether the file is open.
		entries, err := listLocated(c.Client, path)
		if isFileListing(entries) {
			return entries[0], nil
		}
		return nil, cmp.Or(err, fs.ErrNotExist)
	})
	if err != nil {
		return storage.Info{}, err
	}
	return s.describe(ctx, location, status)
}

// isFileListing reports whether the listed path was a file, for which HDFS returns one entry with no name.
func isFileListing(entries []*hdfs.FileStatus) bool {
	return len(entries) == 1 && len(entries[0].GetPath()) == 0
}

func (s *Store) List(ctx context.Context, folder string, want storage.Filter) iter.Seq2[storage.Info, error] {
	return func(yield func(storage.Info, error) bool) {
		entries, err := call(ctx, s, "list", folder, func(c *client, path string) ([]*hdfs.FileStatus, error) {
			entries, err := listLocated(c.Client, path)
			if isFileListing(entries) {
				return nil, syscall.ENOTDIR
			}
			return entries, err
		})
		if err != nil {
			yield(storage.Info{}, err)
		}
		for _, entry := range entries {
			name := string(entry.GetPath())
			if want != nil && !want(name, modeOf(entry).IsDir()) {
				continue
			}
			info, err := s.describe(ctx, storage.Join(folder, name), entry)
			if errors.Is(err, fs.ErrNotExist) {
				continue // Its writer has just renamed or removed it.
			}
			if !yield(info, err) || err != nil {
				return
			}
		}
	}
}

// Resolve fills in the default file system and the default port.
func (s *Store) Resolve(ctx context.Context, location string) (string, error) {
	return call(ctx, s, "resolve", location, func(c *client, path string) (string, error) { return "hdfs://" + c.host + path, nil })
}

func checkReplicated(location string, info fs.FileInfo) error {
	if policy := statusOf(info).GetEcPolicy(); policy != nil {
		return fault.New(fault.Final, "%s is erasure-coded (%s), which Sluice can neither read nor write; use a replicated folder", location, policy.GetName())
	}
	return nil
}

func (s *Store) Mkdir(ctx context.Context, location string) error {
	return s.do(ctx, "mkdir", location, func(c *client, path string) error { return c.Mkdir(path, c.masked(ctx, 0o777)) })
}

// Rename checks the destination first, because the library would replace a file or an empty folder.
func (s *Store) Rename(ctx context.Context, from, to string) error {
	if !storage.SameRoot(from, to) {
		return storage.CrossRootError("rename", from, to)
	}
	sent := false
	return s.do(ctx, "rename", from, func(c *client, path string) error {
		_, err := c.Stat(storage.Path(to))
		if errors.Is(err, fs.ErrNotExist) {
			sent = true
			return c.Rename(path, storage.Path(to))
		}
		if err != nil {
			return err
		}
		if _, err := c.Stat(path); sent && errors.Is(err, fs.ErrNotExist) {
			return nil // An earlier try succeeded, and its response was lost.
		}
		return fs.ErrExist
	})
}

func (*Store) Exchange(context.Context, string, string) error { return errors.ErrUnsupported }

// Sync has nothing to do: the NameNode journals a change before it answers.
func (*Store) Sync(context.Context, string) error { return nil }

func (s *Store) Remove(ctx context.Context, location string) error {
	return s.do(ctx, "remove", location, (*client).Remove)
}

func (s *Store) RemoveAll(ctx context.Context, location string) error {
	return s.do(ctx, "remove", location, (*client).RemoveAll)
}

func (s *Store) Lock(ctx context.Context, location string) (storage.Lock, error) {
	return remote.NewLease(ctx, s, location)
}

func (s *Store) Touch(ctx context.Context, file storage.Info, now time.Time) error {
	return s.do(ctx, "renew", file.Location, func(c *client, path string) error { return c.Chtimes(path, now, now) })
}
