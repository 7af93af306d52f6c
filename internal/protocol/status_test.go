package protocol

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"sluice/internal/counter"
	"sluice/internal/fault"
)

func TestUsersSeeEveryFieldAndFlatCounters(t *testing.T) {
	got, err := json.Marshal(Status{ID: "id", State: Queued, Elapsed: time.Second, Counters: counter.Set{counter.UserKey("a.b", "c"): 1}})
	const want = `{"id":"id","name":"","state":"queued","progress":0,"output":"","counters":{"a.b.c":1},"steps":[],"warnings":[],"error":null}`
	if string(got) != want || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestASnapshotLosesNothing(t *testing.T) {
	want := FullStatus{
		ID: "id", State: Failed, Elapsed: time.Second, Counters: counter.Set{counter.UserKey("a.b", "c"): 1<<62 + 1},
		Steps: []StepStatus{{Map: PhaseStatus{Done: 1}}}, Error: &fault.Error{Class: fault.Final, Stderr: "text"},
	}
	var got FullStatus
	data, err := json.Marshal(want)
	if err == nil {
		err = json.Unmarshal(data, &got)
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}
