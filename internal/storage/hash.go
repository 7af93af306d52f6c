package storage

import (
	"context"

	"github.com/zeebo/xxh3"

	"sluice/internal/plan"
)

// Files are hashed in blocks of HashBlockBytes, small enough to stay in the CPU cache between the read and
// the hash. A block's hash is its 128-bit XXH3, HashBytes long.
const (
	HashBlockBytes = 256 << 10
	HashBytes      = 16
)

// A Hasher is a store that can hash a file on the machine that holds it. Stores whose files can change in
// place implement it.
type Hasher interface {
	// HashBlocks cuts bytes [start, end) at each multiple of HashBlockBytes, and returns the concatenated
	// hashes of the pieces.
	HashBlocks(ctx context.Context, file plan.File, start, end int64) ([]byte, error)
}

// AppendHash appends the hash of one block.
func AppendHash(hashes, block []byte) []byte {
	hash := xxh3.Hash128(block).Bytes()
	return append(hashes, hash[:]...)
}

// CountBlocks returns the number of hashes that HashBlocks returns for a range.
func CountBlocks(start, end int64) int64 {
	if end <= start {
		return 0
	}
	return (end-1)/HashBlockBytes - start/HashBlockBytes + 1
}

// IsUnmodified reports whether a file still has exactly its pinned size and version. Unlike Open, it
// counts an append as a change.
func IsUnmodified(ctx context.Context, s Store, file plan.File) bool {
	now, err := s.Stat(ctx, file.Location)
	if err != nil || now.Size != file.Size {
		return false
	}
	if fingerprinter, ok := s.(Fingerprinter); ok {
		return now.Pin == fingerprinter.BasePin(file.Pin)
	}
	return now.Pin == file.Pin
}
