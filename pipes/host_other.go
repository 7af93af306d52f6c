//go:build !linux

package pipes

import (
	"os"
	"syscall"
)

const (
	strongestIsolation = ProcessGroup
	plainIsolation     = ProcessGroup
	ioctlUnread        = 0x4004667f // FIONREAD
)

func ownBinary() (string, error) { return os.Executable() }

func supervisorAttributes(Isolation) *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

func enlargePipe(int) bool { return false }
