// Package prefetch loads scattered memory into the CPU cache before it is needed, so that the cache misses overlap. It
// never changes a result, and an index out of range is harmless.
package prefetch

const lineBytes = 64

// Spans prefetches data[offset+from : offset+to] for each offset.
func Spans(data []byte, offsets []uint32, from, to int) {
	for shift := from; shift < to-1; shift += lineBytes {
		shifted(data, offsets, shift)
	}
	shifted(data, offsets, to-1)
}

// Items prefetches the start of items[index] for each index.
func Items[T any](items []T, indexes []uint32) { shifted(items, indexes, 0) }
