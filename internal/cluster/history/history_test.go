package history

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/rs/zerolog"

	"sluice/internal/cluster/blob"
	"sluice/internal/cluster/bus"
	"sluice/internal/counter"
	"sluice/internal/fault"
	"sluice/internal/protocol"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// onBoth runs a test on each kind of store, with the blobs that its jobs would use.
func onBoth(t *testing.T, test func(*testing.T, *Store, blob.Store)) {
	t.Run("folder", func(t *testing.T) {
		store := InFolder(t.TempDir())
		defer store.Close()
		test(t, store, blob.Folder(t.TempDir()))
	})
	t.Run("cluster", func(t *testing.T) {
		server, err := bus.StartServer(t.TempDir(), zerolog.Nop())
		check(t, err)
		defer server.Close()
		conn, err := server.Connect(nil)
		check(t, err)
		defer conn.Close()
		check(t, conn.Streams.Provision(t.Context(), 0))
		test(t, OnCluster(conn), conn.Blobs)
	})
}

const (
	sampleID = "01936f2a-0000-4000-8000-000000000001"
	logName  = "0.map-00007.2.log"
)

func sample() (protocol.Job, []protocol.Attempt) {
	return protocol.Job{
		Status: protocol.FullStatus{
			ID: sampleID, Name: "hits", State: protocol.Failed, Progress: 0.5, Output: "/out", Counters: counter.Set{counter.InputLines: 3},
			Steps: []protocol.StepStatus{{Name: "count", State: protocol.Failed, Map: protocol.PhaseStatus{Done: 7, Total: 8}}},
			Error: &fault.Error{Class: fault.Failed, Message: "map-00007 failed"}, Elapsed: time.Minute,
		},
		Submitted: time.Date(2026, 12, 24, 2, 15, 0, 0, time.UTC), Plan: "plan", Bundle: "bundle",
		Samples: []protocol.Assignment{{AttemptID: protocol.AttemptID{StageID: protocol.StageID{Job: sampleID, Round: 1}, Kind: protocol.Map}, Layout: "layout", ClusterSlots: 4}},
	}, []protocol.Attempt{{ID: "a2", Step: "count", Round: 1, Kind: protocol.Map, Index: 7, Number: 2, Executor: "node-a", State: protocol.AttemptFailed, Error: "exit status 1"}}
}

func finish(t *testing.T, store *Store, blobs blob.Store, job protocol.Job, attempts []protocol.Attempt, log string) {
	for _, name := range job.Blobs() {
		check(t, blobs.Put(t.Context(), name, strings.NewReader(log)))
	}
	check(t, store.PutLog(t.Context(), job.Status.ID, logName, []byte(log)))
	check(t, store.Finish(t.Context(), job, attempts, blobs))
}

func expectSample(t *testing.T, store *Store) {
	wantJob, wantAttempts := sample()
	jobs, err := store.Jobs(t.Context())
	check(t, err)
	attempts, err := store.Attempts(t.Context(), sampleID)
	check(t, err)
	logs, err := store.LogNames(t.Context(), sampleID)
	check(t, err)
	if !reflect.DeepEqual(jobs, []protocol.Job{wantJob}) || !reflect.DeepEqual(attempts, wantAttempts) || !slices.Equal(logs, []string{attempts[0].LogName()}) {
		t.Errorf("got %+v\n%+v\n%q", jobs, attempts, logs)
	}
}

func TestAJobComesBackWhole(t *testing.T) {
	onBoth(t, func(t *testing.T, store *Store, blobs blob.Store) {
		job, attempts := sample()
		finish(t, store, blobs, job, attempts, "text")
		expectSample(t, store)
	})
}

func TestVersionOneCanBeRead(t *testing.T) { expectSample(t, InFolder("testdata/v1")) }

func TestAJobThatCannotBeReadHidesNoOther(t *testing.T) {
	path := t.TempDir()
	check(t, os.CopyFS(path, os.DirFS("testdata/v1")))
	for text, want := range map[string]string{"": "damaged", `{"version":2,"status":[]}`: "version 2"} {
		id := uuid.NewString()
		check(t, os.Mkdir(filepath.Join(path, id), 0o700))
		check(t, os.WriteFile(filepath.Join(path, id, jobFile), []byte(text), 0o600))
		if _, err := InFolder(path).Job(t.Context(), id); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v", text, err)
		}
	}
	expectSample(t, InFolder(path))
}

func TestExpiry(t *testing.T) {
	for name, c := range map[string]struct {
		limits Limits
		// Of the jobs that ended 1, 2 and 3 hours ago, so many are kept, and so many keep log and bundle.
		jobs, whole int
	}{
		"defaults": {Limits{}, 3, 3},
		"age":      {Limits{Age: 150 * time.Minute}, 2, 2},
		"jobs":     {Limits{Jobs: 2}, 1, 1}, // A live one counts too.
		"bytes":    {Limits{Bytes: 200_000}, 3, 2},
	} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(t *testing.T, store *Store, blobs blob.Store) {
				ctx, ids := t.Context(), []string{uuid.NewString(), uuid.NewString(), uuid.NewString()}
				for i, id := range slices.Backward(ids) {
					job := protocol.Job{Status: protocol.FullStatus{ID: id, State: protocol.Succeeded}, Submitted: time.Now().Add(-time.Duration(i+1) * time.Hour), Bundle: id}
					finish(t, store, blobs, job, nil, strings.Repeat("x", 100_000))
				}
				const year = 365 * 24 * time.Hour
				live := protocol.Job{Status: protocol.FullStatus{ID: uuid.NewString(), State: protocol.Running, Elapsed: year}, Submitted: time.Now().Add(-year)}
				check(t, store.Put(ctx, live))
				check(t, store.Expire(ctx, c.limits, time.Now().Add(time.Second), nil))

				if job, err := store.Job(ctx, live.Status.ID); err != nil || job.Status.State != protocol.Running {
					t.Errorf("the live job is %+v, %v", job, err)
				}
				for i, id := range ids {
					_, jobErr := store.Job(ctx, id)
					_, logErr := store.Log(ctx, id, logName)
					_, blobErr := store.Blobs.Open(ctx, id)
					// On a cluster, the log that straddles the limit goes too.
					straddles := c.limits.Bytes > 0 && i == c.whole-1
					gone := func(err error) bool { return errors.Is(err, fs.ErrNotExist) }
					if gone(jobErr) != (i >= c.jobs) || gone(blobErr) != (i >= c.whole) || (gone(logErr) != (i >= c.whole) && !straddles) {
						t.Errorf("job %d: %v; its log: %v; its bundle: %v", i, jobErr, logErr, blobErr)
					}
				}
			})
		})
	}
}
