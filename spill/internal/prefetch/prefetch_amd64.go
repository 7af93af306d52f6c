//go:build !purego

package prefetch

import "unsafe"

// Item prefetches the start of items[index].
func Item[T any](items []T, index uint32) {
	var item T
	line(uintptr(unsafe.Pointer(unsafe.SliceData(items))) + uintptr(index)*unsafe.Sizeof(item))
}

// Span prefetches data[at : at+size].
func Span(data []byte, at, size uint32) {
	lines(uintptr(unsafe.Pointer(unsafe.SliceData(data)))+uintptr(at), uintptr(size))
}

// line and lines are in assembly, since Go has no prefetch instruction. They cannot fault.
func line(address uintptr)

func lines(address, size uintptr)
