package local

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/gofrs/flock"
	"github.com/google/uuid"
	"github.com/rs/zerolog"

	"sluice/executor/workdir"
	"sluice/internal/fault"
)

// scratchPrefix and a UUID make the name of a scratch folder.
const scratchPrefix = "sluice-run-"

// A scratchFolder is a run's private temporary folder. The run holds a lock on it, which the kernel releases if
// the process dies. Any run that can lock another's folder may therefore delete it.
type scratchFolder struct {
	path     string
	lock     *flock.Flock
	sweeping sync.WaitGroup
}

// newScratchFolder creates a scratch folder under parent, and deletes those of dead runs in the background.
func newScratchFolder(parent string, log zerolog.Logger) (*scratchFolder, error) {
	s := &scratchFolder{}
	if err := s.create(parent); err != nil {
		return nil, fault.New(fault.Refused, "make a scratch folder: %w", err).
			WithNext("choose another place with --scratch")
	}
	s.sweeping.Go(func() {
		if err := sweep(filepath.Dir(s.path)); err != nil {
			log.Info().Err(err).Msg("could not remove the scratch folder of an earlier run")
		}
	})
	return s, nil
}

func (s *scratchFolder) create(parent string) error {
	// The path must be absolute, because commands run in other working directories.
	parent, err := filepath.Abs(parent)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(parent, 0o777); err != nil {
		return err
	}
	for {
		s.path = filepath.Join(parent, scratchPrefix+uuid.NewString())
		if err := os.Mkdir(s.path, 0o700); err != nil {
			return err
		}
		// Another run may delete the folder before it is locked. Then try again with a new name.
		if s.lock, err = lockFolder(s.path); s.lock != nil || err != nil {
			return err
		}
	}
}

func (s *scratchFolder) remove() error {
	s.sweeping.Wait()
	return errors.Join(workdir.RemoveAll(s.path), s.lock.Close())
}

// lockFolder returns nil, and no error, if another process holds the lock or has deleted the folder.
func lockFolder(path string) (*flock.Flock, error) {
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW))
	locked, err := lock.TryLock()
	if locked {
		if _, err = os.Lstat(path); err == nil {
			return lock, nil
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return nil, errors.Join(err, lock.Close())
}

// sweep removes the scratch folders that this user's dead runs left under parent.
func sweep(parent string) error {
	entries, err := os.ReadDir(parent)
	for _, entry := range entries {
		if !isOwnScratch(entry) {
			continue
		}
		path := filepath.Join(parent, entry.Name())
		if lock, _ := lockFolder(path); lock != nil {
			err = errors.Join(err, workdir.RemoveAll(path), lock.Close())
		}
	}
	return err
}

func isOwnScratch(entry fs.DirEntry) bool {
	id, named := strings.CutPrefix(entry.Name(), scratchPrefix)
	if !named || uuid.Validate(id) != nil {
		return false
	}
	info, err := entry.Info()
	return err == nil && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
}
