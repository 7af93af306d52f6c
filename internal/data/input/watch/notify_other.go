//go:build !linux

package watch

import (
	"context"
	"time"
)

// A notifier does nothing here, so the Watcher polls. kqueue would need an open descriptor for every file.
type notifier struct{}

func newNotifier() *notifier { return &notifier{} }

func (*notifier) close()         {}
func (*notifier) complete() bool { return false }
func (*notifier) begin()         {}
func (*notifier) add(string)     {}
func (*notifier) end()           {}

func (*notifier) wait(ctx context.Context, deadline time.Time) bool {
	Sleep(ctx, time.Until(deadline))
	return false
}
