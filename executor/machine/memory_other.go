//go:build !linux

package machine

import "golang.org/x/sys/unix"

func physicalMemory() int64 {
	bytes, _ := unix.SysctlUint64("hw.memsize") // Zero means unknown.
	return int64(bytes)
}
