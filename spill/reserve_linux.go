//go:build !purego

package spill

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// reserve maps n zeroed values outside the Go heap. That keeps the garbage collector's heap target small, and lets the
// kernel use huge pages, which avoid most of a sort's page faults and TLB misses.
func reserve[T keyPointer | slot | cachedRecord](owner *Buffer, n int) ([]T, error) {
	var value T
	data, err := unix.Mmap(-1, 0, n*int(unsafe.Sizeof(value)),
		unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
	if err != nil {
		return nil, err
	}
	// The first MiB keeps small pages, which are cheaper for a small task. If madvise fails, only speed is lost.
	const smallPagesBytes = 1 << 20
	_ = unix.Madvise(data[min(smallPagesBytes, len(data)):], unix.MADV_HUGEPAGE)
	owner.releases = append(owner.releases, func() error { return unix.Munmap(data) })
	return unsafe.Slice((*T)(unsafe.Pointer(&data[0])), n), nil
}
