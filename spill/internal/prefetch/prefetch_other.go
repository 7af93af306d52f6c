//go:build !amd64 || purego

package prefetch

import "runtime"

// shifted loads each item, with no branch that depends on what it finds.
func shifted[T any](items []T, indexes []uint32, shift int) {
	if len(items) == 0 {
		return
	}
	for _, index := range indexes {
		runtime.KeepAlive(items[min(uint(int(index)+shift), uint(len(items)-1))])
	}
}
