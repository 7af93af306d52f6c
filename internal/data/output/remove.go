package output

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/storage"
)

// ErrNotExpired is returned by Remove if isExpired returns false.
var ErrNotExpired = errors.New("the output has not expired")

// abandonedAge is the age at which a staging folder is taken for a dead run's. A younger one with no lock may belong
// to a job whose coordinator is restarting.
const abandonedAge = 24 * time.Hour

// CheckReplaceable returns the error with which a commit would refuse to replace the output.
func (p *Published) CheckReplaceable(ctx context.Context) error {
	_, err := p.unlocked(ctx).inspect(ctx)
	return err
}

func (p *Published) output() plan.Output {
	return plan.Output{Location: p.Location, IfExists: plan.Replace, SingleFile: p.isSingleFile()}
}

// unlocked returns a Staging that holds no lock, for reading only.
func (p *Published) unlocked(ctx context.Context) *Staging {
	s := Claim{Output: p.output(), Job: "none"}.staging(ctx, p.store)
	s.target, s.workFolder = p.Location, workFolderOf(p.Location)
	return s
}

// CheckRemovable returns an error if removing the output could lose anything that its job did not write. The
// error has class fault.Locked if a run is writing the output.
func (p *Published) CheckRemovable(ctx context.Context) error {
	s := p.unlocked(ctx)
	isStaging := func(name string, _ bool) bool { return strings.HasPrefix(name, stagingPrefix) }
	for entry, err := range p.store.List(ctx, s.workFolder, isStaging) {
		if err != nil {
			break // Usually the work folder does not exist. Any other error is reported when the lock is taken.
		}
		if marker, err := p.store.Stat(ctx, markerOf(p.store, entry.Location)); err == nil && time.Since(marker.ModTime) < abandonedAge {
			return fault.New(fault.Locked, "a run is writing it")
		}
	}
	_, err := p.ownFiles(ctx, s)
	return err
}

// ownFiles lists the output's files, and fails if one is not as its job left it. Missing files are accepted, so
// that an interrupted removal can be finished.
func (p *Published) ownFiles(ctx context.Context, s *Staging) ([]plan.File, error) {
	old, err := s.inspect(ctx)
	if err != nil {
		return nil, err
	}
	var edited []storage.Info
	for _, file := range old.files {
		if _, listed := p.files[p.nameOf(file.Location)]; !listed {
			continue
		}
		info, err := p.store.Stat(ctx, file.Location)
		if err != nil {
			return nil, err
		}
		if info.Size != p.files[p.nameOf(file.Location)].Size || lastChange(info).After(p.written) {
			edited = append(edited, info)
		}
	}
	return old.files, new(Verifier).Verify(ctx, p, edited)
}

// Remove deletes a finished output on behalf of a job. It takes the output's lock, and then reads the manifest again
// and asks isExpired, because another run may have replaced the output meanwhile.
func (p *Published) Remove(ctx context.Context, jobID string, isExpired func(*Published) bool) error {
	if err := p.CheckRemovable(ctx); err != nil {
		return err
	}
	s := Claim{Output: p.output(), Job: jobID}.staging(ctx, p.store)
	if err := s.takeOver(ctx); err != nil {
		return err
	}
	defer func() { _ = s.Abort() }() // This deletes what was moved into the lock holder's folder.
	now, err := Open(ctx, p.Location, p.isSingleFile())
	if now == nil || !isExpired(now) {
		return errors.Join(err, ErrNotExpired)
	}
	files, err := now.ownFiles(ctx, now.unlocked(ctx))
	if err != nil {
		return err
	}
	if p.isSingleFile() {
		return s.removeFile(ctx)
	}
	if s.objects == nil {
		return s.store.Rename(ctx, s.target, storage.Join(s.holderFolder, "expired"))
	}
	// Remove the manifest last. Until then a reader notices the missing parts, and if this run is interrupted, the
	// next one still recognizes the output.
	manifestLocation := storage.Join(p.Folder, ManifestName)
	manifest := slices.DeleteFunc(slices.Clone(files), func(file plan.File) bool { return file.Location != manifestLocation })
	parts := slices.DeleteFunc(files, func(file plan.File) bool { return file.Location == manifestLocation })
	for _, group := range [][]plan.File{parts, manifest} {
		if err := s.checkHeld(ctx); err != nil {
			return err
		}
		if err := forEach(s.detached, s.target, group, s.objects.RemoveVersion); err != nil {
			return err
		}
	}
	return nil
}
