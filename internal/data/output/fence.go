package output

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"strings"

	"sluice/internal/storage"
)

const (
	// backupName is the old output, while it is being replaced on a store that cannot exchange folders.
	backupName = "old"
	// takenPrefix marks a folder that the lock holder has moved into its own folder, in order to remove it.
	takenPrefix = "taken-"
)

func (s *Staging) newTaken() string {
	return storage.Join(s.holderFolder, fmt.Sprintf("%s%016x", takenPrefix, rand.Uint64()))
}

// fenceByRename removes the folders of earlier lock holders and jobs. It first renames each one, so that a process or
// an attempt that still uses it fails at its next step.
func (s *Staging) fenceByRename(ctx context.Context, folders []string) error {
	for _, folder := range folders {
		if err := s.store.Rename(ctx, folder, s.newTaken()); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := s.rescue(ctx, s.holderFolder); err != nil {
		return err
	}
	for entry, err := range s.store.List(ctx, s.holderFolder, func(name string, _ bool) bool { return strings.HasPrefix(name, takenPrefix) }) {
		// A folder that cannot be removed must not block the job. Renaming it stops later runs from searching
		// it.
		if err == nil && s.store.RemoveAll(ctx, entry.Location) != nil {
			_ = s.store.Rename(ctx, entry.Location, storage.Join(s.holderFolder, "remains-"+storage.Name(entry.Location)))
		}
	}
	return nil
}

// rescue searches an earlier lock holder's folder, and the folders that it had taken over, for what must not be
// deleted with them: the backup of an old output, and this job's partly assembled result.
func (s *Staging) rescue(ctx context.Context, folder string) error {
	wanted := func(name string, _ bool) bool {
		return name == backupName || name == storage.Name(s.result()) || strings.HasPrefix(name, takenPrefix)
	}
	for entry, err := range s.store.List(ctx, folder, wanted) {
		switch name := storage.Name(entry.Location); {
		case err != nil:
		case name == backupName:
			err = s.restoreBackup(ctx, entry.Location)
		case strings.HasPrefix(name, takenPrefix):
			err = s.rescue(ctx, entry.Location)
		case folder != s.holderFolder:
			err = s.store.Rename(ctx, entry.Location, s.result())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// restoreBackup renames the old output back into place, or discards it if a finished output is there.
func (s *Staging) restoreBackup(ctx context.Context, backup string) error {
	info, err := s.store.Stat(ctx, s.target)
	if isSingleFile := err == nil && info.Mode.IsRegular(); isSingleFile || s.finished(ctx) {
		// Rename the backup before it is removed, so that a later run cannot restore a half-removed one after a crash.
		return s.store.Rename(ctx, backup, fmt.Sprintf("%s-%016x", backup, rand.Uint64()))
	}
	if err := s.store.Rename(ctx, backup, s.target); err != nil {
		return fmt.Errorf("putting back the last output: %w", err)
	}
	return nil
}

// discard removes the staging folder, and everything in this process's lock holder folder except the lock.
func (s *Staging) discard(ctx context.Context) error {
	if err := s.rescue(ctx, s.holderFolder); err != nil {
		return err
	}
	err := s.store.Rename(ctx, s.Location(), storage.Join(s.holderFolder, stagingPrefix))
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	} else if err != nil && s.checkHeld(ctx) == nil { // A rename can fail on a full disk. The lock is still held, so delete the folder in place.
		err = s.store.RemoveAll(ctx, s.Location())
	}
	if err != nil {
		return err
	}
	return s.emptyHolderFolder(ctx)
}

// emptyHolderFolder removes everything in this process's lock holder folder except the lock.
func (s *Staging) emptyHolderFolder(ctx context.Context) (failed error) {
	wanted := func(name string, _ bool) bool { return name != lockName }
	for entry, err := range s.store.List(ctx, s.holderFolder, wanted) {
		if err == nil {
			err = s.store.RemoveAll(ctx, entry.Location)
		}
		failed = errors.Join(failed, err)
	}
	return failed
}
