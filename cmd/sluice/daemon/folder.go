// Package daemon turns settings into a running coordinator or executor, with its data folder, its
// listeners and its connection, and keeps it running until its context ends.
package daemon

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"sluice/cmd/sluice/settings"
	"sluice/internal/fault"
)

const (
	tokenName = "token"
	// lockPatience lets a process that has just been killed finish dying.
	lockPatience = 2 * time.Second
	lockPoll     = 20 * time.Millisecond
)

// dataFolders gives the absolute paths of those that are named, or else of the default.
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

// lockFolder makes a folder and keeps other daemons of the kind out of it, until unlock is called
// or the process ends.
func lockFolder(folder, kind string) (unlock func(), err error) {
	var lock *os.File
	if err = os.MkdirAll(folder, 0o700); err == nil {
		lock, err = os.OpenFile(filepath.Join(folder, kind+".lock"), os.O_RDWR|os.O_CREATE, 0o600)
	}
	if err != nil {
		return nil, fault.New(fault.Refused, "cannot use the data folder: %w", err)
	}
	for started := time.Now(); ; time.Sleep(lockPoll) {
		err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return func() { _ = lock.Close() }, nil
		}
		held := errors.Is(err, syscall.EWOULDBLOCK)
		if held && time.Since(started) < lockPatience {
			continue
		}
		_ = lock.Close()
		if !held {
			return nil, fault.New(fault.Refused, "cannot lock %s: %w", lock.Name(), err)
		}
		failure := fault.New(fault.Refused, "another %s is using %s", kind, folder)
		failure.Next = "stop it, or give each a --data folder of its own"
		return nil, failure
	}
}

// ownToken reads the token that a coordinator keeps in its folder, and first makes it if need be.
func ownToken(path string) (string, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := writeWhole(path, rand.Text()+"\n"); err != nil {
			return "", fault.New(fault.Refused, "cannot make a token: %w", err)
		}
	}
	return settings.ReadToken(path)
}

// writeWhole makes a file that only its owner can read, and that nobody sees in part.
func writeWhole(path, text string) error {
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
