package local

import (
	"errors"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

const errNoAttribute = unix.ENODATA

func statPath(location string) (status, error) { return statx(unix.AT_FDCWD, location, 0) }

func statLink(folder int, name string) (status, error) {
	return statx(folder, name, unix.AT_SYMLINK_NOFOLLOW)
}

func statOpen(fd int) (status, error) { return statx(fd, "", unix.AT_EMPTY_PATH) }

func statx(fd int, location string, flags int) (status, error) {
	var s unix.Statx_t
	err := retryEINTR(func() error {
		return unix.Statx(fd, location, flags, unix.STATX_BASIC_STATS|unix.STATX_BTIME, &s)
	})
	if errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EPERM) { // statx is missing before Linux 4.11, and blocked by old containers' seccomp filters.
		return statBy(func(s *unix.Stat_t) error { return unix.Fstatat(fd, location, s, flags) })
	}
	nanos := func(t unix.StatxTimestamp) int64 { return t.Sec*1e9 + int64(t.Nsec) }
	return status{
		version: version{inode: s.Ino, born: nanos(s.Btime), modified: nanos(s.Mtime), changed: nanos(s.Ctime)},
		device:  unix.Mkdev(s.Dev_major, s.Dev_minor),
		mode:    uint32(s.Mode),
		size:    int64(s.Size),
	}, err
}

func fileSystemOf(fd int) uint32 {
	var s unix.Statfs_t
	_ = unix.Fstatfs(fd, &s) // On failure Type is zero, which matches no file system.
	return uint32(s.Type)
}

// hasUnstableInodes reports whether a file's inode number may differ between machines or mounts.
func hasUnstableInodes(fd int) bool {
	switch fileSystemOf(fd) {
	case unix.FUSE_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.V9FS_MAGIC:
		return true
	default:
		return false
	}
}

// isLocalFileSystem reports whether a file is on this machine's own disk or memory. On other file systems a
// lease cannot detect writers on other machines, and NFS and SMB refuse leases as if there were a writer.
func isLocalFileSystem(fd int) bool {
	const zfs, ntfs3 = 0x2fc12fc1, 0x7366746e
	switch fileSystemOf(fd) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.BCACHEFS_SUPER_MAGIC, zfs,
		unix.OVERLAYFS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.RAMFS_MAGIC, unix.MSDOS_SUPER_MAGIC, unix.EXFAT_SUPER_MAGIC, ntfs3:
		return true
	default:
		return false
	}
}

// hasWriter detects writers by taking a read lease (F_SETLEASE), which the kernel refuses while any process has
// the file open for writing. Only the file's owner may take one; for anyone else, known is false. A writer that
// opens the file during the lease blocks until its release, and this process gets a SIGIO, which Go ignores.
//
// A lease cannot see writers on other machines. So "no writer" is trusted only on a local file system, or if the
// idle parameter says that the file has not changed lately.
func hasWriter(fd int, idle bool) (open, known bool) {
	_, err := unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK)
	if err != nil {
		return true, errors.Is(err, unix.EAGAIN) && isLocalFileSystem(fd)
	}
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_UNLCK) // Closing the file releases the lease anyway.
	return false, idle || isLocalFileSystem(fd)
}

func renameNoReplace(fromFolder int, from string, toFolder int, to string) error {
	return renameWith(fromFolder, from, toFolder, to, unix.RENAME_NOREPLACE)
}

func exchange(folderA int, a string, folderB int, b string) error {
	return renameWith(folderA, a, folderB, b, unix.RENAME_EXCHANGE)
}

func renameWith(fromFolder int, from string, toFolder int, to string, flags uint) error {
	err := retryEINTR(func() error { return unix.Renameat2(fromFolder, from, toFolder, to, flags) })
	if errors.Is(err, unix.EINVAL) {
		return errors.ErrUnsupported // NFS does not support renameat2 flags.
	}
	return err
}

// startWriteback starts writing a range to disk without waiting. A later fsync reports any error.
func startWriteback(file *os.File, start, end int64) {
	_ = unix.SyncFileRange(int(file.Fd()), start, end-start, unix.SYNC_FILE_RANGE_WRITE)
}

// preferHugePages asks for huge pages. If the kernel refuses, only speed is lost.
func preferHugePages(memory []byte) { _ = unix.Madvise(memory, unix.MADV_HUGEPAGE) }

// setDirect turns O_DIRECT on or off. Not every file system supports it.
func setDirect(file *os.File, on bool) error {
	flags := 0
	if on {
		flags = unix.O_DIRECT
	}
	_, err := unix.FcntlInt(file.Fd(), unix.F_SETFL, flags)
	return os.NewSyscallError("fcntl", err)
}

// uncacheIfHuge tells the kernel to drop a range from the page cache once it has been read. It does so only if the
// file is too large to stay cached together with its map output, in which case reusing those pages saves evicting
// others.
func uncacheIfHuge(fd int, size, start, end int64) {
	if end > start && size > machineMemory()/3 {
		_ = unix.Fadvise(fd, start, end-start, unix.FADV_DONTNEED)
	}
}

var machineMemory = sync.OnceValue(func() int64 {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // Sysinfo fails only for a bad address.
	return int64(info.Totalram) * int64(info.Unit)
})
