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

// result is where the output is assembled. After an exchange it holds the last output instead.
func (s *Staging) result() string { return storage.Join(s.own, "result-"+s.claim.Job) }

// commitByRename assembles the output and moves it into place for good, or leaves that place as it was.
func (s *Staging) commitByRename(ctx context.Context, parts []plan.Part, m manifest, there occupant) error {
	if err := s.assemble(ctx, parts, m, there); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	undo, err := s.moveIn(s.lasting, there)
	if err != nil {
		return err
	}
	if err = s.store.Sync(s.lasting, storage.Parent(s.target)); err == nil {
		return nil
	}
	if undoErr := undo(); undoErr != nil {
		return fmt.Errorf("%w; and taking the output back failed: %w", err, undoErr)
	}
	return err
}

// assemble makes the result folder into the whole output, synced.
func (s *Staging) assemble(ctx context.Context, parts []plan.Part, m manifest, there occupant) error {
	result, folders := s.result(), foldersOf(parts)
	for _, folder := range folders {
		err := s.store.Mkdir(ctx, storage.Join(result, folder))
		if errors.Is(err, fs.ErrExist) && folder == "" {
			err = s.reopenResult(ctx)
		}
		if err == nil && folder == "" {
			err = s.keepAccess(ctx, there, result, storage.ForStaging)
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
	if err := s.keepAccess(ctx, there, result, storage.ForResult); err != nil {
		return err
	}
	return eachAtOnce(ctx, waitingCalls, folders, func(ctx context.Context, folder string) error {
		return s.store.Sync(ctx, storage.Join(result, folder))
	})
}

// reopenResult readies the folder that an earlier try left.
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

// foldersOf gives the folders that the parts need, parents first, starting with "" for the output.
func foldersOf(parts []plan.Part) []string {
	folders := map[string]bool{"": true}
	for _, part := range parts {
		for folder := path.Dir(part.Name); folder != "."; folder = path.Dir(folder) {
			folders[folder] = true
		}
	}
	return slices.Sorted(maps.Keys(folders))
}

// collectAll moves each staged file to its first name, and copies it from there to any other.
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
	if err := each(ctx, s.work, firsts, s.collect); err != nil {
		return err
	}
	return each(ctx, s.work, repeats, func(ctx context.Context, part plan.Part) error {
		place := storage.Join(s.result(), part.Name)
		if err := s.store.RemoveAll(ctx, place); err != nil { // An earlier try's.
			return err
		}
		w, err := s.store.Create(ctx, place)
		if err != nil {
			return err
		}
		return storage.Copy(ctx, w, s.store, plan.File{Location: storage.Join(s.result(), firstName[part.Staged]), Size: part.Size})
	})
}

// collect moves a part to its place, unless an earlier try has.
func (s *Staging) collect(ctx context.Context, part plan.Part) error {
	place := storage.Join(s.result(), part.Name)
	err := s.store.Rename(ctx, storage.Join(s.Location(), part.Staged), place)
	if errors.Is(err, fs.ErrExist) { // Some stores look at the destination first.
		_, err = s.store.Stat(ctx, storage.Join(s.Location(), part.Staged))
		if err == nil {
			err = fmt.Errorf("two files were staged as %s", part.Name)
		}
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	info, err := s.store.Stat(ctx, place)
	if err != nil {
		return fmt.Errorf("finding the staged %s: %w", part.Name, err)
	}
	if info.Size != part.Size {
		return fmt.Errorf("the staged %s has %d bytes, but %d were written", part.Name, info.Size, part.Size)
	}
	return nil
}

func (s *Staging) moveIn(ctx context.Context, there occupant) (undo func() error, err error) {
	result := s.result()
	moveOut := func() error { return s.store.Rename(ctx, s.target, result) }
	if there.kind == nothing {
		return moveOut, s.store.Rename(ctx, result, s.target)
	}
	exchange := func() error { return s.store.Exchange(ctx, result, s.target) }
	if err := exchange(); !errors.Is(err, errors.ErrUnsupported) {
		return exchange, err
	}
	aside := storage.Join(s.own, asideName)
	if err := s.store.Rename(ctx, s.target, aside); err != nil {
		return nil, err
	}
	if err := s.store.Rename(ctx, result, s.target); err != nil {
		return nil, errors.Join(err, s.settleAside(ctx, aside))
	}
	return func() error { return errors.Join(moveOut(), s.settleAside(ctx, aside)) }, nil
}
