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
	asideName = "old"
	// takenPrefix names what a holder has moved into its own folder, on the way to removing it.
	takenPrefix = "taken-"
)

func (s *Staging) newTaken() string {
	return storage.Join(s.own, fmt.Sprintf("%s%016x", takenPrefix, rand.Uint64()))
}

// evict moves folders away before removing them, so that a process or an attempt that still uses
// one finds nothing to work on.
func (s *Staging) evict(ctx context.Context, folders []string) error {
	for _, folder := range folders {
		if err := s.store.Rename(ctx, folder, s.newTaken()); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := s.salvage(ctx, s.own); err != nil {
		return err
	}
	for entry, err := range s.store.List(ctx, s.own, func(name string, _ bool) bool { return strings.HasPrefix(name, takenPrefix) }) {
		// Remains that will not go are no obstacle. Under another name, no later run looks into them.
		if err == nil && s.store.RemoveAll(ctx, entry.Location) != nil {
			_ = s.store.Rename(ctx, entry.Location, storage.Join(s.own, "remains-"+storage.Name(entry.Location)))
		}
	}
	return nil
}

// salvage takes from a holder's folder, and from those that it had evicted, what must outlive
// them: an output that was renamed aside, and this job's half-assembled result.
func (s *Staging) salvage(ctx context.Context, folder string) error {
	wanted := func(name string, _ bool) bool {
		return name == asideName || name == storage.Name(s.result()) || strings.HasPrefix(name, takenPrefix)
	}
	for entry, err := range s.store.List(ctx, folder, wanted) {
		switch name := storage.Name(entry.Location); {
		case err != nil:
		case name == asideName:
			err = s.settleAside(ctx, entry.Location)
		case strings.HasPrefix(name, takenPrefix):
			err = s.salvage(ctx, entry.Location)
		case folder != s.own:
			err = s.store.Rename(ctx, entry.Location, s.result())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// settleAside deals with an old output that was renamed aside: it is given up if a finished output
// has taken its place, and otherwise goes back.
func (s *Staging) settleAside(ctx context.Context, aside string) error {
	if s.finished(ctx) {
		// It loses its name before it is removed, or half an output could be put back.
		return s.store.Rename(ctx, aside, fmt.Sprintf("%s-%016x", aside, rand.Uint64()))
	}
	if err := s.store.Rename(ctx, aside, s.target); err != nil {
		return fmt.Errorf("putting back the last output: %w", err)
	}
	return nil
}

// discard removes the staging and all in the holder's folder but the lock.
func (s *Staging) discard(ctx context.Context) error {
	if err := s.salvage(ctx, s.own); err != nil {
		return err
	}
	err := s.store.Rename(ctx, s.Location(), storage.Join(s.own, stagingPrefix))
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	} else if err != nil && s.checkHeld(ctx) == nil { // A full disk can refuse a rename.
		err = s.store.RemoveAll(ctx, s.Location())
	}
	if err != nil {
		return err
	}
	return s.emptyOwn(ctx)
}

// emptyOwn removes all in the holder's folder but the lock.
func (s *Staging) emptyOwn(ctx context.Context) (failed error) {
	wanted := func(name string, _ bool) bool { return name != lockName }
	for entry, err := range s.store.List(ctx, s.own, wanted) {
		if err == nil {
			err = s.store.RemoveAll(ctx, entry.Location)
		}
		failed = errors.Join(failed, err)
	}
	return failed
}
