// Package history stores each job's status, attempts and logs, and the blobs needed to replay its
// tasks. The coordinator writes it with Put and Finish, and commands read it through client.Catalog.
// Local runs keep it in a folder and a cluster in NATS, with the same files for each job:
//
//	job.json          a Job, rewritten while it runs
//	attempts.json.gz  its attempts, written when it ends, and now and then while a local job runs
//	*.log             what each attempt wrote to stderr, named by protocol.Attempt.LogName
package history

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync/atomic"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/sync/errgroup"

	"sluice/internal/cluster/blob"
	"sluice/internal/cluster/bus"
	"sluice/internal/cluster/stream"
	"sluice/internal/fault"
	"sluice/internal/protocol"
)

const (
	version      = 1
	jobFile      = "job.json"
	attemptsFile = "attempts.json.gz"
	// concurrentReads hides the network latency of reading many jobs.
	concurrentReads = 16
)

// files stores a few small files for each job. It is implemented by folder and by fileStore.
type files interface {
	Put(ctx context.Context, job, name string, data []byte) error
	// Get's error for a file that is not there matches fs.ErrNotExist.
	Get(ctx context.Context, job, name string) ([]byte, error)
	Names(ctx context.Context, job string) ([]string, error)
	// Jobs lists the jobs that may have a file of that name.
	Jobs(ctx context.Context, name string) ([]string, error)
	Remove(ctx context.Context, job string) error
}

// A Store is the history of one cluster, or of one user's local runs. It is safe for concurrent use.
type Store struct {
	// Blobs holds the plans, bundles and layouts that the jobs refer to.
	Blobs      blob.Store
	jobs, logs files
	// folder is set for local runs, and streams for a cluster.
	folder  *folder
	streams *stream.Client

	// ended caches the ended jobs that the last call of Jobs read, by ID.
	ended atomic.Pointer[map[string]protocol.Job]
}

// OnCluster opens a cluster's history.
func OnCluster(conn *bus.Conn) *Store {
	return &Store{
		Blobs: conn.Blobs, streams: conn.Streams,
		jobs: fileStore{conn.Streams, stream.History, stream.HistoryPrefix}, logs: fileStore{conn.Streams, stream.Logs, stream.LogsPrefix},
	}
}

// A storedJob is the content of job.json.
type storedJob struct {
	Version int `json:"version"`
	protocol.Job
}

// Put stores or replaces a job's record.
func (s *Store) Put(ctx context.Context, job protocol.Job) error {
	data, err := json.Marshal(storedJob{version, job})
	if err != nil {
		return err
	}
	return s.jobs.Put(ctx, job.Status.ID, jobFile, data)
}

// PutAttempts stores or replaces a job's list of attempts.
func (s *Store) PutAttempts(ctx context.Context, id string, attempts []protocol.Attempt) error {
	var data bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&data, gzip.StatelessCompression) // This fails only for an invalid level.
	if err := errors.Join(json.NewEncoder(writer).Encode(attempts), writer.Close()); err != nil {
		return err
	}
	return s.jobs.Put(ctx, id, attemptsFile, data.Bytes())
}

// Finish stores a job that has ended. A local history also copies the job's blobs from the given blob store.
func (s *Store) Finish(ctx context.Context, job protocol.Job, attempts []protocol.Attempt, from blob.Store) error {
	err := s.PutAttempts(ctx, job.Status.ID, attempts)
	if s.folder != nil {
		defer s.folder.release(job.Status.ID)
		err = errors.Join(err, s.folder.keepBlobs(ctx, job.Blobs(), from))
	}
	return errors.Join(err, s.Put(ctx, job))
}

// Job reads a job. The error for one that is not there matches fs.ErrNotExist.
func (s *Store) Job(ctx context.Context, id string) (protocol.Job, error) {
	job, err := s.read(ctx, id)
	if err != nil || job.Status.State.Ended() || s.folder == nil || s.folder.running(id) {
		return job, err
	}
	// No process holds the job's lock. Read it again, in case it ended normally since the first read.
	if job, err = s.read(ctx, id); err == nil && !job.Status.State.Ended() {
		markAbandoned(&job.Status)
	}
	return job, err
}

