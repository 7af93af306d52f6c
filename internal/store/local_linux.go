package store

import (
	"errors"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

func statPath(location string) (status, error) { return statx(unix.AT_FDCWD, location, 0) }

func statLink(folder int, name string) (status, error) {
	return statx(folder, name, unix.AT_SYMLINK_NOFOLLOW)
}

func statOpen(fd int) (status, error) { return statx(fd, "", unix.AT_EMPTY_PATH) }

func statx(fd int, location string, flags int) (status, error) {
	var s unix.Statx_t
	err := uninterrupted(func() error {
		return unix.Statx(fd, location, flags, unix.STATX_BASIC_STATS|unix.STATX_BTIME, &s)
	})
	nanos := func(t unix.StatxTimestamp) int64 { return t.Sec*1e9 + int64(t.Nsec) }
	return status{
		version: version{inode: s.Ino, born: nanos(s.Btime), modified: nanos(s.Mtime), changed: nanos(s.Ctime)},
		device:  unix.Mkdev(s.Dev_major, s.Dev_minor),
		mode:    uint32(s.Mode),
		size:    int64(s.Size),
	}, err
}

func renameNoReplace(fromFolder int, from string, toFolder int, to string) error {
	return renameWith(fromFolder, from, toFolder, to, unix.RENAME_NOREPLACE)
}

func exchange(folderA int, a string, folderB int, b string) error {
	return renameWith(folderA, a, folderB, b, unix.RENAME_EXCHANGE)
}

func renameWith(fromFolder int, from string, toFolder int, to string, flags uint) error {
	err := uninterrupted(func() error { return unix.Renameat2(fromFolder, from, toFolder, to, flags) })
	if errors.Is(err, unix.EINVAL) {
		return errors.ErrUnsupported // NFS takes no flags.
	}
	return err
}

// startWriteback sends a range to the disk without waiting. A failure to write it shows in fsync.
func startWriteback(file *os.File, start, end int64) {
	_ = unix.SyncFileRange(int(file.Fd()), start, end-start, unix.SYNC_FILE_RANGE_WRITE)
}

// bypassCache turns direct writing on or off. Not every file system has it.
func bypassCache(file *os.File, on bool) error {
	flags := 0
	if on {
		flags = unix.O_DIRECT
	}
	_, err := unix.FcntlInt(file.Fd(), unix.F_SETFL, flags)
	return os.NewSyscallError("fcntl", err)
}

// uncacheIfHuge frees the page cache of a range that has been read, if the file is too large to stay
// there beside its map output. The same pages then serve again, and evict nothing.
func uncacheIfHuge(fd int, size, start, end int64) {
	if end > start && size > machineMemory()/3 {
		_ = unix.Fadvise(fd, start, end-start, unix.FADV_DONTNEED)
	}
}

var machineMemory = sync.OnceValue(func() int64 {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // It fails only for a bad address.
	return int64(info.Totalram) * int64(info.Unit)
})
