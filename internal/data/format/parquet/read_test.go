package parquet

import (
	"bytes"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"sluice/internal/plan"
)

func TestRowsAreTheSameUnderAnySplitsAndMemory(t *testing.T) {
	for seed := range uint64(30) {
		r := rand.New(rand.NewPCG(seed, 0))
		codec := []plan.Codec{"", plan.Gzip, plan.Zstd}[seed%3]
		file, names, want := randomTable(t, r, 1+r.IntN(8), r.IntN(1000), codec, 1<<(10+r.IntN(8)))
		// A split may end anywhere, and not only at the offsets that planning chooses.
		cuts := []int64{0, math.MaxInt64}
		offsets, err := RowGroupOffsets(requestFor(t, file).File)
		must(t, err)
		for range r.IntN(6) {
			cuts = append(cuts, r.Int64N(int64(len(file))))
			if len(offsets) > 0 {
				cuts = append(cuts, offsets[r.IntN(len(offsets))])
			}
		}
		slices.Sort(cuts)
		var got []string
		for i := 1; i < len(cuts); i++ {
			request := requestFor(t, file)
			request.Start, request.End, request.Columns, request.Memory = cuts[i-1], cuts[i], names, 1<<r.IntN(20)
			lines, err := readLines(t, request)
			must(t, err)
			got = append(got, lines...)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("seed %d: cuts %v gave %d rows that differ from the %d written", seed, cuts, len(got), len(want))
		}
	}
}

func TestAWideTableIsReadWithinItsMemory(t *testing.T) {
	file, _, _ := randomTable(t, rand.New(rand.NewPCG(1, 0)), 100, 2000, "", 1<<30)
	want, err := readLines(t, requestFor(t, file))
	must(t, err)
	request, spools := requestFor(t, file), 0
	request.Memory, request.Reserve = 400<<10, func(int64) error { return errOverBudget }
	request.Scratch = func() (*os.File, error) {
		spools++
		return os.CreateTemp(t.TempDir(), "")
	}
	if got, err := readLines(t, request); err != nil || spools != 1 || !slices.Equal(got, want) {
		t.Errorf("got %d rows of %d, with %d scratch files: %v", len(got), len(want), spools, err)
	}
}

// A server counts the requests for a file, and the bytes that they return.
type server struct {
	file            []byte
	requests, bytes int64
	// failure, if set, breaks each range in the middle.
	failure error
}

func (s *server) ReadAt(p []byte, offset int64) (int, error) {
	s.requests, s.bytes = s.requests+1, s.bytes+int64(len(p))
	return copy(p, s.file[offset:]), nil
}

func (s *server) request(t *testing.T) Request {
	request := requestFor(t, s.file)
	request.File = io.NewSectionReader(s, 0, int64(len(s.file)))
	request.OpenRange = func(start, end int64) (io.ReadCloser, error) {
		s.requests, s.bytes = s.requests+1, s.bytes+end-start
		if s.failure != nil {
			r, w := io.Pipe()
			return r, w.CloseWithError(s.failure)
		}
		return io.NopCloser(bytes.NewReader(s.file[start:end])), nil
	}
	return request
}

func TestARemoteFileTakesFewRequests(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	r := rand.New(rand.NewPCG(5, 0))
	large, names, lines := randomTable(t, r, 12, 150_000, "", 4<<20)
	small, _, _ := randomTable(t, r, 3, 1000, "", 1<<12)
	groups, err := RowGroupOffsets(requestFor(t, large).File)
	must(t, err)
	if len(groups) < 2 {
		t.Fatalf("the file of %d bytes has too few row groups", len(large))
	}
	for name, c := range map[string]struct {
		file               []byte
		columns            []string
		requests, maxBytes int
	}{
		"every column": {large, names, 2, len(large) + tailBytes},
		"one column":   {large, names[:1], len(groups) + 2, len(large) / 8},
		"a small file": {small, nil, 1, len(small)},
	} {
		s := &server{file: c.file}
		request := s.request(t)
		request.Columns = c.columns
		got, err := readLines(t, request)
		must(t, err)
		if s.requests > int64(c.requests) || s.bytes > int64(c.maxBytes) {
			t.Errorf("%s: %d requests for %d bytes of %d", name, s.requests, s.bytes, len(c.file))
		}
		if c.columns != nil && !slices.EqualFunc(got, lines, func(got, row string) bool { return strings.HasPrefix(row+"\t", got+"\t") }) {
			t.Errorf("%s: the rows differ", name)
		}
	}
	s := &server{file: large, failure: errors.New("connection reset")}
	if _, err := readLines(t, s.request(t)); !errors.Is(err, s.failure) {
		t.Errorf("a lost connection, which a retry may mend, gave %v", err)
	}
}

func TestReadingAllocatesNothingForEachRow(t *testing.T) {
	const rows = 50_000
	file, names, _ := randomTable(t, rand.New(rand.NewPCG(2, 0)), 4, rows, "", 32<<20)
	for _, columns := range [][]string{nil, names} {
		request := requestFor(t, file)
		request.Columns = columns
		allocations := testing.AllocsPerRun(1, func() { must(t, Read(t.Context(), request, func([]byte) error { return nil })) })
		if allocations > rows/50 {
			t.Errorf("columns %v: %v allocations for %d rows", columns, allocations, rows)
		}
	}
}

func TestTheCallersErrorsAreReturnedUnchanged(t *testing.T) {
	file, _, _ := randomTable(t, rand.New(rand.NewPCG(3, 0)), 2, 10, "", 1<<20)
	request := requestFor(t, file)
	if err := Read(t.Context(), request, func([]byte) error { return io.ErrClosedPipe }); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("emit failed, and Read returned %v", err)
	}
	request.Memory, request.Reserve = 0, func(int64) error { return errOverBudget }
	if _, err := readLines(t, request); !errors.Is(err, errOverBudget) {
		t.Errorf("Reserve failed, and Read returned %v", err)
	}
}

func BenchmarkRead(b *testing.B) {
	const rows = 500_000
	file, names, _ := randomTable(b, rand.New(rand.NewPCG(5, 0)), 4, rows, "", 32<<20)
	for name, columns := range map[string][]string{"two-columns": names[:2], "json": nil} {
		b.Run(name, func(b *testing.B) {
			request := requestFor(b, file)
			request.Columns = columns
			b.ReportAllocs()
			for b.Loop() {
				must(b, Read(b.Context(), request, func([]byte) error { return nil }))
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/rows, "ns/row")
		})
	}
}
