package output

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"sluice/internal/data/codec"
	"sluice/internal/fault"
	"sluice/internal/plan"
)

func TestPartsAreCompressedAndMeasured(t *testing.T) {
	for _, packing := range []plan.Codec{"", plan.Gzip, plan.Zstd, plan.Zlib, plan.Bzip2} {
		for _, writes := range [][]string{nil, {"a\n", strings.Repeat("large\n", partBufferBytes/3), "z\n"}} {
			dir := t.TempDir()
			attempt, err := NewAttempt(t.Context(), dir, "a", plan.Sink{Codec: packing})
			must(t, err)
			w, err := attempt.CreatePart(7)
			must(t, err)
			for _, text := range writes {
				_, err := io.WriteString(w, text)
				must(t, err)
			}
			must(t, w.Close())
			parts, err := attempt.Finish()
			must(t, err)
			stored := contents(t, dir)[parts[0].Staged]
			sum := fmt.Sprintf("crc32c:%08x", crc32.Checksum([]byte(stored), crc32.MakeTable(crc32.Castagnoli)))
			if want := (plan.Part{Name: "part-00007" + string(packing), Staged: parts[0].Staged, Size: int64(len(stored)), Checksum: sum}); parts[0] != want {
				t.Errorf("got %+v, want %+v", parts[0], want)
			}
			if packing != "" {
				var r codec.Reader
				r.Reset(strings.NewReader(stored), packing)
				text, err := io.ReadAll(&r)
				must(t, err)
				stored = string(text)
			}
			if stored != strings.Join(writes, "") {
				t.Errorf("%q: read back %.20q", packing, stored)
			}
		}
	}
}

func TestAFullDiskShowsThroughEveryCodec(t *testing.T) {
	for _, packing := range append(codec.All(), "") {
		for failAt := 2; failAt <= 5; failAt++ { // Mkdir, Create, Write and Close.
			dir := t.TempDir()
			files := &faulty{err: syscall.ENOSPC, failAt: failAt}
			attempt, err := newAttempt(t.Context(), files, dir, "a", plan.Sink{Codec: packing, OmitEmpty: true})
			must(t, err)
			w, err := attempt.CreatePart(0)
			must(t, err)
			_, _ = io.WriteString(w, "text")
			closeErr := w.Close()
			if _, err := attempt.Finish(); !errors.Is(err, syscall.ENOSPC) || !errors.Is(closeErr, syscall.ENOSPC) {
				t.Errorf("%q, operation %d: Close gave %v and Finish %v", packing, failAt, closeErr, err)
			}
			wantContents(t, dir, nil)
		}
	}
}

func TestSideFilesAndOmittedParts(t *testing.T) {
	out := filepath.Join(t.TempDir(), "out")
	s, err := begin(t.Context(), plan.Output{Location: out}, "job")
	must(t, err)
	var all []plan.Part
	for _, id := range []string{"map", "reduce"} {
		attempt, err := NewAttempt(t.Context(), s.Location(), id, plan.Sink{TaskOutputDir: true, OmitEmpty: true, Codec: plan.Gzip})
		must(t, err)
		write(t, filepath.Join(attempt.TaskOutputDir(), "extra/deep", id), id)
		write(t, filepath.Join(attempt.TaskOutputDir(), "same"), "both")
		if id == "reduce" {
			_, err = attempt.CreatePart(0)
			must(t, err)
		}
		parts, err := attempt.Finish()
		must(t, err)
		attempt.Abort()
		all = append(all, parts...)
	}
	must(t, s.Commit(t.Context(), all, nil))
	wantResult(t, out, "job", "map", "reduce", "both")
}

func TestAbortLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	attempt, err := NewAttempt(t.Context(), dir, "a", plan.Sink{TaskOutputDir: true})
	must(t, err)
	_, err = attempt.CreatePart(0)
	must(t, err)
	must(t, os.Symlink("elsewhere", filepath.Join(attempt.TaskOutputDir(), "link")))
	_, err = attempt.Finish()
	wantFault(t, err, fault.Final, `"link" must be a plain file`)
	attempt.Abort()
	wantContents(t, dir, nil)
}
