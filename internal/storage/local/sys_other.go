//go:build !linux

package local

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

const errNoAttribute = unix.ENOATTR

func statPath(location string) (status, error) {
	return statBy(func(s *unix.Stat_t) error { return unix.Stat(location, s) })
}

func statLink(folder int, name string) (status, error) {
	return statBy(func(s *unix.Stat_t) error { return unix.Fstatat(folder, name, s, unix.AT_SYMLINK_NOFOLLOW) })
}

func statOpen(fd int) (status, error) {
	return statBy(func(s *unix.Stat_t) error { return unix.Fstat(fd, s) })
}

func hasUnstableInodes(int) bool { return false }

func hasWriter(int, bool) (open, known bool) { return false, false }

func renameNoReplace(int, string, int, string) error { return errors.ErrUnsupported }

func exchange(int, string, int, string) error { return errors.ErrUnsupported }

func startWriteback(*os.File, int64, int64) {}

func preferHugePages([]byte) {}

func setDirect(*os.File, bool) error { return errors.ErrUnsupported }

func uncacheIfHuge(int, int64, int64, int64) {}
