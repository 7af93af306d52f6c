package output

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"sluice/internal/fault"
	"sluice/internal/pause"
	"sluice/internal/storage"
)

// errDeposed marks a call that changed nothing, because another process has taken the output over.
var errDeposed = errors.New("another process has taken over the output")

// errContended means that another process was taking the lock at the same moment.
var errContended = errors.New("other runs keep taking its lock")

func (s *Staging) locate(ctx context.Context) (err error) {
	if s.claim.Job == "" || strings.Contains(s.claim.Job, "/") {
		return fmt.Errorf("%q is not a job ID", s.claim.Job)
	}
	if s.target, err = s.store.Resolve(ctx, s.claim.Output.Location); err != nil {
		return err
	}
	if storage.Parent(s.target) == s.target {
		return errors.New("it is the root; name a folder inside it")
	}
	s.work = workFolderOf(s.target)
	return nil
}

// workFolderOf gives the hidden folder beside an output, whose links are resolved.
func workFolderOf(target string) string {
	const longestName = 200 // File systems allow 255 bytes.
	name := storage.Name(target)
	if len(name) > longestName {
		name = fmt.Sprintf("%016x", xxh3.HashString(name))
	}
	return storage.Join(storage.Parent(target), "."+name+".sluice")
}

// acquire takes the lock, and gives what lay in the work folder then. A run first shows its own
// lock and then looks for others, so of two that start together at least one sees the other. It
// steps back, and tries again unless the other has got as far as staging.
func (s *Staging) acquire(ctx context.Context) (found []storage.Info, err error) {
	if s.flat == nil {
		err = storage.MkdirAll(ctx, s.store, storage.Parent(s.target))
	} else if _, err = s.store.Stat(ctx, s.work); errors.Is(err, fs.ErrNotExist) {
		err = nil // The bucket is there. Some servers would make a mistyped one at the first write.
	}
	if err != nil {
		return nil, err
	}
	const mostContests, mostTries = 8, 100
	for try, contests := 1, 0; ; try++ {
		start := time.Now()
		if err = s.showLock(ctx); err == nil {
			if found, err = s.lookForRivals(ctx); err == nil {
				return found, nil
			}
		}
		_ = s.Release() // What this leaves, the next run clears.
		// A run that is ending removes the work folder, and one that starts evicts a folder with no lock yet.
		if errors.Is(err, errContended) {
			contests++
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if contests == mostContests || try == mostTries {
			return nil, err
		}
		if err := pause.For(ctx, rand.N((time.Millisecond+time.Since(start))*time.Duration(1+2*contests))); err != nil {
			return nil, err
		}
	}
}

func (s *Staging) showLock(ctx context.Context) (err error) {
	s.own = storage.Join(s.work, thisHolder(s.claim).newName())
	if s.flat == nil {
		if err := s.store.Mkdir(ctx, s.work); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		err = s.store.Mkdir(ctx, s.own)
	}
	if err == nil {
		s.lock, err = s.store.Lock(s.lasting, storage.Join(s.own, lockName))
	}
	if err != nil {
		s.removeIfEmpty()
	}
	return err
}

func (s *Staging) lookForRivals(ctx context.Context) ([]storage.Info, error) {
	var found []storage.Info
	names := map[string]bool{}
	for entry, err := range s.store.List(ctx, s.work, nil) {
		if err != nil {
			return nil, err
		}
		if names[storage.Name(entry.Location)] = true; entry.Location != s.own {
			found = append(found, entry)
		}
	}
	for _, entry := range found {
		if err := checkHolderVersion(entry.Location); err != nil {
			return nil, err
		}
		other, ok := parseHolder(storage.Name(entry.Location))
		if !ok || other.job == s.claim.Job && other.epoch <= s.claim.Epoch || storage.IsURL(s.work) && other.diedHere() {
			continue
		}
		held, err := s.lock.Held(ctx, storage.Join(entry.Location, lockName))
		if err != nil {
			return nil, err
		}
		if held {
			return nil, s.lockedBy(other, names[stagingPrefix+other.job])
		}
	}
	if !names[storage.Name(s.own)] {
		return nil, errContended
	}
	return found, nil
}

func (s *Staging) lockedBy(other holder, settled bool) error {
	locked := fault.New(fault.Locked, "another run is writing %s (%s)", s.target, other)
	locked.Next = "wait for it to end, or choose another output"
	if storage.IsURL(s.work) {
		locked.Next += fmt.Sprintf("; if it has died, its lock lapses within %.0f seconds", storage.LeaseTime.Seconds())
	}
	switch {
	case other.job == s.claim.Job:
		return marked{locked, errDeposed}
	case settled:
		return locked
	default:
		return marked{locked, errContended}
	}
}

// A marked error also matches another, which adds nothing to its message.
type marked struct {
	error
	mark error
}

func (m marked) Unwrap() []error { return []error{m.error, m.mark} }

// checkHeld fails with errDeposed once another process has evicted this one.
func (s *Staging) checkHeld(ctx context.Context) error {
	_, err := s.store.Stat(ctx, storage.Join(s.own, lockName))
	if errors.Is(err, fs.ErrNotExist) {
		return errDeposed
	}
	return err
}

// blame gives errDeposed in place of a failure that being deposed explains.
func (s *Staging) blame(err error) error {
	if err != nil && s.lock != nil && errors.Is(s.checkHeld(s.lasting), errDeposed) {
		return errDeposed
	}
	return err
}

// Release lets go of the lock and keeps what the job has staged, for Resume. After a Commit that
// succeeded, an Abort or another Release, it does nothing.
func (s *Staging) Release() error {
	if s.lock == nil {
		return nil
	}
	err := s.lock.Close()
	s.lock = nil
	s.removeIfEmpty()
	if errors.Is(err, fs.ErrNotExist) {
		return nil // It was taken over.
	}
	return err
}

func (s *Staging) removeIfEmpty() {
	_ = s.store.Remove(s.lasting, s.own)
	_ = s.store.Remove(s.lasting, s.work) // The next run may be in it already.
}
