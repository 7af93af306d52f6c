package output

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"

	"sluice/internal/plan"
	"sluice/internal/storage"
)

// result returns the folder where the new output is assembled. Once that folder has been swapped with the output
// (Store.Exchange), it holds the previous output.
func (s *Staging) result() string { return storage.Join(s.holderFolder, "result-"+s.claim.Job) }

// commitByRename assembles the output and durably moves it into place. On failure the output is unchanged.
func (s *Staging) commitByRename(ctx context.Context, parts []plan.Part, m manifest, old existing) error {
	if err := s.assemble(ctx, parts, m, old); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return s.moveInDurably(old)
}

// moveInDurably moves the assembled folder to the output's location and syncs the move. If either step fails, the
// output is unchanged.
func (s *Staging) moveInDurably(old existing) error {
	undo, err := s.moveIn(s.detached, old)
	if err != nil {
		return err
	}
	if err = s.store.Sync(s.detached, storage.Parent(s.target)); err == nil {
		return nil
	}
	if undoErr := undo(); undoErr != nil {
		return fmt.Errorf("%w; and taking the output back failed: %w", err, undoErr)
	}
	return err
}

// assemble builds the complete output in the result folder, and syncs it.
func (s *Staging) assemble(ctx context.Context, parts []plan.Part, m manifest, old existing) error {
	result, folders := s.result(), foldersOf(parts)
	for _, folder := range folders {
		err := s.store.Mkdir(ctx, storage.Join(result, folder))
		if errors.Is(err, fs.ErrExist) && folder == "" {
			err = s.reopenResult(ctx)
		}
		if err == nil && folder == "" {
			err = s.keepPermissions(ctx, old, result, storage.ForStaging)
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	if err := s.collectAll(ctx, parts); err != nil {
		return err
	}
	if err := writeJSON(ctx, s.store, storage.Join(result, ManifestName), m); err != nil {
		return err
	}
	if err := s.keepPermissions(ctx, old, result, storage.ForResult); err != nil {
		return err
	}
	return forEachLimit(ctx, ioConcurrency, folders, func(ctx context.Context, folder string) error {
		return s.store.Sync(ctx, storage.Join(result, folder))
	})
}

// reopenResult prepares the result folder of an earlier commit attempt for reuse. If the folder holds another job's
// manifest, it has already been exchanged with the output, and this job's files are no longer there.
func (s *Staging) reopenResult(ctx context.Context) error {
	left, err := readManifest(ctx, s.store, s.result())
	if err != nil {
		return err
	}
	if left.Job != "" && left.Job != s.claim.Job {
		return errors.New("it was published once, and has since been removed or replaced")
	}
	return s.store.RemoveAll(ctx, storage.Join(s.result(), ManifestName))
}

// foldersOf returns the folders that the parts need, parents first, starting with "" for the output itself.
func foldersOf(parts []plan.Part) []string {
	folders := map[string]bool{"": true}
	for _, part := range parts {
		for folder := path.Dir(part.Name); folder != "."; folder = path.Dir(folder) {
			folders[folder] = true
		}
	}
	return slices.Sorted(maps.Keys(folders))
}

// collectAll moves the staged files into the result folder. A file that is published under several names is
// moved to the first and copied to the others.
func (s *Staging) collectAll(ctx context.Context, parts []plan.Part) error {
	var firsts, repeats []plan.Part
	firstName := map[string]string{}
	for _, part := range parts {
		if _, seen := firstName[part.Staged]; seen {
			repeats = append(repeats, part)
		} else {
			firsts, firstName[part.Staged] = append(firsts, part), part.Name
		}
	}
	if err := forEach(ctx, s.workFolder, firsts, s.collect); err != nil {
		return err
	}
	return forEach(ctx, s.workFolder, repeats, func(ctx context.Context, part plan.Part) error {
		destination := storage.Join(s.result(), part.Name)
		if err := s.store.RemoveAll(ctx, destination); err != nil { // An earlier try may have left a partial copy.
			return err
		}
		w, err := s.store.Create(ctx, destination)
		if err != nil {
			return err
		}
		return storage.Copy(ctx, w, s.store, plan.File{Location: storage.Join(s.result(), firstName[part.Staged]), Size: part.Size})
	})
}

// collect moves a part into the result folder, unless an earlier try did, and checks its size.
func (s *Staging) collect(ctx context.Context, part plan.Part) error {
	destination := storage.Join(s.result(), part.Name)
	err := s.store.Rename(ctx, storage.Join(s.Location(), part.Staged), destination)
	if errors.Is(err, fs.ErrExist) { // Some stores report an existing destination before a missing source.
		_, err = s.store.Stat(ctx, storage.Join(s.Location(), part.Staged))
		if err == nil {
			err = fmt.Errorf("two files were staged as %s", part.Name)
		}
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	info, err := s.store.Stat(ctx, destination)
	if err != nil {
		return fmt.Errorf("finding the staged %s: %w", part.Name, err)
	}
	if info.Size != part.Size {
		return fmt.Errorf("the staged %s has %d bytes, but %d were written", part.Name, info.Size, part.Size)
	}
	return nil
}

func (s *Staging) moveIn(ctx context.Context, old existing) (undo func() error, err error) {
	result := s.result()
	moveOut := func() error { return s.store.Rename(ctx, s.target, result) }
	if old.kind == nothing {
		return moveOut, s.store.Rename(ctx, result, s.target)
	}
	exchange := func() error { return s.store.Exchange(ctx, result, s.target) }
	if err := exchange(); !errors.Is(err, errors.ErrUnsupported) {
		return exchange, err
	}
	backup := storage.Join(s.holderFolder, backupName)
	if err := s.store.Rename(ctx, s.target, backup); err != nil {
		return nil, err
	}
	if err := s.store.Rename(ctx, result, s.target); err != nil {
		return nil, errors.Join(err, s.restoreBackup(ctx, backup))
	}
	return func() error { return errors.Join(moveOut(), s.restoreBackup(ctx, backup)) }, nil
}
