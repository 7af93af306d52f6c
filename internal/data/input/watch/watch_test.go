package watch

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"sluice/internal/data/output"
	"sluice/internal/plan"
	"sluice/internal/storage/storagetest"
)

// After random changes on any store, the version changes exactly when a file of the source or the side has.
func TestTheVersionFollowsTheInputAndNothingElse(t *testing.T) {
	storagetest.OnEachStore(t, func(t *testing.T, newFixture storagetest.Factory) {
		f, random := newFixture(t), rand.New(rand.NewPCG(1, 2))
		job := &plan.Job{Output: plan.Output{Location: f.At("out")}, Stages: []plan.Stage{{
			Sources: []plan.Source{{Inputs: []plan.Input{{Base: f.Folder, Pattern: "in/**/*.log"}}, Listing: plan.Listing{Exclude: []string{"old.log"}}}},
			Sides:   []plan.Side{{Name: "s", Inputs: []plan.Input{{Base: f.Folder, Pattern: "side"}}}},
		}}}
		w := New()
		defer w.Close()
		if w.Version(f.Context, job); w.Err() == nil {
			t.Error("a missing input is accepted")
		}
		f.Put(t, "in/always.log", "x\n")
		f.Put(t, "side/always", "x\n")
		isInput := map[string]bool{"in/a.log": true, "in/deep/er/b.log": true, "side/c": true, "in/a.txt": false, "in/old.log": false, "in/.a.log": false}
		names, exists, last := slices.Sorted(maps.Keys(isInput)), map[string]bool{}, w.Version(f.Context, job)
		for step := range 40 {
			name := names[random.IntN(len(names))]
			if exists[name] {
				storagetest.Must(t, f.Store.Remove(f.Context, f.At(name)))
			}
			exists[name] = !exists[name] || random.IntN(2) == 0
			if exists[name] {
				f.Put(t, name, fmt.Sprintln(step)+strings.Repeat("x\n", step))
			}
			version := w.Version(f.Context, job)
			if w.Err() != nil || (version != last) != isInput[name] {
				t.Fatalf("step %d, on %s: the version went from %s to %s (%v)", step, name, last, version, w.Err())
			}
			last = version
		}
	})
}

func TestAnOutputMadeFromAFileThatCameAndWentChangesTheVersionOnce(t *testing.T) {
	f := storagetest.Local(t)
	f.Put(t, "in/a", "a\n")
	source := plan.Source{Inputs: []plan.Input{{Base: f.Folder, Pattern: "in"}}}
	job := &plan.Job{Output: plan.Output{Location: f.At("out")}, Stages: []plan.Stage{{Name: "main", Sources: []plan.Source{source}}}}
	w := New()
	defer w.Close()
	before := w.Version(f.Context, job)
	staging, err := output.Claim{Output: job.Output, Job: "run"}.Begin(f.Context)
	storagetest.Must(t, err)
	staging.Origin = &plan.Origin{Inputs: map[string]plan.InputVersion{"main": {Names: "of two files"}}}
	storagetest.Must(t, staging.Commit(f.Context, nil, nil))
	if after := w.Version(f.Context, job); after == before || w.Version(f.Context, job) != after {
		t.Error("the version did not change exactly once")
	}
}

func TestInputThatGoesMissingGetsTimeToComeBack(t *testing.T) {
	f := storagetest.Local(t)
	f.Put(t, "log", "a\n")
	job := &plan.Job{Output: plan.Output{Location: f.At("out")}, Stages: []plan.Stage{{Sources: []plan.Source{{Inputs: []plan.Input{{Base: f.Folder, Pattern: "log"}}}}}}}
	w := New()
	defer w.Close()
	before := w.Version(f.Context, job)
	storagetest.Must(t, f.Store.Remove(f.Context, f.At("log")))
	if w.Version(f.Context, job) != before || w.Err() == nil {
		t.Error("the missing log counts at once, or is not noticed")
	}
	w.graceEnds = time.Now()
	if w.Version(f.Context, job) == before || w.Settling() {
		t.Error("the missing log never counts")
	}
}

func TestADeletedOutputChangesTheVersionOnce(t *testing.T) {
	f := storagetest.Local(t)
	job := &plan.Job{Output: plan.Output{Location: f.At("out")}}
	staging, err := output.Claim{Output: job.Output, Job: "run"}.Begin(f.Context)
	storagetest.Must(t, err)
	storagetest.Must(t, staging.Commit(f.Context, nil, nil))
	w := New()
	defer w.Close()
	before := w.Version(f.Context, job)
	storagetest.Must(t, f.Store.RemoveAll(f.Context, f.At("out")))
	if after := w.Version(f.Context, job); after == before || w.Version(f.Context, job) != after {
		t.Error("the version did not change exactly once")
	}
}
