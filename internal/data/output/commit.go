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

// Commit publishes the winners' parts and ends the hold. If it fails, the caller may Commit again
// or Abort, and the output is as it was or, on a flat store, may be left without a manifest. After
// a crash at any point, Resume and Commit with the same parts finish the work.
func (s *Staging) Commit(ctx context.Context, parts []plan.Part, counters counter.Set) error {
	ctx = storage.WithFileSettings(ctx, s.claim.Output.NewFiles)
	if err := s.blame(s.commit(ctx, parts, counters)); err != nil {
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
	if s.lock != nil && s.flat == nil {
		if err := s.salvage(ctx, s.own); err != nil {
			return err
		}
	}
	there, err := s.inspect(ctx)
	switch {
	case err != nil:
		return err
	case there.kind == ownResult:
		return s.store.Sync(ctx, storage.Parent(s.target))
	case s.lock == nil:
		return errors.New("the run has already ended")
	}
	if parts, err = distinctParts(parts); err != nil {
		return err
	}
	m := manifest{Version: manifestVersion, Job: s.claim.Job, Files: []manifestFile{}, Counters: counters.Flat(), LeftOut: s.LeftOut}
	for _, part := range parts {
		m.Files = append(m.Files, manifestFile{Name: part.Name, Size: part.Size, Checksum: part.Checksum})
	}
	if s.flat != nil {
		return s.commitByUpload(ctx, parts, m, there)
	}
	return s.commitByRename(ctx, parts, m, there)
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

// each calls do for every item, several at once if the store that holds location is far away.
func each[T any](ctx context.Context, location string, items []T, do func(context.Context, T) error) error {
	if storage.IsURL(location) {
		return eachAtOnce(ctx, waitingCalls, items, do)
	}
	return eachAtOnce(ctx, 1, items, do)
}

// waitingCalls is how many calls overlap where each mostly waits, for a network or for a disk's flush.
const waitingCalls = 16

func eachAtOnce[T any](ctx context.Context, atOnce int, items []T, do func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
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
