package output

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"golang.org/x/sync/errgroup"

	"sluice/internal/counter"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/storage"
)

// Commit publishes the parts of the winning attempts and releases the lock. If it fails, the caller may Commit again
// or Abort. The output is then unchanged, except that on an object store it may have no manifest. After a crash at any
// point, Resume followed by Commit with the same parts finishes the work.
func (s *Staging) Commit(ctx context.Context, parts []plan.Part, counters counter.Set) error {
	ctx = storage.WithFileSettings(ctx, s.claim.Output.NewFiles)
	if err := s.explainIfFenced(s.commit(ctx, parts, counters)); err != nil {
		failure := fault.From(fmt.Errorf("publishing the output: %w", err))
		if failure.Class == fault.Refused || errors.Is(err, ErrSkipped) {
			failure = &fault.Error{Class: fault.Final, Message: failure.Message, Next: failure.Next} // Refused means that no task ran, which is untrue by now.
		}
		return failure
	}
	_ = s.Abort() // The output is published. The next run removes any leftovers.
	return nil
}

func (s *Staging) commit(ctx context.Context, parts []plan.Part, counters counter.Set) error {
	if s.lock != nil && s.objects == nil {
		if err := s.rescue(ctx, s.holderFolder); err != nil {
			return err
		}
	}
	old, err := s.inspect(ctx)
	switch {
	case err != nil:
		return err
	case old.kind == ownResult:
		return s.store.Sync(ctx, storage.Parent(s.target))
	case s.lock == nil:
		return errors.New("the run has already ended")
	}
	if parts, err = distinctParts(parts); err != nil {
		return err
	}
	m := manifest{Version: manifestVersion, Job: s.claim.Job, Files: []manifestFile{}, Counters: counters.Flat(), Provenance: s.Provenance}
	for _, part := range parts {
		m.Files = append(m.Files, manifestFile{Name: part.Name, Size: part.Size, Checksum: part.Checksum, Kind: part.Kind})
	}
	if s.claim.Output.SingleFile {
		return s.commitFile(ctx, parts, m, old)
	}
	if s.objects != nil {
		return s.commitByUpload(ctx, parts, m, old)
	}
	return s.commitByRename(ctx, parts, m, old)
}

// distinctParts sorts parts by name and drops duplicates. Two tasks may use one name only for identical
// files.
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

// forEach calls do for every item, concurrently if location is on a remote store.
func forEach[T any](ctx context.Context, location string, items []T, do func(context.Context, T) error) error {
	if storage.IsURL(location) {
		return forEachLimit(ctx, ioConcurrency, items, do)
	}
	return forEachLimit(ctx, 1, items, do)
}

// ioConcurrency is the number of concurrent calls that mostly wait, for the network or for an fsync.
const ioConcurrency = 16

func forEachLimit[T any](ctx context.Context, limit int, items []T, do func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(limit)
	for _, item := range items {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return do(ctx, item)
		})
	}
	return group.Wait()
}
