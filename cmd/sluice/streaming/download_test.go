package streaming

import (
	"os"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"sluice/internal/frontend/hadoop"
	"sluice/internal/storage/storagetest"
)

func TestFilesShipAlikeFromEveryStore(t *testing.T) {
	bundleFrom := func(t *testing.T, place storagetest.Fixture) string {
		place.Put(t, "model", "weights")
		place.Put(t, "lib/deep/words", "a b")
		job, downloads := mustCompile(t, "-fs file:/// -files "+place.At("model#m")+" -cacheFile "+place.At("lib")+" "+place.At("model#m"))
		files, err := job.Bundle(nil, downloads.Downloader(place.Context))
		if err != nil || !files.Contains("m") || !files.Contains("lib/deep/words") {
			t.Fatalf("got %v, %v", files, err)
		}
		if err := downloads.Close(); err != nil {
			t.Error(err)
		}
		if _, err := os.Stat(downloads.folder); err == nil {
			t.Errorf("%s is left behind", downloads.folder)
		}
		return job.Plan.Bundle
	}
	want := bundleFrom(t, storagetest.Local(t))
	storagetest.OnEachStore(t, func(t *testing.T, newPlace storagetest.Factory) {
		place := newPlace(t)
		if got := bundleFrom(t, place); got != want {
			t.Errorf("the bundle is %s, but from the local disk %s", got, want)
		}
		job, downloads := mustCompile(t, "-files "+place.At("none"))
		if _, err := job.Bundle(nil, downloads.Downloader(place.Context)); err == nil || !strings.Contains(err.Error(), "cannot ship "+place.At("none")) {
			t.Errorf("a missing file gives %v", err)
		}
		if err := downloads.Close(); err != nil {
			t.Error(err)
		}
	})
}

func mustCompile(t *testing.T, options string) (*hadoop.Job, *Downloads) {
	t.Helper()
	args, err := hadoop.ParseArgs(strings.Fields(options+" -input in -output out"), new(pflag.FlagSet))
	if err != nil {
		t.Fatal(err)
	}
	job, err := hadoop.Compile(args)
	if err != nil {
		t.Fatal(err)
	}
	return job, new(Downloads)
}
