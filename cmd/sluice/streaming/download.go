package streaming

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"sluice/cmd/sluice/fsshell"
	"sluice/internal/frontend/hadoop"
	"sluice/internal/storage"
)

// Downloads holds local copies of the remote files that a job ships. The zero value is ready to use.
type Downloads struct{ folder string }

// Downloader returns a function that copies each location once, under its own base name.
func (d *Downloads) Downloader(ctx context.Context) hadoop.Downloader {
	return func(location string) (path string, err error) {
		if d.folder == "" {
			if d.folder, err = os.MkdirTemp("", "sluice-shipped-"); err != nil {
				return "", err
			}
		}
		path = filepath.Join(d.folder, fmt.Sprintf("%x", sha256.Sum256([]byte(location))), storage.Name(location))
		if err := os.Mkdir(filepath.Dir(path), 0o700); errors.Is(err, fs.ErrExist) {
			return path, nil
		} else if err != nil {
			return "", err
		}
		return path, fsshell.Copy(ctx, location, path)
	}
}

// Close deletes the copies.
func (d *Downloads) Close() error { return os.RemoveAll(d.folder) }
