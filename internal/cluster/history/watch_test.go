package history

import (
	"maps"
	"testing"
	"time"

	"github.com/google/uuid"

	"sluice/internal/fault"
	"sluice/internal/protocol"
)

func TestAWatchDoesNotPushOtherJobsOut(t *testing.T) {
	store, ctx := InFolder(t.TempDir()), t.Context()
	defer store.Close()
	at := time.Now().Add(-time.Hour)
	add := func(count int, name, watch string, failure *fault.Error) {
		for range count {
			at = at.Add(time.Second)
			status := protocol.FullStatus{ID: uuid.NewString(), Name: name, State: protocol.Succeeded, Error: failure}
			check(t, store.Put(ctx, protocol.Job{Status: status, Submitted: at, Watch: watch}))
		}
	}
	add(3, "nightly", "", nil)
	add(2, "failure", "w", fault.New(fault.Failed, "oops"))
	add(3*runsPerWatch, "update", "w", nil)
	check(t, store.Expire(ctx, Limits{Jobs: 5}, time.Time{}, nil))
	jobs, err := store.Jobs(ctx)
	check(t, err)
	kept := map[string]int{}
	for _, job := range jobs {
		kept[job.Status.Name]++
	}
	if !maps.Equal(kept, map[string]int{"nightly": 3, "failure": 2, "update": runsPerWatch}) || !jobs[0].Submitted.Equal(at) {
		t.Errorf("kept %v, the latest from %s", kept, jobs[0].Submitted)
	}
}
