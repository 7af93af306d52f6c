package local

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestWhereWritersCannotBeSeenAFileMustStandStill(t *testing.T) {
	for _, grows := range []bool{false, true} {
		path := filepath.Join(t.TempDir(), "log")
		if err := os.WriteFile(path, []byte("25"), 0o666); err != nil {
			t.Fatal(err)
		}
		info, err := Store{}.Stat(t.Context(), path)
		if err != nil {
			t.Fatal(err)
		}
		r, err := openPinned(info.File)
		if err != nil {
			t.Fatal(err)
		}
		leaseIsRefused := func(int, bool) (open, known bool) {
			if grows {
				if err := os.WriteFile(path, []byte("25000"), 0o666); err != nil {
					t.Error(err)
				}
			}
			return true, false
		}
		got, err := r.beingWritten(t.Context(), time.Now().Add(10*time.Millisecond-quietTime), leaseIsRefused)
		if got != grows || err != nil {
			t.Errorf("a file that grows (%t) is being written: %t, %v", grows, got, err)
		}
	}
}
