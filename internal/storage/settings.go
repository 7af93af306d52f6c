package storage

import (
	"context"

	"sluice/internal/plan"
)

type fileSettingsKey struct{}

// WithFileSettings returns a context in which Create and Mkdir apply the given umask, replication, block size
// and encryption.
func WithFileSettings(ctx context.Context, settings plan.FileSettings) context.Context {
	return context.WithValue(ctx, fileSettingsKey{}, settings)
}

// FileSettings returns what WithFileSettings stored in ctx, or the zero value.
func FileSettings(ctx context.Context) plan.FileSettings {
	settings, _ := ctx.Value(fileSettingsKey{}).(plan.FileSettings)
	return settings
}
