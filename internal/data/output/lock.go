package output

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/zeebo/xxh3"

	"sluice/internal/fault"
	"sluice/internal/storage"
)

// errFenced means that a call changed nothing, because another process has taken over the output.
var errFenced = errors.New("another process has taken over the output")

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
	s.workFolder = workFolderOf(s.target)
	return nil
}

// workFolderOf returns the hidden folder beside an output. The output's symlinks must be resolved.
func workFolderOf(target string) string {
	const longestName = 200 // File systems allow 255 bytes.
	name := storage.Name(target)
	if len(name) > longestName {
		name = fmt.Sprintf("%016x", xxh3.HashString(name))
	}
	return storage.Join(storage.Parent(target), "."+name+".sluice")
}

// acquire takes the lock, and returns the other entries of the work folder. A run first creates its own lock
// and then looks for others, so if two start together, at least one sees the other. That run releases its
// lock, and tries again after a random wait unless the other has already created its staging folder.
func (s *Staging) acquire(ctx context.Context) (found []storage.Info, err error) {
	if s.objects == nil {
		err = storage.MkdirAll(ctx, s.store, storage.Parent(s.target))
	} else if _, err = s.store.Stat(ctx, s.workFolder); errors.Is(err, fs.ErrNotExist) {
		err = nil // This Stat only checks that the bucket exists. Some servers would create a mistyped bucket at the first write.
	}
	if err != nil {
		return nil, err
	}
	const maxContentions, maxTries = 8, 100
	contentions := 0
	waits := &backoff.ExponentialBackOff{RandomizationFactor: 1, Multiplier: 1}
	return backoff.Retry(ctx, func() (found []storage.Info, err error) {
		start := time.Now()
		err = s.createLock(ctx)
		if err == nil {
			found, err = s.checkOtherHolders(ctx)
		}
		if err == nil {
			return found, nil
		}
		_ = s.Release() // The next run removes any leftovers.
		// ErrNotExist is retried too, because another run may have removed a folder that this one needs: the work
		// folder, as that run ended, or this run's folder, if it had no lock file yet.
		if errors.Is(err, errContended) {
			contentions++
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, backoff.Permanent(err)
		}
		if contentions == maxContentions {
			return nil, backoff.Permanent(err)
		}
		// Scale the random wait to the time that one try takes on this store. Much shorter waits would let two runs
		// keep colliding.
		waits.InitialInterval = (time.Millisecond + time.Since(start)) * time.Duration(1+2*contentions) / 2
		waits.Reset()
		return nil, err
	}, backoff.WithBackOff(waits), backoff.WithMaxTries(maxTries))
}

func (s *Staging) createLock(ctx context.Context) (err error) {
	s.holderFolder = storage.Join(s.workFolder, thisHolder(s.claim).newName())
	if s.objects == nil {
		if err := s.store.Mkdir(ctx, s.workFolder); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		err = s.store.Mkdir(ctx, s.holderFolder)
	}
	if err == nil {
		s.lock, err = s.store.Lock(s.detached, storage.Join(s.holderFolder, lockName))
	}
	if err != nil {
		s.removeIfEmpty()
	}
	return err
}

func (s *Staging) checkOtherHolders(ctx context.Context) ([]storage.Info, error) {
	var found []storage.Info
	names := map[string]bool{}
	for entry, err := range s.store.List(ctx, s.workFolder, nil) {
		if err != nil {
			return nil, err
		}
		names[storage.Name(entry.Location)] = true
		if entry.Location != s.holderFolder {
			found = append(found, entry)
		}
	}
	for _, entry := range found {
		if err := checkHolderVersion(entry.Location); err != nil {
			return nil, err
		}
		other, ok := parseHolder(storage.Name(entry.Location))
		if !ok || other.job == s.claim.Job && other.epoch <= s.claim.Epoch || storage.IsURL(s.workFolder) && other.diedHere() {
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
	if !names[storage.Name(s.holderFolder)] {
		return nil, errContended
	}
	return found, nil
}

func (s *Staging) lockedBy(other lockHolder, hasStaging bool) error {
	locked := fault.New(fault.Locked, "another run is writing %s (%s)", s.target, other)
	locked.Next = "wait for it to end, or choose another output"
	if storage.IsURL(s.workFolder) {
		locked.Next += fmt.Sprintf("; if it has died, its lock lapses within %.0f seconds", storage.LeaseTime.Seconds())
	}
	if hasStaging && other.job != s.claim.Job {
		return locked
	}
	cause := errContended
	if other.job == s.claim.Job {
		cause = errFenced
	}
	return storage.WithMessage(errors.Join(locked, cause), locked.Message)
}

// checkHeld fails with errFenced if another process has taken over.
func (s *Staging) checkHeld(ctx context.Context) error {
	_, err := s.store.Stat(ctx, storage.Join(s.holderFolder, lockName))
	if errors.Is(err, fs.ErrNotExist) {
		return errFenced
	}
	return err
}

// explainIfFenced replaces an error with errFenced if this process has been fenced out.
func (s *Staging) explainIfFenced(err error) error {
	if err != nil && s.lock != nil && errors.Is(s.checkHeld(s.detached), errFenced) {
		return errFenced
	}
	return err
}

// Release unlocks the output, and keeps what the job has staged for Resume. After a successful Commit, an
// Abort or another Release, it does nothing.
func (s *Staging) Release() error {
	if s.lock == nil {
		return nil
	}
	err := s.lock.Close()
	s.lock = nil
	s.removeIfEmpty()
	if errors.Is(err, fs.ErrNotExist) {
		return nil // Another process has taken over.
	}
	return err
}

func (s *Staging) removeIfEmpty() {
	_ = s.store.Remove(s.detached, s.holderFolder)
	_ = s.store.Remove(s.detached, s.workFolder) // This fails if the next run is already using it.
}