// An unreadableError means that one job's file is damaged or too new. Listings skip that job.
type unreadableError struct{ error }

// isUnreadable reports whether an error from Job affects only that job.
func isUnreadable(err error) bool {
	_, unreadable := errors.AsType[unreadableError](err)
	return unreadable || errors.Is(err, fs.ErrNotExist)
}

func (s *Store) read(ctx context.Context, id string) (protocol.Job, error) {
	data, err := s.jobs.Get(ctx, id, jobFile)
	if err != nil {
		return protocol.Job{}, err
	}
	var stored storedJob
	switch err := json.Unmarshal(data, &stored); {
	case stored.Version > version:
		return protocol.Job{}, unreadableError{fault.OtherVersion(fault.Failed, "the history of job "+id, stored.Version, version)}
	case err != nil || stored.Version != version:
		return protocol.Job{}, unreadableError{fmt.Errorf("the history of job %s is damaged: %w", id, cmp.Or(err, errors.New("it has no version")))}
	}
	return stored.Job, nil
}

// IDs lists the jobs, in no order.
func (s *Store) IDs(ctx context.Context) ([]string, error) { return s.jobs.Jobs(ctx, jobFile) }

// Jobs returns all readable jobs, the latest first. The caller must not modify their contents.
func (s *Store) Jobs(ctx context.Context) ([]protocol.Job, error) {
	ids, err := s.IDs(ctx)
	if err != nil {
		return nil, err
	}
	jobs := make([]protocol.Job, len(ids))
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(concurrentReads)
	cached, ended := *cmp.Or(s.ended.Load(), new(map[string]protocol.Job)), map[string]protocol.Job{}
	for i, id := range ids {
		if job, ok := cached[id]; ok {
			jobs[i] = job
			continue
		}
		reads.Go(func() (err error) {
			jobs[i], err = s.Job(ctx, id)
			if isUnreadable(err) {
				return nil
			}
			return err
		})
	}
	err = reads.Wait()
	jobs = slices.DeleteFunc(jobs, func(job protocol.Job) bool { return job.Status.ID == "" })
	for _, job := range jobs {
		if job.Status.State.Ended() {
			ended[job.Status.ID] = job
		}
	}
	s.ended.Store(&ended)
	SortLatestFirst(jobs)
	return jobs, err
}

// SortLatestFirst sorts jobs by submission time, the latest first.
func SortLatestFirst(jobs []protocol.Job) {
	slices.SortFunc(jobs, func(a, b protocol.Job) int {
		return cmp.Or(b.Submitted.Compare(a.Submitted), cmp.Compare(a.Status.ID, b.Status.ID))
	})
}

// Attempts reads a job's attempts. A cluster's job has none here until it has ended.
func (s *Store) Attempts(ctx context.Context, id string) (attempts []protocol.Attempt, err error) {
	data, err := s.jobs.Get(ctx, id, attemptsFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		err = json.NewDecoder(reader).Decode(&attempts)
	}
	if err != nil {
		return nil, fmt.Errorf("the attempts of job %s are damaged: %w", id, err)
	}
	return attempts, nil
}

// PutLog stores the log of an attempt that has ended.
func (s *Store) PutLog(ctx context.Context, id, name string, text []byte) error {
	return s.logs.Put(ctx, id, name, text)
}

// Log reads a log. The error for one that is not there matches fs.ErrNotExist.
func (s *Store) Log(ctx context.Context, id, name string) ([]byte, error) {
	return s.logs.Get(ctx, id, name)
}

// LogNames lists a job's logs, in no order. An attempt that wrote nothing has none.
func (s *Store) LogNames(ctx context.Context, id string) ([]string, error) {
	names, err := s.logs.Names(ctx, id)
	return slices.DeleteFunc(names, func(name string) bool { _, isLog := protocol.ParseLogName(name); return !isLog }), err
}
