package s3

import (
	"context"
	"time"

	"sluice/internal/plan"
)

// NewSmall returns a store with small limits, whose parts grow after every 3.
func NewSmall(partBytes int, copyBytes int64, renewalWait time.Duration) *Store {
	return &Store{limits: limits{partBytes: partBytes, partsPerSize: 3, copyBytes: copyBytes, renewalWait: renewalWait}}
}

// CopyInParts copies an object as if it were too large for a single request.
func CopyInParts(ctx context.Context, file plan.File, to string, partBytes int64) error {
	s := New()
	s.limits.copyBytes = partBytes
	return s.copy(ctx, file, to)
}
