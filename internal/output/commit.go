package output

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"

	"sluice/internal/counter"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/store"
)

// Commit publishes the winners' parts and ends the run. If it fails, the output is as it was, and
// the caller may Commit again or Abort. Committing a job that is already published does no harm.
func (s *Staging) Commit(ctx context.Context, parts []plan.Part, counters counter.Set) error {
	if err := s.commit(ctx, parts, counters); err != nil {
		failure := fault.From(fmt.Errorf("publishing the output: %w", err))
		if failure.Class == fault.Refused || errors.Is(err, ErrSkipped) {
			failure = &fault.Error{Class: fault.Final, Message: failure.Message, Next: failure.Next} // The job did run.
		}
		return failure
	}
	_ = s.Abort() // The output is published. What this leaves, the next run clears.
	return nil
}

func (s *Staging) commit(ctx context.Context, parts []plan.Part, counters counter.Set) error {
	if s.lock != nil {
		if err := s.settleAside(ctx); err != nil {
			return err
		}
	}
	there, err := s.inspect(ctx)
	switch {
	case err != nil:
		return err
	case there == ownResult:
		return s.store.Sync(ctx, store.Parent(s.target))
	case s.lock == nil:
		return errors.New("the run has already ended")
	}
	result := store.Join(s.Location(), resultName)
	if err := s.assemble(ctx, result, parts, counters); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return s.publish(context.WithoutCancel(ctx), result, there)
}

// assemble makes the folder result into the whole output, synced.
func (s *Staging) assemble(ctx context.Context, result string, parts []plan.Part, counters counter.Set) error {
	parts, err := distinctParts(parts)
	if err != nil {
		return err
	}
	folders := foldersOf(parts)
	for _, folder := range folders {
		if err := s.store.Mkdir(ctx, store.Join(result, folder)); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	m := manifest{Version: manifestVersion, Job: s.jobID, Files: []manifestFile{}, Counters: counters.Flat()}
	for _, part := range parts {
		if err := s.collect(ctx, part, store.Join(result, part.Name)); err != nil {
			return err
		}
		m.Files = append(m.Files, manifestFile{Name: part.Name, Size: part.Size, Checksum: part.Checksum})
	}
	if err := writeManifest(ctx, s.store, result, m); err != nil {
		return err
	}
	for _, folder := range folders {
		if err := s.store.Sync(ctx, store.Join(result, folder)); err != nil {
			return err
		}
	}
	return nil
}

// distinctParts sorts parts by name. Tasks may share a name only for the same bytes.
func distinctParts(parts []plan.Part) ([]plan.Part, error) {
	parts = slices.SortedStableFunc(slices.Values(parts), func(a, b plan.Part) int { return cmp.Compare(a.Name, b.Name) })
	parts = slices.CompactFunc(parts, func(a, b plan.Part) bool {
		return a.Name == b.Name && a.Size == b.Size && a.Checksum == b.Checksum
	})
	for i, part := range parts {
		if !fs.ValidPath(part.Name) || !fs.ValidPath(part.Staged) || part.Name == ManifestName {
			return nil, fault.New(fault.Final, "an output file cannot be named %q", part.Name)
		}
		if i > 0 && parts[i-1].Name == part.Name {
			return nil, fault.New(fault.Final, "two tasks wrote different files named %s", part.Name)
		}
	}
	return parts, nil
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

// collect moves a part to its place, unless an earlier try has.
func (s *Staging) collect(ctx context.Context, part plan.Part, place string) error {
	err := s.store.Rename(ctx, store.Join(s.Location(), part.Staged), place)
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
