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

// An object store has no atomic rename, so a commit changes the output one object at a time:
//
//	1. Check every staged part, and stage the manifest.
//	2. Write an intent, which lists the names that the next steps may leave in the output.
//	3. Remove the old _SUCCESS.
//	4. Publish the new parts, and remove the old parts that they do not overwrite.
//	5. Publish the new _SUCCESS.
//
// A crash between steps 3 and 5 leaves a folder without _SUCCESS, which the intent lets the next run replace.
//
// To fence out a former lock holder, its successor deletes its staged files. Objects are published only from
// those, so it can then publish nothing. Its deletes are conditional on a version; see prepareRemoval.

const (
	// markerName is an object that exists while attempts may write in a staging folder. An object store has no real
	// folder whose removal would stop them.
	markerName   = "_open"
	intentPrefix = "publishing-"
)

// An intent lists the files that a commit may leave in an output that has no manifest.
type intent struct {
	Version int      `json:"version"`
	Names   []string `json:"names"`
}

const intentVersion = 1

// markerOf returns the location that exists for as long as attempts may write in a staging folder.
func markerOf(files storage.Store, staging string) string {
	if _, objects := files.(storage.ObjectStore); objects {
		return storage.Join(staging, markerName)
	}
	return staging
}

func (s *Staging) commitByUpload(ctx context.Context, parts []plan.Part, m manifest, old existing) error {
	staged := storage.Join(s.holderFolder, fmt.Sprintf("manifest-%016x", rand.Uint64()))
	if err := writeJSON(ctx, s.store, staged, m); err != nil {
		return err
	}
	info, err := s.store.Stat(ctx, staged)
	if err != nil {
		return err
	}
	if err := s.objects.CheckPublish(ctx, info.File, storage.Join(s.target, ManifestName)); err != nil {
		return err
	}
	publishManifest, err := s.objects.Prepare(ctx, staged, storage.Join(s.target, ManifestName), info.Size)
	if err != nil {
		return err
	}
	publishParts, err := s.prepareParts(ctx, parts)
	if err != nil {
		return err
	}
	oldManifest, stale, names := s.compareWithOld(old.files, m)
	removeStale, err := s.prepareRemoval(ctx, stale)
	if err != nil {
		return err
	}
	intentFile := storage.Join(s.workFolder, fmt.Sprintf("%s%016x", intentPrefix, rand.Uint64()))
	if err := writeJSON(ctx, s.store, intentFile, intent{intentVersion, names}); err != nil {
		return err
	}
	// Losing the lock after this check is safe: the new lock holder deletes the manifest that was staged above, so this
	// process can no longer publish it.
	if err := s.checkHeld(ctx); err != nil {
		_ = s.store.Remove(s.detached, intentFile) // If this fails, the next run removes it.
		return err
	}
	for _, step := range []func(context.Context) error{
		func(ctx context.Context) error {
			return forEach(ctx, s.workFolder, oldManifest, s.objects.RemoveVersion)
		},
		publishParts,
		removeStale,
		publishManifest,
	} {
		if err := step(s.detached); err != nil {
			return err
		}
	}
	return nil
}

// prepareRemoval returns a function that deletes the old output's files that the new output lacks.
//
// Each delete is conditional on the file's ETag, in case it is delayed until a later job has published. That job
// could write the same bytes under the same name, though, and get the same ETag. So each file is first overwritten
// with a staged tombstone, whose content is unique.
func (s *Staging) prepareRemoval(ctx context.Context, stale []plan.File) (remove func(context.Context) error, err error) {
	var tombstone storage.Info
	if len(stale) > 0 {
		location := storage.Join(s.holderFolder, fmt.Sprintf("tombstone-%016x", rand.Uint64()))
		if err := writeJSON(ctx, s.store, location, "being removed; "+storage.Name(location)); err != nil {
			return nil, err
		}
		tombstone, err = s.store.Stat(ctx, location)
	}
	return func(ctx context.Context) error {
		return forEach(ctx, s.workFolder, stale, func(ctx context.Context, file plan.File) error { return s.removeStale(ctx, tombstone.File, file) })
	}, err
}

func (s *Staging) removeStale(ctx context.Context, tombstone, file plan.File) error {
	overwrite, err := s.objects.Prepare(ctx, tombstone.Location, file.Location, tombstone.Size)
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
	return s.objects.RemoveVersion(ctx, overwritten.File)
}

// prepareParts checks every part first, so that a missing one fails the commit before the old output is
// touched.
func (s *Staging) prepareParts(ctx context.Context, parts []plan.Part) (publish func(context.Context) error, err error) {
	type step struct {
		plan.Part
		publish func(context.Context) error
	}
	steps := make([]*step, len(parts))
	for i, part := range parts {
		steps[i] = &step{Part: part}
	}
	err = forEach(ctx, s.workFolder, steps, func(ctx context.Context, part *step) (err error) {
		part.publish, err = s.objects.Prepare(ctx, storage.Join(s.Location(), part.Staged), storage.Join(s.target, part.Name), part.Size)
		if err != nil {
			return fmt.Errorf("finding the staged %s: %w", part.Name, err)
		}
		return nil
	})
	return func(ctx context.Context) error {
		return forEach(ctx, s.workFolder, steps, func(ctx context.Context, part *step) error { return part.publish(ctx) })
	}, err
}

// compareWithOld sorts the old output's files: it returns the old manifest, the files that the new manifest does not
// list, and the names of all the files of both outputs.
func (s *Staging) compareWithOld(files []plan.File, m manifest) (oldManifest, stale []plan.File, names []string) {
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
	for entry, err := range s.store.List(ctx, s.workFolder, func(name string, _ bool) bool { return strings.HasPrefix(name, intentPrefix) }) {
		if err != nil {
			return nil, err
		}
		intents = append(intents, entry.File)
	}
	return intents, nil
}

// unfinishedNames returns the files that interrupted commits may have left in the output.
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

// fenceByRemoval removes the folders of earlier lock holders and jobs. It removes each one's lock or marker first,
// because that is what the folder's users check.
func (s *Staging) fenceByRemoval(ctx context.Context, holders, stagings []string) error {
	for _, folder := range slices.Concat(holders, stagings) {
		marker := markerName
		if slices.Contains(holders, folder) {
			marker = lockName
		}
		if err := s.store.Remove(ctx, storage.Join(folder, marker)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := s.store.RemoveAll(ctx, folder); err != nil {
			return err
		}
	}
	return nil
}

// discardObjects removes the staging folder. It also removes the intents, unless the output is incomplete.
func (s *Staging) discardObjects(ctx context.Context) error {
	intents, err := s.listIntents(ctx)
	if err != nil {
		return err
	}
	if len(intents) > 0 && !s.finished(ctx) {
		intents = nil
	}
	if err := s.checkHeld(ctx); err != nil {
		return errors.Join(err, s.emptyHolderFolder(ctx))
	}
	return errors.Join(s.fenceByRemoval(ctx, nil, []string{s.Location()}), s.emptyHolderFolder(ctx), forEach(ctx, s.workFolder, intents, s.objects.RemoveVersion))
}
