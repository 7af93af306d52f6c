package aggregate

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// preferHugePages spares a large table most of its page faults and TLB misses. If the kernel refuses, only speed is lost.
func preferHugePages(entries []entry) {
	_ = unix.Madvise(unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(entries))), len(entries)*entryBytes), unix.MADV_HUGEPAGE)
}
