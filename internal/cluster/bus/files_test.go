package bus

import (
	"slices"
	"testing"

	"sluice/internal/plan"
)

func TestAStoredListOfFilesOpens(t *testing.T) {
	want := []plan.File{{Location: "/data/.out.sluice/job-j/j.1.4/part-00000", Size: 12}}
	if got, err := LoadFiles(t.Context(), Folder("testdata"), "files-1.json"); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

// A listing tells the first round from an empty one by whether its list is nil.
func TestAnEmptyListOfFilesIsNotNil(t *testing.T) {
	blobs := Folder(t.TempDir())
	name, err := SaveFiles(t.Context(), blobs, nil)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := LoadFiles(t.Context(), blobs, name); err != nil || got == nil || len(got) != 0 {
		t.Errorf("got %#v, %v", got, err)
	}
}
