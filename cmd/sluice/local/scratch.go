package local

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/google/uuid"
	"github.com/rs/zerolog"

	"sluice/executor/workdir"
	"sluice/internal/fault"
)

// scratchPrefix and a UUID make the name of a scratch folder.
const scratchPrefix = "sluice-run-"

// A scratch is a run's private folder. The run holds a lock on the folder itself, which the kernel
// releases however the run ends, so one that can be locked is a dead run's.
type scratch struct {
	path     string
	lock     *os.File
	sweeping sync.WaitGroup
}

// newScratch makes a scratch folder under parent, and meanwhile removes those of dead runs.
func newScratch(parent string, log zerolog.Logger) (*scratch, error) {
	s := &scratch{}
	if err := s.create(parent); err != nil {
		failure := fault.New(fault.Refused, "make a scratch folder: %w", err)
		failure.Next = "choose another place with --scratch"
		return nil, failure
	}
	s.sweeping.Go(func() {
		if err := sweep(filepath.Dir(s.path)); err != nil {
			log.Info().Err(err).Msg("could not remove the scratch folder of an earlier run")
		}
	})
	return s, nil
}

func (s *scratch) create(parent string) error {
	// Commands run in other folders, and are given paths in this one.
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
		// Until it is locked, another run can take the folder for a dead run's.
		if s.lock, err = lockFolder(s.path); !takenByAnother(err) {
			return err
		}
	}
}

func (s *scratch) remove() error {
	s.sweeping.Wait()
	return errors.Join(workdir.RemoveAll(s.path), s.lock.Close())
}

// lockFolder locks a folder that is still at path once it is locked.
func lockFolder(path string) (*os.File, error) {
	folder, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	if err = syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
		_, err = os.Lstat(path)
	}
	if err != nil {
		_ = folder.Close()
		return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
	}
	return folder, nil
}

func takenByAnother(err error) bool {
	return errors.Is(err, syscall.EWOULDBLOCK) || errors.Is(err, fs.ErrNotExist)
}

// sweep removes the scratch folders that this user's dead runs left under parent.
func sweep(parent string) error {
	entries, err := os.ReadDir(parent)
	for _, entry := range entries {
		if !isOwnScratch(entry) {
			continue
		}
		path := filepath.Join(parent, entry.Name())
		if lock, lockErr := lockFolder(path); lockErr == nil {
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
