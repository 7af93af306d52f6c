package stores_test

import (
	"errors"
	"io"
	"io/fs"
	"testing"
	"time"

	"sluice/internal/storage/remote"

	"sluice/internal/storage"
	"sluice/internal/storage/storagetest"
)

// The sizes lie around a whole number of the testbed's HDFS blocks and of S3's parts.
func TestFilesOfSeveralBlocksAndParts(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	storagetest.OnEachStore(t, func(t *testing.T, newFixture storagetest.Factory) {
		for _, size := range []int{8 << 20, 8<<20 + 1, 16 << 20} {
			fixture, content := newFixture(t), storagetest.Noise(size)
			fixture.Put(t, "file", content)
			fixture.WantContent(t, "file", content)
			const start, end = 1<<20 - 3, 3<<20 + 5
			r, err := fixture.Store.Open(fixture.Context, fixture.Stat(t, "file").File, start, end)
			storagetest.Must(t, err)
			got, err := io.ReadAll(r)
			if storagetest.Must(t, errors.Join(err, r.Close())); string(got) != content[start:end] {
				t.Error("a range has other bytes")
			}
			w, err := fixture.Store.Create(fixture.Context, fixture.At("discarded"))
			storagetest.Must(t, err)
			_, err = io.WriteString(w, content)
			storagetest.Must(t, err)
			w.Discard()
			if len(fixture.Contents(t, ".")) != 1 {
				t.Error("a discarded file left something")
			}
		}
	})
}

func TestRenewingALeaseMovesItsTimeAndNeverRevivesIt(t *testing.T) {
	storagetest.OnEachStore(t, func(t *testing.T, newFixture storagetest.Factory) {
		fixture := newFixture(t)
		toucher, leased := fixture.Store.(remote.Toucher)
		if leased != storage.IsURL(fixture.Folder) {
			t.Fatalf("leased is %t", leased)
		}
		if !leased {
			return
		}
		fixture.Put(t, "lock", "")
		first := fixture.Stat(t, "lock")
		for deadline := time.Now().Add(time.Minute); !fixture.Stat(t, "lock").ModTime.After(first.ModTime); time.Sleep(50 * time.Millisecond) {
			storagetest.Must(t, toucher.Touch(fixture.Context, first, time.Now()))
			if time.Now().After(deadline) {
				t.Fatal("the time has not moved")
			}
		}
		storagetest.Must(t, fixture.Store.Remove(fixture.Context, first.Location))
		if err := toucher.Touch(fixture.Context, first, time.Now()); !errors.Is(err, fs.ErrNotExist) || len(fixture.Contents(t, ".")) > 0 {
			t.Errorf("renewing a removed lease gave %v", err)
		}
	})
}

func TestEveryStore(t *testing.T) { storagetest.OnEachStore(t, storagetest.Run) }
