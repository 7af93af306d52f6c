// Package pause waits in a way that can be cut short.
package pause

import (
	"context"
	"time"
)

// For waits for a span of time. If ctx ends first, it returns that error at once.
func For(ctx context.Context, span time.Duration) error {
	select {
	case <-time.After(span):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
