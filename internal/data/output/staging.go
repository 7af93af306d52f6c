package output

import (
	"context"
	"errors"
	"io/fs"
	"strings"

	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/stores"
)

const (
	lockName      = "lock"
	stagingPrefix = "job-"
)

// A Claim is a job's request to write an output.
type Claim struct {
	Output plan.Output
	Job    string
	// Epoch orders the successive coordinators of one job. A claim takes the lock from a live process of the same job,
	// unless that process's epoch is higher.
	Epoch uint64
}

// Staging is a locked output with its staging folder. It is not safe for concurrent use.
type Staging struct {
	// Provenance is for Commit to record in the manifest.
	Provenance

	store storage.Store
	// objects is store as an ObjectStore, or nil if it is not one.
	objects storage.ObjectStore
	claim   Claim
	// detached is a context that is never canceled, for steps that must not be interrupted.
	detached context.Context
	// target is the output with symlinks resolved, workFolder the hidden folder beside it, and holderFolder
	// this process's folder within that.
	target, workFolder, holderFolder string
	// lock is nil after Release.
	lock storage.Lock
}

// Begin locks the output, removes what dead runs left, applies IfExists and creates the staging folder. If
// this job began before, whatever it staged or published is kept. The error is ErrSkipped, or has class
// fault.Locked or fault.Refused.
func (c Claim) Begin(ctx context.Context) (*Staging, error) {
	files, err := stores.For(c.Output.Location)
	if err != nil {
		return nil, err
	}
	return c.begin(ctx, files)
}

func (c Claim) begin(ctx context.Context, files storage.Store) (*Staging, error) {
	ctx = storage.WithFileSettings(ctx, c.Output.NewFiles)
	s := c.staging(ctx, files)
	err := s.takeOver(ctx)
	if err == nil {
		err = s.makeStaging(ctx)
		if err == nil {
			return s, nil
		}
		_ = s.Abort() // The next run removes any leftovers.
	} else if c.Output.IfExists == plan.Skip && s.target != "" && s.canSkip(ctx) {
		err = ErrSkipped // Skipping needs neither the lock nor write permission.
	}
	if _, classed := errors.AsType[*fault.Error](err); classed || errors.Is(err, ErrSkipped) || ctx.Err() != nil {
		return nil, err
	}
	return nil, fault.New(fault.Refused, "cannot write output %s: %w", c.Output.Location, err)
}

func (s *Staging) canSkip(ctx context.Context) bool {
	if s.claim.Output.SingleFile {
		_, err := s.inspectFile(ctx)
		return errors.Is(err, ErrSkipped)
	}
	return s.finished(ctx) && s.checkSkippable(ctx) == nil
}

// Resume takes over a job that has already begun, with whatever it staged or published. It fails if another
// run has locked the output in the meantime.
func (c Claim) Resume(ctx context.Context) (*Staging, error) {
	files, err := stores.For(c.Output.Location)
	if err != nil {
		return nil, err
	}
	return c.resume(ctx, files)
}

func (c Claim) resume(ctx context.Context, files storage.Store) (*Staging, error) {
	ctx = storage.WithFileSettings(ctx, c.Output.NewFiles)
	s := c.staging(ctx, files)
	err := s.takeOver(ctx)
	if err == nil {
		err = s.checkIntact(ctx)
	}
	if err == nil {
		return s, nil
	}
	_ = s.Release()
	if ctx.Err() != nil {
		return nil, err
	}
	failure := fault.New(fault.Final, "cannot resume writing %s: %w", c.Output.Location, err)
	failure.Next = "submit the job again"
	return nil, failure
}

func (c Claim) staging(ctx context.Context, files storage.Store) *Staging {
	objects, _ := files.(storage.ObjectStore)
	return &Staging{store: files, objects: objects, claim: c, detached: context.WithoutCancel(ctx)}
}

// Location returns the staging folder, under which attempts write.
func (s *Staging) Location() string { return storage.Join(s.workFolder, stagingPrefix+s.claim.Job) }

// takeOver takes the lock, fences out all earlier lock holders, and removes other jobs' staging folders.
func (s *Staging) takeOver(ctx context.Context) error {
	if err := s.locate(ctx); err != nil {
		return err
	}
	found, err := s.acquire(ctx)
	if err != nil {
		return err
	}
	var holders, stagings []string
	for _, entry := range found {
		switch name := storage.Name(entry.Location); {
		case strings.HasPrefix(name, holderPrefix):
			holders = append(holders, entry.Location)
		case strings.HasPrefix(name, stagingPrefix) && entry.Location != s.Location():
			stagings = append(stagings, entry.Location)
		}
	}
	if s.objects != nil {
		err = s.fenceByRemoval(ctx, holders, stagings)
	} else if len(holders)+len(stagings) > 0 {
		err = s.fenceByRename(ctx, append(holders, stagings...))
	}
	if err != nil {
		_ = s.Release()
	}
	return err
}

// makeStaging creates the staging folder, if IfExists allows the job to run.
func (s *Staging) makeStaging(ctx context.Context) error {
	old, err := s.inspect(ctx)
	if s.claim.Output.IfExists == plan.Update && !s.claim.Output.SingleFile && old.kind == replaceable && err != nil {
		if published, _ := openPublished(ctx, s.store, s.target); published != nil {
			err = nil // Replacing would delete a file that Sluice did not write, but the output may be up to date and need no replacing. The listing task decides.
		}
	}
	if err != nil {
		return err
	}
	if s.objects != nil {
		err = writeJSON(ctx, s.store, markerOf(s.store, s.Location()), s.claim.Job)
	} else {
		err = s.store.Mkdir(ctx, s.Location())
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return s.keepPermissions(ctx, old, s.Location(), storage.ForStaging)
}

// keepPermissions gives a folder the permissions of the output that is being replaced, if there is one.
func (s *Staging) keepPermissions(ctx context.Context, old existing, folder string, purpose storage.Purpose) error {
	if copier, ok := s.store.(storage.PermissionCopier); ok && old.kind == replaceable {
		return copier.CopyPermissions(ctx, s.target, folder, purpose)
	}
	return nil
}

// checkIntact fails if the job has neither its staging nor its published result.
func (s *Staging) checkIntact(ctx context.Context) error {
	if _, err := s.store.Stat(ctx, markerOf(s.store, s.Location())); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	published, err := s.publishedManifest(ctx)
	if err != nil || published.Job == s.claim.Job {
		return err
	}
	_ = s.Abort()
	return errors.New("its staged files are gone; another run took the output while the coordinator was away")
}

func (s *Staging) publishedManifest(ctx context.Context) (manifest, error) {
	if s.claim.Output.SingleFile {
		return s.settleFile(ctx)
	}
	return readManifest(ctx, s.store, s.target)
}

// Abort removes what was staged and releases the lock. After a Commit that succeeded, a Release or
// another Abort, it does nothing.
func (s *Staging) Abort() error {
	if s.lock == nil {
		return nil
	}
	discard := s.discard
	if s.objects != nil {
		discard = s.discardObjects
	}
	err := s.explainIfFenced(discard(s.detached))
	return errors.Join(err, s.Release())
}
