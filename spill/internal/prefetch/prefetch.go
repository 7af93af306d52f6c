// Package prefetch asks for scattered memory before it is needed, so that the cache misses overlap.
// Nothing here changes a result, and a place outside its slice is harmless.
package prefetch

const lineBytes = 64

// Spans asks for data[offset+from : offset+to] at each offset.
func Spans(data []byte, offsets []uint32, from, to int) {
	for shift := from; shift < to-1; shift += lineBytes {
		shifted(data, offsets, shift)
	}
	shifted(data, offsets, to-1)
}

// Items asks for the start of items[index] at each index.
func Items[T any](items []T, indexes []uint32) { shifted(items, indexes, 0) }
