// Package daemon runs the long-lived commands: Coordinator, Executor and UI. Each turns settings into data
// folders, listeners and a NATS connection, starts its service and serves its metrics until the context ends.
// Scheduling and running tasks are left to packages coordinator and executor.
package daemon

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"sluice/cmd/sluice/settings"
	"sluice/internal/fault"
)

const (
	tokenName = "token"
	// lockTimeout gives a daemon that has just been killed time to exit and release its lock.
	lockTimeout = 2 * time.Second
	lockPoll    = 20 * time.Millisecond
)

// dataFolders returns the absolute paths of the --data folders, or of the default one if none was given.
func dataFolders(named []string, defaultName string) ([]string, error) {
	if len(named) == 0 {
		named = []string{settings.StateFolder(defaultName)}
	}
	folders := make([]string, len(named))
	for i, folder := range named {
		if folder == "" {
			return nil, fault.New(fault.Refused, "this user has no home folder, so name a folder with --data")
		}
		var err error
		if folders[i], err = filepath.Abs(folder); err != nil {
			return nil, err
		}
	}
	return folders, nil
}

// lockFolder creates a data folder and locks out other daemons of the same kind, until unlock is called or the
// process ends.
func lockFolder(folder, kind string) (unlock func(), err error) {
	lock, locked := flock.New(filepath.Join(folder, kind+".lock")), false
	ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	if err = os.MkdirAll(folder, 0o700); err == nil {
		locked, err = lock.TryLockContext(ctx, lockPoll)
	}
	switch {
	case locked:
		return func() { _ = lock.Close() }, nil
	case ctx.Err() != nil:
		return nil, fault.New(fault.Refused, "another %s is using %s", kind, folder).WithNext("stop it, or give each a --data folder of its own")
	}
	return nil, fault.New(fault.Refused, "cannot use the data folder: %w", err)
}

// loadOrCreateToken reads the token file in a coordinator's data folder, creating it on first start.
func loadOrCreateToken(path string) (string, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := writeAtomically(path, rand.Text()+"\n"); err != nil {
			return "", fault.New(fault.Refused, "cannot make a token: %w", err)
		}
	}
	return settings.ReadToken(path)
}

// writeAtomically writes a file that only its owner can read, and renames it into place.
func writeAtomically(path, text string) error {
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
