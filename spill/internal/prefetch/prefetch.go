// Package prefetch loads scattered memory into the CPU cache before it is needed. It never changes a result, and a place
// out of range is harmless.
//
// A loop should prefetch for the item that is Ahead of the one it works on. Its work then hides the cache misses, which
// it cannot do if a whole batch is prefetched first.
package prefetch

const (
	// Ahead is about as many cache misses as a core can have outstanding.
	Ahead = 16
	// Together is how many prefetches should be adjacent if they also miss the TLB. Each then waits for its page walk,
	// and only adjacent ones overlap.
	Together = 4
)

// Items prefetches the start of items[index] for each index.
func Items[T any](items []T, indexes []uint32) {
	for _, index := range indexes {
		Item(items, index)
	}
}
