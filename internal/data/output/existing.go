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

// ErrSkipped is returned by Begin if a finished output exists and IfExists is plan.Skip.
var ErrSkipped = errors.New("a finished output is already there")

// An existing describes what is already at the output's location. It is used only if the run may continue.
type existing struct {
	kind existingKind
	// files lists the contents of a replaceable folder.
	files []plan.File
}

type existingKind int

const (
	nothing     existingKind = iota
	replaceable              // A folder that this run may replace.
	ownResult                // This job's own result.
)

// inspect applies IfExists to whatever is at the output's location now.
func (s *Staging) inspect(ctx context.Context) (old existing, err error) {
	if s.claim.Output.SingleFile {
		return s.inspectFile(ctx)
	}
	info, err := s.store.Stat(ctx, s.target)
	if errors.Is(err, fs.ErrNotExist) {
		return old, nil
	}
	if err != nil {
		return old, err
	}
	if !info.Mode.IsDir() {
		return old, refusal("remove it, or choose another output; to write one file, set single_file = true", "output %s is a file; a job writes a folder", s.target)
	}
	m, err := readManifest(ctx, s.store, s.target)
	listed, interrupted := m.names(), false
	if err == nil && s.objects != nil && !s.finished(ctx) {
		listed, err = s.unfinishedNames(ctx)
		interrupted = len(listed) > 0
	}
	switch ifExists := s.claim.Output.IfExists; {
	case err != nil:
		return old, err
	case m.Job == s.claim.Job:
		return existing{kind: ownResult}, nil
	case ifExists == plan.Fail && !interrupted:
		return old, refusal(`remove it, or set if_exists to "replace", "skip" or "update"`, "output %s already exists", s.target)
	case ifExists == plan.Skip && s.finished(ctx):
		return old, cmp.Or(s.checkSkippable(ctx), ErrSkipped)
	case m.Version > manifestVersion:
		return old, fault.OtherVersion(fault.Refused, storage.Join(s.target, ManifestName), m.Version, manifestVersion)
	}
	if err := s.checkMovable(ctx, info); err != nil {
		return old, err
	}
	old.kind = replaceable
	old.files, err = s.appendListed(ctx, nil, s.target, listed)
	return old, err
}

// finished reports whether the output has a manifest.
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

// appendListed appends the files below a folder. It refuses a file that is not in listed, since replacing the
// folder would delete something that Sluice did not write.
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
			err = withMismatch{err, &Mismatch{s.target, name, "was not written by its job"}}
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

// withMismatch is a refusal to replace an output, together with the difference that caused it.
type withMismatch struct {
	error
	mismatch *Mismatch
}

func (e withMismatch) Unwrap() []error { return []error{e.error, e.mismatch} }
