// Package output publishes a job's result, whole or not at all.
//
// Whoever runs the job calls Begin, and in the end Commit or Abort. In between, each attempt, on
// any machine, writes its files through an Attempt. All the work lies in one hidden folder beside
// the output, which is gone after a clean run:
//
//	.NAME.sluice/
//	    lock            held from Begin to the end
//	    job-ID/         the staging folder
//	        ATTEMPT.*   one attempt's files
//	        _result/    the winners' files and _SUCCESS; it becomes NAME by one rename
//	    old/            the last output, for a moment, where folders cannot be exchanged
package output

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/zeebo/xxh3"

	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/store"
)

const (
	lockName      = "lock"
	asideName     = "old"
	resultName    = "_result"
	stagingPrefix = "job-"
	deadPrefix    = "dead-"
)

// Staging is one run's hold on an output. It is not safe for concurrent use.
type Staging struct {
	store    store.Store
	jobID    string
	ifExists plan.IfExists
	// target is the output with its links resolved, and work the hidden folder beside it.
	target, work string
	// lock is nil once the run has ended.
	lock io.Closer
}

// Begin locks an output, clears away what dead runs left, applies IfExists and makes the staging
// folder. Given the ID of a job that began before, it keeps what that job staged or published.
// The error is ErrSkipped, or of class fault.Locked or fault.Refused.
func Begin(ctx context.Context, output plan.Output, jobID string) (*Staging, error) {
	files, err := store.For(output.Location)
	if err != nil {
		return nil, err
	}
	return begin(ctx, files, output, jobID)
}

func begin(ctx context.Context, files store.Store, output plan.Output, jobID string) (*Staging, error) {
	s := &Staging{store: files, jobID: jobID, ifExists: output.IfExists}
	err := s.locate(ctx, output.Location)
	if err == nil {
		err = s.acquire(ctx)
	}
	if err == nil {
		if err = s.prepare(ctx); err == nil {
			return s, nil
		}
		_ = s.Abort() // What this leaves, the next run clears.
	} else if s.ifExists == plan.Skip && s.target != "" && s.finished(ctx) {
		err = ErrSkipped // That takes neither the lock nor the right to write.
	}
	if _, classed := errors.AsType[*fault.Error](err); classed || errors.Is(err, ErrSkipped) || ctx.Err() != nil {
		return nil, err
	}
	return nil, fault.New(fault.Refused, "cannot write output %s: %w", output.Location, err)
}

// Location is the folder under which attempts write.
func (s *Staging) Location() string { return store.Join(s.work, stagingPrefix+s.jobID) }

func (s *Staging) locate(ctx context.Context, location string) (err error) {
	if s.jobID == "" || strings.Contains(s.jobID, "/") {
		return fmt.Errorf("%q is not a job ID", s.jobID)
	}
	if s.target, err = s.store.Resolve(ctx, location); err != nil {
		return err
	}
	if store.Parent(s.target) == s.target {
		return errors.New("it is the root folder")
	}
	const longestName = 200 // File systems allow 255 bytes.
	name := store.Name(s.target)
	if len(name) > longestName {
		name = fmt.Sprintf("%016x", xxh3.HashString(name))
	}
	s.work = store.Join(store.Parent(s.target), "."+name+".sluice")
	return nil
}

func (s *Staging) acquire(ctx context.Context) error {
	if err := store.MkdirAll(ctx, s.store, store.Parent(s.target)); err != nil {
		return err
	}
	host, _ := os.Hostname() // Only for the message.
	holder := fmt.Sprintf("job %s, process %d on %s", s.jobID, os.Getpid(), host)
	// A run that is ending can remove the work folder between the two steps.
	const tries = 100
	err := fs.ErrNotExist
	for try := 0; try < tries && errors.Is(err, fs.ErrNotExist); try++ {
		if err = s.store.Mkdir(ctx, s.work); err == nil || errors.Is(err, fs.ErrExist) {
			s.lock, err = s.store.Lock(ctx, store.Join(s.work, lockName), holder)
		}
	}
	if held, ok := errors.AsType[*store.HeldError](err); ok {
		return lockedError(s.target, held.Holder)
	}
	if err != nil {
		_ = s.store.Remove(ctx, s.work) // It goes only if it is empty.
	}
	return err
}

func lockedError(target, holder string) error {
	if holder != "" {
		holder = " (" + holder + ")"
	}
	locked := fault.New(fault.Locked, "another run is writing %s%s", target, holder)
	locked.Next = "wait for it to end, or choose another output"
	return locked
}

func (s *Staging) prepare(ctx context.Context) error {
	if err := s.settleAside(ctx); err != nil {
		return err
	}
	if err := s.clearDeadRuns(ctx); err != nil {
		return err
	}
	if _, err := s.inspect(ctx); err != nil {
		return err
	}
	if err := s.store.Mkdir(ctx, s.Location()); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// clearDeadRuns moves each other job's staging away before removing it, so that an attempt or a
// commit of that job that is still alive finds nothing to work on.
func (s *Staging) clearDeadRuns(ctx context.Context) error {
	dead := func(name string, _ bool) bool {
		return strings.HasPrefix(name, deadPrefix) || strings.HasPrefix(name, stagingPrefix) && name != stagingPrefix+s.jobID
	}
	for entry, err := range s.store.List(ctx, s.work, dead) {
		if err != nil {
			return err
		}
		grave := entry.Location
		if id, ok := strings.CutPrefix(store.Name(grave), stagingPrefix); ok {
			grave = store.Join(s.work, deadPrefix+id+"-"+s.jobID)
			if err := s.store.Rename(ctx, entry.Location, grave); err != nil {
				return err
			}
		}
		_ = s.store.RemoveAll(ctx, grave) // Remains that will not go are no obstacle.
	}
	return nil
}

// Abort removes what was staged and releases the lock. After a Commit that succeeded, or another
// Abort, it does nothing.
func (s *Staging) Abort() error {
	if s.lock == nil {
		return nil
	}
	ctx := context.Background()
	err := errors.Join(s.settleAside(ctx), s.removeStaging(ctx), s.lock.Close())
	s.lock = nil
	_ = s.store.Remove(ctx, s.work) // The next run may be in it already.
	return err
}

// removeStaging moves the folder first, so that attempts that still run cannot add to it.
func (s *Staging) removeStaging(ctx context.Context) error {
	grave := store.Join(s.work, deadPrefix+s.jobID)
	if s.store.Rename(ctx, s.Location(), grave) != nil {
		grave = s.Location()
	}
	return s.store.RemoveAll(ctx, grave)
}
