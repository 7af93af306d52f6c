package hadoop

import (
	"os"
	"strings"
	"testing"

	"sluice/internal/storage/storagetest"
)

func TestFilesShipAlikeFromEveryStore(t *testing.T) {
	bundleFrom := func(t *testing.T, place storagetest.Fixture) string {
		place.Put(t, "model", "weights")
		place.Put(t, "lib/deep/words", "a b")
		job := mustCompile(t, "-fs file:/// -files "+place.At("model#m")+" -cacheFile "+place.At("lib")+" "+place.At("model#m"))
		files, err := job.Bundle(place.Context, nil)
		if err != nil || !files.Contains("m") || !files.Contains("lib/deep/words") {
			t.Fatalf("got %v, %v", files, err)
		}
		if err := job.Close(); err != nil {
			t.Error(err)
		}
		if _, err := os.Stat(job.downloads); err == nil {
			t.Errorf("%s is left behind", job.downloads)
		}
		return job.Plan.Bundle
	}
	want := bundleFrom(t, storagetest.Local(t))
	storagetest.OnEachStore(t, func(t *testing.T, newPlace storagetest.Factory) {
		place := newPlace(t)
		if got := bundleFrom(t, place); got != want {
			t.Errorf("the bundle is %s, but from the local disk %s", got, want)
		}
		job := mustCompile(t, "-files "+place.At("none"))
		if _, err := job.Bundle(place.Context, nil); err == nil || !strings.Contains(err.Error(), "cannot ship "+place.At("none")) {
			t.Errorf("a missing file gives %v", err)
		}
		if err := job.Close(); err != nil {
			t.Error(err)
		}
	})
}
