package blob_test

import (
	"bytes"
	"encoding/gob"
	"reflect"
	"slices"
	"strings"
	"testing"

	"sluice/internal/cluster/blob"

	"sluice/internal/plan"
)

func TestAStoredListOfFilesOpens(t *testing.T) {
	want := []plan.File{{Location: "/data/.out.sluice/job-j/j.1.4/part-00000", Size: 12}}
	if got, err := blob.LoadFiles(t.Context(), blob.Folder("testdata"), "files-1.json"); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

// A listing tells the first round from an empty one by whether its list is nil.
func TestAnEmptyListOfFilesIsNotNil(t *testing.T) {
	blobs := blob.Folder(t.TempDir())
	name, err := blob.SaveFiles(t.Context(), blobs, nil)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := blob.LoadFiles(t.Context(), blobs, name); err != nil || got == nil || len(got) != 0 {
		t.Errorf("got %#v, %v", got, err)
	}
}

func TestAPlanIsStoredExactlyOrRefused(t *testing.T) {
	blobs := blob.Folder(t.TempDir())
	for text, valid := range map[string]bool{`\ufffd`: true, "\ufffd<é>": true, "\xe9": false, "\\\xe9": false} {
		name, err := blob.SavePlan(t.Context(), blobs, &plan.Job{Version: plan.Version, Name: text})
		if valid != (err == nil) {
			t.Fatalf("%q: got %v", text, err)
		}
		if job, err := blob.LoadPlan(t.Context(), blobs, name); valid && (err != nil || job.Name != text) {
			t.Errorf("%q: got %+v, %v", text, job, err)
		}
	}
}

func sampleLayout() *plan.Layout {
	piece := plan.Piece{File: plan.File{Location: "/logs/caf\xe9", Size: 9, Pin: "pin"}, Start: 2, End: 9}
	return &plan.Layout{Splits: []plan.Split{{Source: 1, Pieces: []plan.Piece{piece}}}, Reducers: 2, Files: 1, Bytes: 9}
}

func TestStoredLayouts(t *testing.T) {
	fresh := blob.Folder(t.TempDir())
	name, err := blob.SaveLayout(t.Context(), fresh, sampleLayout())
	check(t, err)
	for blobs, name := range map[blob.Folder]string{fresh: name, "testdata": "layout-1.gob"} {
		if got, err := blob.LoadLayout(t.Context(), blobs, name); err != nil || !reflect.DeepEqual(got, sampleLayout()) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestStoredPlan(t *testing.T) {
	job, err := blob.LoadPlan(t.Context(), blob.Folder("testdata"), "plan-1.json")
	check(t, err)
	want := &plan.Job{Version: 1, Name: "count", Attempts: 4, Output: plan.Output{Location: "/data/out"}, Stages: []plan.Stage{{
		Name:    "main",
		Sources: []plan.Source{{Inputs: []plan.Input{{Pattern: "in", Base: "/data"}}, Mapper: &plan.Command{Script: "cat"}}},
		Shuffle: &plan.Shuffle{Reducers: 2, Key: plan.Key{Separator: "\t", Fields: 1}},
	}}}
	if !reflect.DeepEqual(job, want) {
		t.Errorf("got %+v", job)
	}
}

func TestBlobsOfALaterVersionAreRefused(t *testing.T) {
	ctx, blobs := t.Context(), blob.Folder(t.TempDir())
	var layout bytes.Buffer
	check(t, gob.NewEncoder(&layout).Encode(struct{ Version int }{2}))
	check(t, blobs.Put(ctx, "gob", &layout))
	check(t, blobs.Put(ctx, "json", strings.NewReader(`{"version": 2, "stages": 1, "files": 1}`)))
	_, planErr := blob.LoadPlan(ctx, blobs, "json")
	_, filesErr := blob.LoadFiles(ctx, blobs, "json")
	_, layoutErr := blob.LoadLayout(ctx, blobs, "gob")
	for _, err := range []error{planErr, filesErr, layoutErr} {
		if err == nil || !strings.Contains(err.Error(), "has version 2") {
			t.Errorf("got %v", err)
		}
	}
}
