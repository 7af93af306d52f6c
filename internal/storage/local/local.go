// Package local is the store of this machine's file system.
package local

import "sluice/internal/storage"

// Store is an alias, until the code has moved.
type Store = storage.Local
