//go:build !purego

package prefetch

import "unsafe"

func shifted[T any](items []T, indexes []uint32, shift int) {
	var item T
	size := unsafe.Sizeof(item)
	intoSecondLevel(uintptr(unsafe.Pointer(unsafe.SliceData(items)))+uintptr(shift)*size, size, indexes)
}

// intoSecondLevel prefetches base + size*index into the L2 cache for each index, and cannot fault. L2 can have about
// three times as many misses outstanding as L1, which an ordinary load uses.
//
//go:noescape
func intoSecondLevel(base, size uintptr, indexes []uint32)
