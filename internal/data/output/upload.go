package output

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/storage"
)

// On a flat store an output changes one file at a time, and has no _SUCCESS meanwhile. A deposed
// holder is stopped by what its successor removes: the parts and the manifest are published from
// staged files, and a removal names the version that it means. Whatever can be checked is checked
// before the old _SUCCESS is removed.

const (
	// signName is the file that stands for a staging folder, which cannot exist on its own.
	signName     = "_open"
	intentPrefix = "publishing-"
)

// An intent lists the files that a commit may leave in an output without a manifest. It lets the
// next run replace them.
type intent struct {
	Version int      `json:"version"`
	Names   []string `json:"names"`
}

const intentVersion = 1

// signOf gives the location that exists for as long as attempts may write in a staging folder.
func signOf(files storage.Store, staging string) string {
	if _, flat := files.(storage.ObjectStore); flat {
		return storage.Join(staging, signName)
	}
	return staging
}

func (s *Staging) commitByUpload(ctx context.Context, parts []plan.Part, m manifest, there occupant) error {
	staged := storage.Join(s.own, fmt.Sprintf("manifest-%016x", rand.Uint64()))
	if err := writeJSON(ctx, s.store, staged, m); err != nil {
		return err
	}
	info, err := s.store.Stat(ctx, staged)
	if err != nil {
		return err
	}
	if err := s.flat.CheckPublish(ctx, info.File, storage.Join(s.target, ManifestName)); err != nil {
		return err
	}
	publishManifest, err := s.flat.Prepare(ctx, staged, storage.Join(s.target, ManifestName), info.Size)
	if err != nil {
		return err
	}
	publishParts, err := s.prepareParts(ctx, parts)
	if err != nil {
		return err
	}
	oldManifest, stale, names := s.sortOut(there.files, m)
	removeStale, err := s.prepareRemoval(ctx, stale)
	if err != nil {
		return err
	}
	announced := storage.Join(s.work, fmt.Sprintf("%s%016x", intentPrefix, rand.Uint64()))
	if err := writeJSON(ctx, s.store, announced, intent{intentVersion, names}); err != nil {
		return err
	}
	// The manifest is staged by now, so whoever takes over after this check removes it.
	if err := s.checkHeld(ctx); err != nil {
		_ = s.store.Remove(s.lasting, announced) // Or the next run does.
		return err
	}
	for _, step := range []func(context.Context) error{
		func(ctx context.Context) error { return each(ctx, s.work, oldManifest, s.flat.RemoveVersion) },
		publishParts,
		removeStale,
		publishManifest,
	} {
		if err := step(s.lasting); err != nil {
			return err
		}
	}
	return nil
}

// prepareRemoval gives the step that removes the old output's files that the new one lacks.
//
// A removal names its file's version, but a later job that writes the same bytes to that name can
// get the same version, and a request that was held up would then remove that job's file. So each
// file is first overwritten with a staged tombstone, whose bytes no other file has.
func (s *Staging) prepareRemoval(ctx context.Context, stale []plan.File) (remove func(context.Context) error, err error) {
	var tombstone storage.Info
	if len(stale) > 0 {
		location := storage.Join(s.own, fmt.Sprintf("tombstone-%016x", rand.Uint64()))
		if err := writeJSON(ctx, s.store, location, "being removed; "+storage.Name(location)); err != nil {
			return nil, err
		}
		tombstone, err = s.store.Stat(ctx, location)
	}
	return func(ctx context.Context) error {
		return each(ctx, s.work, stale, func(ctx context.Context, file plan.File) error { return s.removeStale(ctx, tombstone.File, file) })
	}, err
}

