//go:build !purego

package prefetch

import "unsafe"

func shifted[T any](items []T, indexes []uint32, shift int) {
	var item T
	size := unsafe.Sizeof(item)
	intoSecondLevel(uintptr(unsafe.Pointer(unsafe.SliceData(items)))+uintptr(shift)*size, size, indexes)
}

// intoSecondLevel prefetches base + size*index for each index, which cannot fault. The second level
// of the cache keeps about three times as many misses in flight as a load, which goes to the first.
//
//go:noescape
func intoSecondLevel(base, size uintptr, indexes []uint32)
