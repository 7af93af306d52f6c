//go:build !linux

package store

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func statPath(location string) (status, error) {
	return statBy(func(s *unix.Stat_t) error { return unix.Stat(location, s) })
}

func statLink(folder int, name string) (status, error) {
	return statBy(func(s *unix.Stat_t) error { return unix.Fstatat(folder, name, s, unix.AT_SYMLINK_NOFOLLOW) })
}

func statOpen(fd int) (status, error) {
	return statBy(func(s *unix.Stat_t) error { return unix.Fstat(fd, s) })
}

func statBy(call func(*unix.Stat_t) error) (status, error) {
	var s unix.Stat_t
	err := uninterrupted(func() error { return call(&s) })
	return status{
		version: version{inode: s.Ino, modified: s.Mtim.Nano(), changed: s.Ctim.Nano()},
		device:  uint64(s.Dev),
		mode:    uint32(s.Mode),
		size:    s.Size,
	}, err
}

func renameNoReplace(int, string, int, string) error { return errors.ErrUnsupported }

func exchange(int, string, int, string) error { return errors.ErrUnsupported }

func startWriteback(*os.File, int64, int64) {}

func bypassCache(*os.File, bool) error { return errors.ErrUnsupported }

func uncacheIfHuge(int, int64, int64, int64) {}