func (s *Staging) removeStale(ctx context.Context, tombstone, file plan.File) error {
	overwrite, err := s.flat.Prepare(ctx, tombstone.Location, file.Location, tombstone.Size)
	if err != nil {
		return err
	}
	if err := overwrite(ctx); err != nil {
		return err
	}
	overwritten, err := s.store.Stat(ctx, file.Location)
	if err != nil {
		return err
	}
	// While the lock is held, no other job can have written the version that was just seen.
	if err := s.checkHeld(ctx); err != nil {
		return err
	}
	return s.flat.RemoveVersion(ctx, overwritten.File)
}

// prepareParts checks every part, so that one that is missing costs nothing of the old output.
func (s *Staging) prepareParts(ctx context.Context, parts []plan.Part) (publish func(context.Context) error, err error) {
	type step struct {
		plan.Part
		publish func(context.Context) error
	}
	steps := make([]*step, len(parts))
	for i, part := range parts {
		steps[i] = &step{Part: part}
	}
	err = each(ctx, s.work, steps, func(ctx context.Context, part *step) (err error) {
		part.publish, err = s.flat.Prepare(ctx, storage.Join(s.Location(), part.Staged), storage.Join(s.target, part.Name), part.Size)
		if err != nil {
			return fmt.Errorf("finding the staged %s: %w", part.Name, err)
		}
		return nil
	})
	return func(ctx context.Context) error {
		return each(ctx, s.work, steps, func(ctx context.Context, part *step) error { return part.publish(ctx) })
	}, err
}

// sortOut finds, among the files in the output, its manifest and those that the new one does not
// list. It also gives the names of both outputs.
func (s *Staging) sortOut(files []plan.File, m manifest) (oldManifest, stale []plan.File, names []string) {
	listed := m.names()
	for _, file := range files {
		switch name, _ := storage.Within(s.target, file.Location); {
		case name == ManifestName:
			oldManifest = append(oldManifest, file)
		case !listed[name]:
			stale, listed[name] = append(stale, file), true
		}
	}
	delete(listed, ManifestName)
	return oldManifest, stale, slices.Sorted(maps.Keys(listed))
}

func (s *Staging) listIntents(ctx context.Context) (intents []plan.File, err error) {
	for entry, err := range s.store.List(ctx, s.work, func(name string, _ bool) bool { return strings.HasPrefix(name, intentPrefix) }) {
		if err != nil {
			return nil, err
		}
		intents = append(intents, entry.File)
	}
	return intents, nil
}

// unfinishedNames gives the files that interrupted commits may have left in the output.
func (s *Staging) unfinishedNames(ctx context.Context) (map[string]bool, error) {
	files, err := s.listIntents(ctx)
	names := map[string]bool{}
	for _, file := range files {
		var read intent
		understood, err := readJSON(ctx, s.store, file, &read)
		if err != nil {
			return nil, err
		}
		if read.Version > intentVersion {
			return nil, fault.OtherVersion(fault.Refused, file.Location, read.Version, intentVersion)
		}
		for _, name := range read.Names {
			names[name] = understood
		}
	}
	return names, err
}

// evictFlat removes first the file whose absence tells a folder's users that they are too late.
func (s *Staging) evictFlat(ctx context.Context, holders, stagings []string) error {
	for _, folder := range slices.Concat(holders, stagings) {
		sign := signName
		if slices.Contains(holders, folder) {
			sign = lockName
		}
		if err := s.store.Remove(ctx, storage.Join(folder, sign)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := s.store.RemoveAll(ctx, folder); err != nil {
			return err
		}
	}
	return nil
}

// discardFlat removes the staging, and the intents unless the output is unfinished.
func (s *Staging) discardFlat(ctx context.Context) error {
	intents, err := s.listIntents(ctx)
	if err != nil {
		return err
	}
	if len(intents) > 0 && !s.finished(ctx) {
		intents = nil
	}
	if err := s.checkHeld(ctx); err != nil {
		return errors.Join(err, s.emptyOwn(ctx))
	}
	return errors.Join(s.evictFlat(ctx, nil, []string{s.Location()}), s.emptyOwn(ctx), each(ctx, s.work, intents, s.flat.RemoveVersion))
}
