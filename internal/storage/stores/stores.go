// Package stores finds the store of a location.
package stores

import "sluice/internal/storage"

// Forwarders, until the stores have moved.
var (
	For     = storage.For
	Resolve = storage.Resolve
)
