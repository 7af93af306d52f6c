package pipes

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	strongestIsolation = Namespace
	plainIsolation     = Subreaper
	ioctlUnread        = unix.TIOCINQ
)

// ownBinary returns a path that still works after an upgrade has replaced the binary.
func ownBinary() (string, error) { return "/proc/self/exe", nil }

// supervisorAttributes gives a supervisor its own session, so that the terminal's signals miss it, and the namespaces
// that the isolation needs.
func supervisorAttributes(isolation Isolation) *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{Setsid: true}
	if isolation != Namespace {
		return attributes
	}
	attributes.Cloneflags = unix.CLONE_NEWPID | unix.CLONE_NEWNS
	if uid, gid := os.Geteuid(), os.Getegid(); uid != 0 {
		attributes.Cloneflags |= unix.CLONE_NEWUSER
		attributes.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		attributes.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		attributes.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN}
	}
	return attributes
}

// enlargePipe reports whether the kernel allowed the larger buffer. A refusal only costs speed.
func enlargePipe(end int) bool {
	_, err := unix.FcntlInt(uintptr(end), unix.F_SETPIPE_SZ, pipeSize)
	return err == nil
}
