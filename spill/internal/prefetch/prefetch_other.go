//go:build !amd64 || purego

package prefetch

import "runtime"

const lineBytes = 64

// Item prefetches the start of items[index] with an ordinary load. No branch depends on its result, so loads overlap.
func Item[T any](items []T, index uint32) {
	if uint(index) < uint(len(items)) {
		runtime.KeepAlive(items[index])
	}
}

// Span prefetches data[at : at+size].
func Span(data []byte, at, size uint32) {
	for offset := uint32(0); offset < size; offset += lineBytes {
		Item(data, at+offset)
	}
	Item(data, at+size-1)
}
