package spill

import "sluice/spill/internal/prefetch"

// Prefetch asks the processor for the items at these indexes, so that a table in front of a Sorter
// can overlap its cache misses as the Sorter does. It changes nothing, and any index is harmless.
func Prefetch[T any](items []T, indexes []uint32) { prefetch.Items(items, indexes) }
