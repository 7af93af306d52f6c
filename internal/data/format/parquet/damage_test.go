package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func fixtures(t testing.TB) (files [][]byte) {
	paths, _ := filepath.Glob("testdata/*.parquet")
	for _, path := range paths {
		file, err := os.ReadFile(path)
		must(t, err)
		files = append(files, file)
	}
	if len(files) == 0 {
		t.Fatal("there are no fixtures")
	}
	return files
}

// checkSurvives requires that reading any bytes ends with rows that are single lines, or with an Error.
func checkSurvives(t *testing.T, file []byte) {
	t.Helper()
	for _, columns := range [][]string{nil, {"n", "s", "d", "l", "m.1"}} {
		request, size := requestFor(t, file), 0
		request.Columns = columns
		err := Read(t.Context(), request, func(line []byte) error {
			if columns == nil && bytes.IndexByte(line, '\n') >= 0 {
				t.Errorf("the row %q has a newline", line)
			}
			size += len(line) + 1
			if size > 1<<20 { // A few valid bytes can hold billions of rows.
				return errOverBudget
			}
			return nil
		})
		if _, ok := errors.AsType[*Error](err); err != nil && !ok && !errors.Is(err, errOverBudget) {
			t.Errorf("%x gave %v, which would be retried", file, err)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, file := range fixtures(f) {
		f.Add(file)
	}
	f.Fuzz(checkSurvives)
}

func TestDamageWithoutChecksumsIsSurvived(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	r := rand.New(rand.NewPCG(1, 0))
	var before, after runtime.MemStats
	for _, file := range fixtures(t) {
		for i := range file {
			damaged := bytes.Clone(file)
			damaged[i] ^= 1 << r.IntN(8)
			if i%2 == 0 { // A varint of about 2^30, wherever a size or count may be.
				copy(damaged[i:], "\xfe\xff\xff\xff\x07")
			}
			runtime.ReadMemStats(&before)
			checkSurvives(t, damaged)
			runtime.ReadMemStats(&after)
			if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 40<<20 {
				t.Errorf("damage at %d of %d bytes allocated %d MiB", i, len(file), allocated>>20)
			}
		}
	}
}

// Page headers and the footer have no checksum, so the check is that damage to them is refused or changes no value.
func TestDamageWithChecksumsNeverChangesAValue(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 0))
	file, names, want := randomTable(t, r, 2, 60, "", 1<<10)
	footer := len(file) - trailerBytes - int(binary.LittleEndian.Uint32(file[len(file)-trailerBytes:]))
	refused := 0
	for i := range footer {
		damaged := bytes.Clone(file)
		damaged[i] ^= 1 << r.IntN(8)
		request := requestFor(t, damaged)
		request.Columns = names
		switch got, err := readLines(t, request); {
		case err == nil && !slices.Equal(got, want):
			t.Errorf("damage at %d changed the rows", i)
		case err != nil && !strings.Contains(err.Error(), "in row group "):
			t.Errorf("damage at %d gave %q, which names no row group", i, err)
		case err != nil:
			refused++
		}
	}
	if refused < footer*3/4 {
		t.Errorf("only %d of %d damaged bytes were noticed", refused, footer)
	}
	for size := range len(file) {
		if _, err := readLines(t, requestFor(t, file[:size])); err == nil {
			t.Errorf("the first %d bytes were read as a whole file", size)
		}
	}
}

func TestEndlessNestingInTheFooterIsRefused(t *testing.T) {
	for _, level := range []string{"\xfc", "\xf9\x1c", "\xf9\x2c\x00", "\x19"} {
		footer := append([]byte("\xf9\x1c"), strings.Repeat(level, 1<<20)...)
		if _, err := readLines(t, requestFor(t, withFooter([]byte(magic), footer))); err == nil || !strings.Contains(err.Error(), errThriftShape.Error()) {
			t.Errorf("%x gave %.200v", level, err)
		}
	}
}

func withFooter(body, footer []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(append(body, footer...), uint32(len(footer))), magic...)
}
