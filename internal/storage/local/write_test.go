package local

import (
	"bytes"
	"fmt"
	"math/rand"
	"os"
	"path/filepath"
	"testing"
)

func TestLocalFileIsWholeAcrossTheEndOfTheCache(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	r := rand.New(rand.NewSource(1))
	data := make([]byte, cachedBytes+earlySyncBytes+3*directBytes+77)
	r.Read(data)
	for _, size := range []int{cachedBytes, cachedBytes + 1, cachedBytes + directBytes, len(data)} {
		for i, step := range []int{1 << 20, 333_333, len(data)} {
			SetWriteMemory(int64(i) * maxBlocks / 2 * directBytes)
			path := filepath.Join(t.TempDir(), fmt.Sprint(size, step))
			w, err := Store{}.Create(t.Context(), path)
			if err != nil {
				t.Fatal(err)
			}
			for at := 0; at < size; at += step {
				piece := data[at:min(at+step, size)]
				if n, err := w.Write(piece); n != len(piece) || err != nil {
					t.Fatalf("wrote %d of %d bytes at %d: %v", n, len(piece), at, err)
				}
			}
			if err := w.Close(); err != nil {
				t.Fatal(err)
			}
			if got, err := os.ReadFile(path); err != nil || !bytes.Equal(got, data[:size]) {
				t.Errorf("%d bytes in steps of %d came back changed, as %d: %v", size, step, len(got), err)
			}
		}
	}
	if used := blocksInUse.Load(); used != 0 {
		t.Errorf("%d blocks were not given back", used)
	}
}
