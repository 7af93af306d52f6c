package storage_test

import (
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"sluice/internal/storage"
	"sluice/internal/storage/storagetest"
)

func noise(size int) string {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(content)
	return string(content)
}

func stat(t *testing.T, place storagetest.Place, name string) storage.Info {
	t.Helper()
	info, err := place.Store.Stat(place.Context, place.At(name))
	must(t, err)
	return info
}

func wantContent(t *testing.T, place storagetest.Place, name, want string) {
	t.Helper()
	var got strings.Builder
	if must(t, storage.Read(place.Context, &got, place.Store, stat(t, place, name).File)); got.String() != want {
		t.Fatalf("%s has other bytes: %d, want %d", name, got.Len(), len(want))
	}
}

// The sizes lie around a whole number of the testbed's HDFS blocks and of S3's parts.
func TestFilesOfSeveralBlocksAndParts(t *testing.T) {
	storagetest.OnEachStore(t, func(t *testing.T, newPlace storagetest.Kind) {
		for _, size := range []int{8 << 20, 8<<20 + 1, 16 << 20} {
			place, content := newPlace(t), noise(size)
			place.Put(t, "file", content)
			wantContent(t, place, "file", content)
			const start, end = 1<<20 - 3, 3<<20 + 5
			r, err := place.Store.Open(place.Context, stat(t, place, "file").File, start, end)
			must(t, err)
			got, err := io.ReadAll(r)
			if must(t, errors.Join(err, r.Close())); string(got) != content[start:end] {
				t.Error("a range has other bytes")
			}
			w, err := place.Store.Create(place.Context, place.At("discarded"))
			must(t, err)
			_, err = io.WriteString(w, content)
			must(t, err)
			if w.Discard(); len(place.Contents(t, ".")) != 1 {
				t.Error("a discarded file left something")
			}
		}
	})
}

func TestRenewingALeaseMovesItsTimeAndNeverRevivesIt(t *testing.T) {
	storagetest.OnEachStore(t, func(t *testing.T, newPlace storagetest.Kind) {
		place := newPlace(t)
		place.Put(t, "lock", "")
		first := stat(t, place, "lock")
		for deadline := time.Now().Add(time.Minute); !stat(t, place, "lock").ModTime.After(first.ModTime); time.Sleep(50 * time.Millisecond) {
			leased, err := storage.Touch(place.Context, place.Store, first)
			if must(t, err); leased != storage.IsURL(place.Folder) || time.Now().After(deadline) {
				t.Fatalf("leased is %t, and the time has not moved", leased)
			}
			if !leased {
				return
			}
		}
		must(t, place.Store.Remove(place.Context, first.Location))
		if _, err := storage.Touch(place.Context, place.Store, first); !errors.Is(err, fs.ErrNotExist) || len(place.Contents(t, ".")) > 0 {
			t.Errorf("renewing a removed lease gave %v", err)
		}
	})
}
