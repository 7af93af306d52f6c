package history

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/uuid"

	"sluice/internal/cluster/blob"
	"sluice/internal/fault"
	"sluice/internal/protocol"
)

const (
	blobsFolder = "blobs"
	killFile    = "kill"
)

// A folder stores the history of local runs, and is shared by any number of processes. It has a subfolder for each
// job and one for blobs. The process that runs a job locks the job's subfolder. The kernel releases that lock if
// the process dies, so an unlocked job that has not ended was killed.
type folder struct {
	path  string
	locks sync.Map // Job ID to *flock.Flock.
}

// InFolder opens the history of local runs. The folder is made when a job is first stored.
func InFolder(path string) *Store {
	f := &folder{path: path}
	return &Store{Blobs: blob.Folder(filepath.Join(path, blobsFolder)), jobs: f, logs: f, folder: f}
}

// Close unlocks the jobs that this process stored but did not finish. They then appear as killed.
func (s *Store) Close() {
	if s.folder != nil {
		for id := range s.folder.locks.Range {
			s.folder.release(id.(string))
		}
	}
}

// RequestKill creates a marker file that tells the process running a local job to kill it.
func (s *Store) RequestKill(id string) error {
	return os.WriteFile(filepath.Join(s.folder.path, id, killFile), nil, 0o600)
}

// KillRequested reports whether RequestKill has been called for a job, by any process.
func (s *Store) KillRequested(id string) bool {
	if s.folder == nil {
		return false
	}
	_, err := os.Stat(filepath.Join(s.folder.path, id, killFile))
	return err == nil
}

// markAbandoned turns the last status written by a process that died into a final one.
func markAbandoned(status *protocol.FullStatus) {
	status.State, status.Died, status.WaitingFor = protocol.Killed, true, ""
	status.Error = fault.New(fault.Killed, "the process that ran it ended abruptly: it got SIGKILL, or the machine stopped")
	for i := range status.Steps {
		step := &status.Steps[i]
		step.WaitReason, step.WaitingFor = "", ""
		if step.State == protocol.Running {
			step.State, step.Map.Running, step.Copy.Running, step.Reduce.Running = protocol.Killed, 0, 0, 0
		}
	}
}

func (f *folder) Put(ctx context.Context, job, name string, data []byte) error {
	if err := f.acquire(job); err != nil {
		return err
	}
	return blob.Folder(filepath.Join(f.path, job)).Put(ctx, name, bytes.NewReader(data))
}

func (f *folder) Get(_ context.Context, job, name string) ([]byte, error) {
	return os.ReadFile(filepath.Join(f.path, job, name))
}

func (f *folder) Names(_ context.Context, job string) ([]string, error) {
	return namesIn(filepath.Join(f.path, job))
}

func (f *folder) Jobs(context.Context, string) ([]string, error) {
	names, err := namesIn(f.path)
	return slices.DeleteFunc(names, func(name string) bool { return uuid.Validate(name) != nil }), err
}

func (f *folder) Remove(_ context.Context, job string) error {
	return os.RemoveAll(filepath.Join(f.path, job))
}

func namesIn(path string) (names []string, err error) {
	entries, err := os.ReadDir(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}

// acquire creates a job's folder and locks it, unless this process holds the lock already.
func (f *folder) acquire(job string) error {
	if err := os.MkdirAll(filepath.Join(f.path, job), 0o700); err != nil {
		return err
	}
	lock, _ := f.locks.LoadOrStore(job, f.newLock(job))
	return lock.(*flock.Flock).Lock()
}

func (f *folder) release(job string) {
	if lock, held := f.locks.LoadAndDelete(job); held {
		_ = lock.(*flock.Flock).Close()
	}
}

// running reports whether some process holds a job's lock.
func (f *folder) running(job string) bool {
	lock := f.newLock(job)
	defer func() { _ = lock.Close() }()
	locked, err := lock.TryRLock()
	return err == nil && !locked
}

func (f *folder) newLock(job string) *flock.Flock {
	return flock.New(filepath.Join(f.path, job), flock.SetFlag(os.O_RDONLY))
}

// keepBlobs copies the blobs that the folder lacks, and updates the modification time of the others.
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
