package executor

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestALogKeepsItsStartAndEnd(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	for _, size := range []int{0, 1, keptLogBytes, keptLogBytes + 1, 2 * keptLogBytes, 2*keptLogBytes + 1, 5*keptLogBytes + 77} {
		for _, chunk := range []int{4093, 3 * keptLogBytes} {
			text := make([]byte, size)
			_, _ = random.Read(text)
			log := &attemptLog{path: filepath.Join(t.TempDir(), "job", "log")}
			for piece := range slices.Chunk(text, chunk) {
				if n, err := log.Write(piece); n != len(piece) || err != nil {
					t.Fatalf("wrote %d of %d: %v", n, len(piece), err)
				}
			}
			if err := log.Close(); err != nil {
				t.Fatal(err)
			}

			want := text
			if omitted := size - 2*keptLogBytes; omitted > 0 {
				want = fmt.Appendf(nil, "%s\n[%d bytes left out]\n%s", text[:keptLogBytes], omitted, text[size-keptLogBytes:])
			}
			got, err := os.ReadFile(log.path)
			if !bytes.Equal(got, want) || errors.Is(err, fs.ErrNotExist) != (size == 0) {
				t.Errorf("%d bytes in chunks of %d: got %d, want %d (%v)", size, chunk, len(got), len(want), err)
			}
		}
	}
}

func TestTheEndOfALongLogCanBeReadBeforeItIsClosed(t *testing.T) {
	t.Parallel()
	shared := make(chan []byte, 2)
	log := &attemptLog{path: filepath.Join(t.TempDir(), "log"), share: func(end []byte) { shared <- end }}
	defer func() { _ = log.Close() }()
	_, _ = log.Write(append(bytes.Repeat([]byte("early\n"), keptLogBytes), "the latest"...))
	end := <-shared
	text, err := os.ReadFile(log.path)
	for _, kept := range [][]byte{end, text} {
		if !bytes.HasSuffix(kept, []byte("the latest")) || !bytes.Contains(kept, []byte("bytes left out")) || err != nil {
			t.Errorf("a copy of %d bytes lacks the end, or hides the gap: %v", len(kept), err)
		}
	}
}

func TestALogThatCannotBeWrittenFailsOnlyItsClose(t *testing.T) {
	log := &attemptLog{path: filepath.Join(os.DevNull, "log")}
	if _, err := log.Write([]byte("text")); err != nil || log.Close() == nil {
		t.Errorf("Write gave %v, and Close %v", err, log.Close())
	}
}
