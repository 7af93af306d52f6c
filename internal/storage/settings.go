package storage

import (
	"context"
	"io/fs"
	"os"

	"sluice/internal/plan"
)

type fileSettingsKey struct{}

// WithFileSettings gives a context under which Create and Mkdir follow settings.
func WithFileSettings(ctx context.Context, settings plan.FileSettings) context.Context {
	return context.WithValue(ctx, fileSettingsKey{}, settings)
}

func fileSettingsOf(ctx context.Context) plan.FileSettings {
	settings, _ := ctx.Value(fileSettingsKey{}).(plan.FileSettings)
	return settings
}

// applyUmask gives a new local file (full is 0o666) or folder (0o777) the permissions that the
// context's umask leaves, if it has one. A setgid bit that a folder inherited stays.
func applyUmask(ctx context.Context, path string, full fs.FileMode) error {
	umask := fileSettingsOf(ctx).Umask
	if umask == nil {
		return nil
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	return os.Chmod(path, info.Mode()&fs.ModeSetgid|full&^fs.FileMode(*umask))
}
