//go:build !amd64 || purego

package prefetch

import "runtime"

// shifted prefetches with ordinary loads. No branch depends on their results, so they overlap.
func shifted[T any](items []T, indexes []uint32, shift int) {
	if len(items) == 0 {
		return
	}
	for _, index := range indexes {
		runtime.KeepAlive(items[min(uint(int(index)+shift), uint(len(items)-1))])
	}
}
