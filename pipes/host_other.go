//go:build !linux

package pipes

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	strongestIsolation = ProcessGroup
	plainIsolation     = ProcessGroup
	ioctlUnread        = 0x4004667f // FIONREAD
)

func ownBinary() (string, error) { return os.Executable() }

func supervisorAttributes(Isolation) *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

func newPipe() (read, write int, err error) {
	ends, err := closedOnExec(func() (ends [2]int, err error) {
		err = unix.Pipe(ends[:])
		return ends, err
	})
	return ends[0], ends[1], err
}

func enlargePipe(int) bool { return false }

func newSocketPair() ([2]int, error) {
	return closedOnExec(func() ([2]int, error) { return unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0) })
}

func closedOnExec(open func() ([2]int, error)) ([2]int, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	ends, err := open()
	if err == nil {
		unix.CloseOnExec(ends[0])
		unix.CloseOnExec(ends[1])
	}
	return ends, err
}
