package history

import (
	"bufio"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/google/uuid"

	"sluice/internal/cluster/blob"
	"sluice/internal/fault"
	"sluice/internal/protocol"
)

const (
	blobsFolder = "blobs"
	killFile    = "kill"
)

// A folder is the history of local runs, which any number of processes share: a folder for each
// job, and one for the blobs. The process that runs a job holds a lock on the job's folder, which
// the kernel releases however that process ends.
type folder struct {
	path string

	mu    sync.Mutex
	locks map[string]*os.File
}

// InFolder opens the history of local runs. The folder is made when a job is first stored.
func InFolder(path string) *Store {
	f := &folder{path: path, locks: map[string]*os.File{}}
	return &Store{Blobs: blob.Folder(filepath.Join(path, blobsFolder)), jobs: f, logs: f, folder: f}
}

// Close lets go of the jobs that this process has stored and not finished. They then show as killed.
func (s *Store) Close() {
	if s.folder != nil {
		for id := range s.folder.locks {
			s.folder.release(id)
		}
	}
}

// RequestKill leaves word for the process that runs a local job.
func (s *Store) RequestKill(id string) error {
	return os.WriteFile(filepath.Join(s.folder.path, id, killFile), nil, 0o600)
}

// KillRequested reports whether AskToKill has been called for a job, by any process.
func (s *Store) KillRequested(id string) bool {
	if s.folder == nil {
		return false
	}
	_, err := os.Stat(filepath.Join(s.folder.path, id, killFile))
	return err == nil
}

// abandon ends the last status that a process wrote before it died.
func abandon(status *protocol.FullStatus) {
	status.State = protocol.Killed
	status.Error = fault.New(fault.Killed, "the process that ran it ended without a word: it got SIGKILL, or the machine stopped")
	for i := range status.Steps {
		if step := &status.Steps[i]; step.State == protocol.Running {
			step.State, step.Map.Running, step.Copy.Running, step.Reduce.Running = protocol.Killed, 0, 0, 0
		}
	}
}

func (f *folder) Put(ctx context.Context, job, name string, data []byte) error {
	if err := f.hold(job); err != nil {
		return err
	}
	path := filepath.Join(f.path, job, name)
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func (f *folder) Get(_ context.Context, job, name string) ([]byte, error) {
	return os.ReadFile(filepath.Join(f.path, job, name))
}

func (f *folder) Names(_ context.Context, job string) ([]string, error) {
	return namesIn(filepath.Join(f.path, job), func(string) bool { return true })
}

func (f *folder) Groups(context.Context, string) ([]string, error) {
	return namesIn(f.path, func(name string) bool { return uuid.Validate(name) == nil })
}

func (f *folder) Remove(_ context.Context, job string) error {
	return os.RemoveAll(filepath.Join(f.path, job))
}

func namesIn(path string, wanted func(string) bool) (names []string, err error) {
	entries, err := os.ReadDir(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if wanted(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// hold makes a job's folder and locks it, unless this process has.
func (f *folder) hold(job string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.locks[job] != nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Join(f.path, job), 0o700); err != nil {
		return err
	}
	lock, err := f.lock(job, syscall.LOCK_EX)
	if err == nil {
		f.locks[job] = lock
	}
	return err
}

func (f *folder) release(job string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if lock := f.locks[job]; lock != nil {
		_ = lock.Close()
		delete(f.locks, job)
	}
}

func (f *folder) running(job string) bool {
	lock, err := f.lock(job, syscall.LOCK_SH|syscall.LOCK_NB)
	if err == nil {
		_ = lock.Close()
	}
	return errors.Is(err, syscall.EWOULDBLOCK)
}

func (f *folder) lock(job string, how int) (*os.File, error) {
	file, err := os.Open(filepath.Join(f.path, job))
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), how); err != nil {
		return nil, errors.Join(&fs.PathError{Op: "lock", Path: file.Name(), Err: err}, file.Close())
	}
	return file, nil
}

// keepBlobs copies those that the folder lacks, and marks the others as used now.
func (f *folder) keepBlobs(ctx context.Context, names []string, from blob.Store) error {
	blobs := filepath.Join(f.path, blobsFolder)
	if err := os.MkdirAll(blobs, 0o700); err != nil {
		return err
	}
	for _, name := range names {
		if os.Chtimes(filepath.Join(blobs, name), time.Time{}, time.Now()) == nil {
			continue
		}
		content, err := from.Open(ctx, name)
		if err != nil {
			return err
		}
		if err := errors.Join(blob.Folder(blobs).Put(ctx, name, bufio.NewReader(content)), content.Close()); err != nil {
			return err
		}
	}
	return nil
}
