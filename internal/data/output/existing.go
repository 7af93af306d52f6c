package output

import (
	"cmp"
	"context"
	"errors"
	"io/fs"

	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/storage"
)

// ErrSkipped is Begin's answer where a finished output is there and IfExists is plan.Skip.
var ErrSkipped = errors.New("a finished output is already there")

// An occupant is what lies at the output's location, of the things that let a run go on.
type occupant struct {
	kind occupantKind
	// files are those of a folder that is replaceable.
	files []plan.File
}

type occupantKind int

const (
	nothing     occupantKind = iota
	replaceable              // A folder that this run may replace.
	ownResult                // This job's own result.
)

// inspect applies IfExists to what lies at the output's location now.
func (s *Staging) inspect(ctx context.Context) (there occupant, err error) {
	info, err := s.store.Stat(ctx, s.target)
	if errors.Is(err, fs.ErrNotExist) {
		return there, nil
	}
	if err != nil {
		return there, err
	}
	if !info.Mode.IsDir() {
		return there, refusal("remove it, or choose another output", "output %s is a file; a job writes a folder", s.target)
	}
	old, err := readManifest(ctx, s.store, s.target)
	listed, interrupted := old.names(), false
	if err == nil && s.flat != nil && !s.finished(ctx) {
		listed, err = s.unfinishedNames(ctx)
		interrupted = len(listed) > 0
	}
	switch ifExists := s.claim.Output.IfExists; {
	case err != nil:
		return there, err
	case old.Job == s.claim.Job:
		return occupant{kind: ownResult}, nil
	case ifExists == plan.Fail && !interrupted:
		return there, refusal(`remove it, or set if_exists to "replace" or "skip"`, "output %s already exists", s.target)
	case ifExists == plan.Skip && s.finished(ctx):
		return there, cmp.Or(s.checkSkippable(ctx), ErrSkipped)
	case old.Version > manifestVersion:
		return there, fault.OtherVersion(fault.Refused, storage.Join(s.target, ManifestName), old.Version, manifestVersion)
	}
	if err := s.checkMovable(ctx, info); err != nil {
		return there, err
	}
	there.kind = replaceable
	there.files, err = s.appendListed(ctx, nil, s.target, listed)
	return there, err
}

func (s *Staging) finished(ctx context.Context) bool {
	info, err := s.store.Stat(ctx, storage.Join(s.target, ManifestName))
	return err == nil && info.Mode.IsRegular()
}

func (s *Staging) checkMovable(ctx context.Context, folder storage.Info) error {
	parent, err := s.store.Stat(ctx, storage.Parent(s.target))
	if err == nil && parent.ID.Volume != folder.ID.Volume {
		return refusal("name a folder inside it", "output %s is a mount point, which cannot be replaced", s.target)
	}
	return err
}

// appendListed gathers a folder's files, and refuses one whose path within the output is not listed.
func (s *Staging) appendListed(ctx context.Context, files []plan.File, folder string, listed map[string]bool) ([]plan.File, error) {
	for entry, err := range s.store.List(ctx, folder, nil) {
		name, _ := storage.Within(s.target, entry.Location)
		switch {
		case err != nil:
		case entry.Mode.IsDir() && !entry.Link:
			files, err = s.appendListed(ctx, files, entry.Location, listed)
		case !listed[name]:
			err = refusal("move that file away, or choose another output",
				"output %s holds %s, which no finished job lists in %s, so it is not replaced", s.target, name, ManifestName)
		default:
			files = append(files, entry.File)
		}
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

func refusal(next, format string, args ...any) error {
	refused := fault.New(fault.Refused, format, args...)
	refused.Next = next
	return refused
}
