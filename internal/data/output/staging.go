// Package output publishes a job's result, whole or not at all.
//
// Whoever runs the job calls Begin, and in the end Commit or Abort; its successor after a crash
// calls Resume. In between, each attempt, on any machine, writes its files through an Attempt. All
// the work lies in one hidden folder beside the output, which is gone after a clean run:
//
//	.NAME.sluice/
//	    job-ID/             the staging folder
//	        ATTEMPT/        one attempt's files
//	    run1,.../           the folder of the process that holds the output
//	        lock
//	        result-ID/      the winners' files and _SUCCESS; it becomes NAME by one rename
//	        old/            the last output, for a moment, where folders cannot be exchanged
//	    publishing-*        on a flat store, the names that a commit may leave in NAME
//
// A holder changes the output and the staging only by renames into or out of its own folder. Taking
// over starts by moving that folder away, so a holder that was paused and wakes can do nothing.
// upload.go says what stands in for this on a flat store.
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

// A Claim is a job's right to write an output.
type Claim struct {
	Output plan.Output
	Job    string
	// Epoch orders the processes that run one job in turn. A claim takes the output from a live
	// holder of the same job, unless that one's epoch is higher.
	Epoch uint64
}

// Staging is one process's hold on an output. It is not safe for concurrent use.
type Staging struct {
	// LeftOut is for Commit to record in the manifest.
	LeftOut plan.LeftOut

	store storage.Store
	// flat is the store again, if it is one.
	flat  storage.ObjectStore
	claim Claim
	// lasting is for the steps that must not be cut short.
	lasting context.Context
	// target is the output with its links resolved, work the hidden folder beside it, and own this
	// holder's folder in that.
	target, work, own string
	// lock is nil once the hold has ended.
	lock storage.Lock
}

// Begin locks the output, clears away what dead runs left, applies IfExists and makes the staging
// folder. If the job began before, it keeps what that staged or published. The error is
// ErrSkipped, or of class fault.Locked or fault.Refused.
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
		var there occupant
		there, err = s.inspect(ctx)
		if err == nil {
			err = s.makeStaging(ctx)
		}
		if err == nil {
			err = s.keepAccess(ctx, there, s.Location(), storage.ForStaging)
		}
		if err == nil {
			return s, nil
		}
		_ = s.Abort() // What this leaves, the next run clears.
	} else if c.Output.IfExists == plan.Skip && s.target != "" && s.finished(ctx) && s.checkSkippable(ctx) == nil {
		err = ErrSkipped // That takes neither the lock nor the right to write.
	}
	if _, classed := errors.AsType[*fault.Error](err); classed || errors.Is(err, ErrSkipped) || ctx.Err() != nil {
		return nil, err
	}
	return nil, fault.New(fault.Refused, "cannot write output %s: %w", c.Output.Location, err)
}

// Resume takes over a job that began, with what it has staged or published. It fails if another
// run has had the output since.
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
	flat, _ := files.(storage.ObjectStore)
	return &Staging{store: files, flat: flat, claim: c, lasting: context.WithoutCancel(ctx)}
}

// Location is the folder under which attempts write.
func (s *Staging) Location() string { return storage.Join(s.work, stagingPrefix+s.claim.Job) }

// takeOver takes the lock, and evicts every earlier holder and every other job's staging.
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
	if s.flat != nil {
		err = s.evictFlat(ctx, holders, stagings)
	} else if len(holders)+len(stagings) > 0 {
		err = s.evict(ctx, append(holders, stagings...))
	}
	if err != nil {
		_ = s.Release()
	}
	return err
}

func (s *Staging) makeStaging(ctx context.Context) error {
	var err error
	if s.flat != nil {
		err = writeJSON(ctx, s.store, signOf(s.store, s.Location()), s.claim.Job)
	} else {
		err = s.store.Mkdir(ctx, s.Location())
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// keepAccess gives a folder the access of the output that is to be replaced, if there is one.
func (s *Staging) keepAccess(ctx context.Context, there occupant, folder string, use storage.Purpose) error {
	if copier, ok := s.store.(storage.PermissionCopier); ok && there.kind == replaceable {
		return copier.CopyPermissions(ctx, s.target, folder, use)
	}
	return nil
}

// checkIntact fails if the job has neither its staging nor its published result.
func (s *Staging) checkIntact(ctx context.Context) error {
	if _, err := s.store.Stat(ctx, signOf(s.store, s.Location())); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	published, err := readManifest(ctx, s.store, s.target)
	if err != nil || published.Job == s.claim.Job {
		return err
	}
	_ = s.Abort()
	return errors.New("its staged files are gone; another run took the output while the coordinator was away")
}

// Abort removes what was staged and releases the lock. After a Commit that succeeded, a Release or
// another Abort, it does nothing.
func (s *Staging) Abort() error {
	if s.lock == nil {
		return nil
	}
	discard := s.discard
	if s.flat != nil {
		discard = s.discardFlat
	}
	err := s.blame(discard(s.lasting))
	return errors.Join(err, s.Release())
}
