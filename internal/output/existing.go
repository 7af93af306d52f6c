package output

import (
	"context"
	"errors"
	"io/fs"

	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/store"
)

// ErrSkipped is Begin's answer where a finished output is there and IfExists is plan.Skip.
var ErrSkipped = errors.New("a finished output is already there")

// An occupant is what lies at the output's location, of the things that let a run go on.
type occupant int

const (
	nothing     occupant = iota
	replaceable          // A folder that this run may replace.
	ownResult            // This job's own result.
)

// inspect applies IfExists to what lies at the output's location now.
func (s *Staging) inspect(ctx context.Context) (occupant, error) {
	info, err := s.store.Stat(ctx, s.target)
	if errors.Is(err, fs.ErrNotExist) {
		return nothing, nil
	}
	if err != nil {
		return nothing, err
	}
	if !info.Mode.IsDir() {
		return nothing, refusal("remove it, or choose another output", "output %s is a file; a job writes a folder", s.target)
	}
	old, err := readManifest(ctx, s.store, s.target)
	switch {
	case err != nil:
		return nothing, err
	case old.Job == s.jobID:
		return ownResult, nil
	case s.ifExists == plan.Fail:
		return nothing, refusal(`remove it, or set if_exists to "replace" or "skip"`, "output %s already exists", s.target)
	case s.ifExists == plan.Skip && s.finished(ctx):
		return nothing, ErrSkipped
	}
	if err := s.checkMovable(ctx, info); err != nil {
		return nothing, err
	}
	return replaceable, s.checkListed(ctx, s.target, old.names())
}

func (s *Staging) finished(ctx context.Context) bool {
	info, err := s.store.Stat(ctx, store.Join(s.target, ManifestName))
	return err == nil && info.Mode.IsRegular()
}

func (s *Staging) checkMovable(ctx context.Context, folder store.Info) error {
	parent, err := s.store.Stat(ctx, store.Parent(s.target))
	if err == nil && parent.ID.Volume != folder.ID.Volume {
		return refusal("name a folder inside it", "output %s is a mount point, which cannot be replaced", s.target)
	}
	return err
}

// checkListed refuses a folder that holds a file whose path within the output is not listed.
func (s *Staging) checkListed(ctx context.Context, folder string, listed map[string]bool) error {
	for entry, err := range s.store.List(ctx, folder, nil) {
		name, _ := store.Within(s.target, entry.Location)
		switch {
		case err != nil:
		case entry.Mode.IsDir() && !entry.Link:
			err = s.checkListed(ctx, entry.Location, listed)
		case !listed[name]:
			err = refusal("move that file away, or choose another output",
				"output %s holds %s, which no finished job lists in %s, so it is not replaced", s.target, name, ManifestName)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func refusal(next, format string, args ...any) error {
	refused := fault.New(fault.Refused, format, args...)
	refused.Next = next
	return refused
}
