package spill

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

var firstSeed = flag.Int64("seed", 1, "the first seed of the property tests")

type pair struct{ key, value string }

func partitioner(partitions int) func(key, value []byte) int {
	return func(key, _ []byte) int { return int(crc32.ChecksumIEEE(key) % uint32(partitions)) }
}

func batchOf(pairs []pair) Batch {
	var b Batch
	for _, p := range pairs {
		key := uint32(len(b.Data))
		b.Data = append(append(b.Data, p.key...), p.value...)
		b.Records = append(b.Records, Record{key, key + uint32(len(p.key)), uint32(len(b.Data))})
	}
	b.Data = slices.Clip(b.Data)
	return b
}

func newBuffer(t testing.TB, size int64) *Buffer {
	t.Helper()
	buffer, err := NewBuffer(size)
	must(t, err)
	t.Cleanup(func() { must(t, buffer.Close()) })
	return buffer
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// sortMap runs one map's pairs through a Sorter, and checks that it leaves only its output.
func sortMap(t testing.TB, r *rand.Rand, buffer *Buffer, config Config, pairs []pair) (path string, spills int) {
	t.Helper()
	dir := t.TempDir()
	path = filepath.Join(dir, "output")
	sorter := NewSorter(t.Context(), dir, buffer, config)
	for len(pairs) > 0 {
		n := min(1+r.Intn(700), len(pairs))
		must(t, sorter.Add(batchOf(pairs[:n])))
		pairs = pairs[n:]
	}
	spills, err := sorter.Finish(path)
	must(t, errors.Join(err, sorter.Close()))
	if left, _ := os.ReadDir(dir); len(left) != 2 {
		t.Fatalf("left %v, want a data file and an index", left)
	}
	return path, spills
}

// reduce collects a partition in a random order, copying some segments and referring to others.
func reduce(t testing.TB, r *rand.Rand, buffer *Buffer, config Config, paths []string, partition int) (out string, records, keys int64) {
	t.Helper()
	inbox := NewInbox(t.Context(), t.TempDir(), int64(r.Intn(1<<r.Intn(22))))
	var copies sync.WaitGroup
	for _, origin := range r.Perm(len(paths)) {
		segment, err := Locate(paths[origin], partition)
		must(t, err)
		segment.Origin = origin
		if r.Intn(3) == 0 {
			inbox.Refer(segment)
			continue
		}
		data, err := os.ReadFile(segment.Path)
		must(t, err)
		data = data[segment.Offset:][:segment.Size]
		if crc32.Checksum(data, castagnoli) != segment.Checksum {
			t.Fatal("the index has the wrong checksum")
		}
		copies.Go(func() {
			if err := inbox.Receive(segment, func(w io.Writer) error { _, err := w.Write(data); return err }); err != nil {
				t.Error(err)
			}
		})
	}
	copies.Wait()
	var merged strings.Builder
	records, keys, err := inbox.Merge(&merged, buffer, config)
	must(t, err)
	return merged.String(), records, keys
}

func randomPairs(r *rand.Rand, count int) []pair {
	alphabet := []string{"ab", "\x00\x01\xff", "\x00", "\xff", "0123456789", "abcdefghijklmnopqrstuvwxyz\t"}[r.Intn(6)]
	prefix := strings.Repeat("https://", []int{0, 0, 1, 2, 9}[r.Intn(5)])
	longest, values, giants := 1+r.Intn(24), 1<<r.Intn(16), r.Intn(3)
	vocabulary := make([]string, 1+r.Intn(1<<r.Intn(17)))
	pairs := make([]pair, count)
	for i := range pairs {
		key := &vocabulary[r.Intn(len(vocabulary))]
		if *key == "" && r.Intn(50) > 0 {
			*key = prefix
			for range r.Intn(longest) {
				*key += string([]byte{alphabet[r.Intn(len(alphabet))]})
			}
		}
		pairs[i] = pair{*key, fmt.Sprintf("=%d\n", r.Intn(values))}
		if r.Intn(count) < giants {
			giant := strings.Repeat("x", r.Intn(400_000))
			pairs[i] = []pair{{*key + giant, "\n"}, {*key, giant}, {*key, ""}}[r.Intn(3)]
		}
	}
	return pairs
}

func sortInMemory(config Config, pairs []pair, partition int) (out string, records, keys int64) {
	pairs = slices.DeleteFunc(slices.Clone(pairs), func(p pair) bool { return config.Partition([]byte(p.key), nil) != partition })
	slices.SortStableFunc(pairs, func(a, b pair) int { return strings.Compare(a.key, b.key) })
	var text strings.Builder
	for i, p := range pairs {
		if i == 0 || p.key != pairs[i-1].key {
			keys++
		}
		if !config.HideKeys {
			text.WriteString(p.key)
		}
		text.WriteString(p.value)
	}
	return text.String(), int64(len(pairs)), keys
}

func checkShuffle(t *testing.T, r *rand.Rand, buffer *Buffer, config Config, maps [][]pair) {
	t.Helper()
	var paths []string
	for _, pairs := range maps {
		path, _ := sortMap(t, r, buffer, config, pairs)
		paths = append(paths, path)
	}
	for partition := range config.Partitions {
		got, records, keys := reduce(t, r, buffer, config, paths, partition)
		want, wantRecords, wantKeys := sortInMemory(config, slices.Concat(maps...), partition)
		if got != want {
			at := commonPrefix([]byte(got), []byte(want))
			t.Fatalf("partition %d differs at byte %d:\n got %.60q\nwant %.60q", partition, at, got[at:], want[at:])
		}
		if records != wantRecords || keys != wantKeys {
			t.Fatalf("counted %d records and %d keys, want %d and %d", records, keys, wantRecords, wantKeys)
		}
	}
}

func TestShuffleEqualsStableSort(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	for seed := *firstSeed; seed < *firstSeed+120; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			r := rand.New(rand.NewSource(seed))
			size := minBuffer << r.Intn(11)
			partitions := 1 + r.Intn(4)
			config := Config{
				Partitions: partitions, Partition: partitioner(partitions),
				HideKeys: r.Intn(3) == 0, SpillAt: 0.1 + 0.9*r.Float64(), FanIn: 2 + r.Intn(8),
			}
			pairs := randomPairs(r, r.Intn(min(size/2, 40_000)))
			var maps [][]pair
			for len(pairs) > 0 {
				n := min(r.Intn(2+len(pairs)/(1+r.Intn(4))), len(pairs))
				maps, pairs = append(maps, pairs[:n]), pairs[n:]
			}
			checkShuffle(t, r, newBuffer(t, int64(size+r.Intn(size))), config, maps)
		})
	}
}

func TestKeysThatDifferOnlyAroundTheLastColumn(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	r := rand.New(rand.NewSource(1))
	maps := make([][]pair, 5)
	for i := range 600 {
		key := strings.Repeat("a", (lastColumn-2)*columnBytes+r.Intn(5*columnBytes)) + []string{"", "\x00", "b", "ab"}[r.Intn(4)]
		maps[i%len(maps)] = append(maps[i%len(maps)], pair{key, fmt.Sprintln("", i)})
	}
	checkShuffle(t, r, newBuffer(t, 4<<20), Config{Partitions: 1, Partition: partitioner(1), FanIn: 3}, maps)
}

// One key's values keep their order while the keys around it turn grouping off and on again.
func TestOrderSurvivesChangesOfMode(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	pairs := make([]pair, ungroupedRecords+4*sampleRecords)
	for i := range pairs {
		pairs[i] = pair{fmt.Sprint(i * 7919 % len(pairs)), "\n"}
		if i%1000 == 0 || i > ungroupedRecords && i%3 == 0 {
			pairs[i] = pair{"same", fmt.Sprintln("", i)}
		}
	}
	config := Config{Partitions: 1, Partition: partitioner(1)}
	checkShuffle(t, rand.New(rand.NewSource(1)), newBuffer(t, 256<<20), config, [][]pair{pairs})
}

func TestRepeatedRecordsAreStoredAsACount(t *testing.T) {
	r, buffer := rand.New(rand.NewSource(1)), newBuffer(t, 1<<20)
	config := Config{Partitions: 1, Partition: partitioner(1)}
	path, spills := sortMap(t, r, buffer, config, slices.Repeat([]pair{{"the", "\t1\n"}, {"of", "\t1\n"}}, 200_000))
	if segment, _ := Locate(path, 0); spills != 1 || segment.Size > 64 {
		t.Errorf("%d spills of %d bytes in all", spills, segment.Size)
	}
	if got, _, _ := reduce(t, r, buffer, config, []string{path}, 0); got != strings.Repeat("of\t1\n", 200_000)+strings.Repeat("the\t1\n", 200_000) {
		t.Error("the records came back changed")
	}
}

// Enough keys to be densified, from alphabets that differ by position, with and without a long shared start.
func TestManyKeysOfUnevenAlphabets(t *testing.T) {
	r := rand.New(rand.NewSource(*firstSeed))
	for range 8 {
		sizes := make([]int, 1+r.Intn(12))
		for i := range sizes {
			sizes[i] = 1 << r.Intn(9)
		}
		pairs := make([]pair, 5*minDensified)
		for i := range pairs {
			key := []byte([]string{"", "a shared start"}[r.Intn(2)])
			for _, size := range sizes[r.Intn(2):] {
				key = append(key, byte(255-37*r.Intn(size)))
			}
			pairs[i] = pair{string(key), fmt.Sprintln("", i)}
		}
		checkShuffle(t, r, newBuffer(t, 1<<20), Config{Partitions: 1, Partition: partitioner(1)}, [][]pair{pairs})
	}
}

func TestShortAndLongRecordsBothFillTheBuffer(t *testing.T) {
	const size = 1 << 20
	for _, valueBytes := range []int{1, 1000} {
		pairs := make([]pair, size*3/4/(entryHeaderBytes+2*pointerBytes+6+valueBytes))
		for i := range pairs {
			pairs[i] = pair{fmt.Sprintf("%06d", i), strings.Repeat("\n", valueBytes)}
		}
		if _, spills := sortMap(t, rand.New(rand.NewSource(1)), newBuffer(t, size), Config{Partitions: 1}, pairs); spills != 1 {
			t.Errorf("values of %d bytes spilled %d times", valueBytes, spills)
		}
	}
}

// sumByUpperKey is a combiner that changes keys, and so their partitions.
func sumByUpperKey(stream func(io.Writer) (int64, error), add func(Batch) error) error {
	var in strings.Builder
	if _, err := stream(&in); err != nil {
		return err
	}
	var out []pair
	for key, sum := range sums(in.String()) {
		out = append(out, pair{strings.ToUpper(key), fmt.Sprintf(" %d\n", sum)})
	}
	return add(batchOf(out))
}

func sums(text string) map[string]int {
	totals := map[string]int{}
	for line := range strings.Lines(text) {
		var key string
		var n int
		_, _ = fmt.Sscan(line, &key, &n)
		totals[key] += n
	}
	return totals
}

func TestCombinerOutputIsPartitionedSortedAndCombinedAgain(t *testing.T) {
	for _, size := range []int64{16 << 10, 16 << 20} {
		r, buffer := rand.New(rand.NewSource(size)), newBuffer(t, size)
		config := Config{Partitions: 3, Partition: partitioner(3), FanIn: 3, Combine: sumByUpperKey}
		totals := map[string]int{}
		var pairs, want []pair
		for range 10_000 {
			key, n := fmt.Sprint("key", r.Intn(500)), r.Intn(9)
			pairs = append(pairs, pair{key, fmt.Sprintf(" %d\n", n)})
			totals[strings.ToUpper(key)] += n
		}
		for key, sum := range totals {
			want = append(want, pair{key, fmt.Sprintf(" %d\n", sum)})
		}
		path, spills := sortMap(t, r, buffer, config, pairs)
		if (spills > 1) != (size < 1<<20) {
			t.Errorf("a buffer of %d bytes spilled %d times", size, spills)
		}
		for partition := range 3 {
			got, _, _ := reduce(t, r, buffer, config, []string{path}, partition)
			if sorted, _, _ := sortInMemory(config, want, partition); got != sorted {
				t.Errorf("buffer %d, partition %d:\n got %.80q\nwant %.80q", size, partition, got, sorted)
			}
		}
	}
}

func TestFailedSpillSurfaces(t *testing.T) {
	failure := errors.New("combiner failed")
	cancelled, cancel := context.WithCancelCause(t.Context())
	cancel(failure)
	failing := func(func(io.Writer) (int64, error), func(Batch) error) error { return failure }
	for name, c := range map[string]struct {
		ctx    context.Context
		config Config
	}{
		"combiner":  {t.Context(), Config{Partitions: 1, Combine: failing}},
		"cancelled": {cancelled, Config{Partitions: 1}},
	} {
		dir := t.TempDir()
		sorter := NewSorter(c.ctx, dir, newBuffer(t, minBuffer), c.config)
		var pairs []pair
		for i := range 40 {
			pairs = append(pairs, pair{fmt.Sprint(i), "\n"})
		}
		err := sorter.Add(batchOf(pairs))
		if err == nil {
			_, err = sorter.Finish(filepath.Join(dir, "output"))
		}
		must(t, sorter.Close())
		if left, _ := os.ReadDir(dir); !errors.Is(err, failure) || len(left) > 0 {
			t.Errorf("%s: got %v, and left %v", name, err, left)
		}
	}
}

func TestEveryDamagedByteIsNoticed(t *testing.T) {
	r, buffer := rand.New(rand.NewSource(1)), newBuffer(t, 1<<20)
	config := Config{Partitions: 1, Partition: partitioner(1)}
	path, _ := sortMap(t, r, buffer, config, []pair{{"a", "1\n"}, {"a", "1\n"}, {"b", "2\n"}})
	read := func() error {
		segment, err := Locate(path, 0)
		if err != nil {
			return err
		}
		segment.Origin = 7
		inbox := NewInbox(t.Context(), t.TempDir(), 0)
		inbox.Refer(segment)
		_, _, err = inbox.Merge(io.Discard, buffer, config)
		if segmentErr, ok := errors.AsType[*SegmentError](err); err != nil && (!ok || segmentErr.Origin != 7) {
			t.Errorf("%v does not blame the map", err)
		}
		return err
	}
	for _, file := range []string{path, path + indexSuffix} {
		whole, err := os.ReadFile(file)
		must(t, err)
		for i := range whole {
			flipped := bytes.Clone(whole)
			flipped[i] ^= 1 << (i % 8)
			for _, damaged := range [][]byte{flipped, whole[:i], make([]byte, len(whole))} {
				must(t, os.WriteFile(file, damaged, 0o600))
				if err := read(); !errors.Is(err, errCorrupt) {
					t.Fatalf("%s as %x: got %v", file, damaged, err)
				}
			}
		}
		must(t, os.WriteFile(file, whole, 0o600))
	}
	must(t, read())
	must(t, os.Remove(path))
	if err := read(); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
}

func TestRecordsKeepTheirOrderWhileTheDuplicateCacheGrows(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	r := rand.New(rand.NewSource(1))
	keys, pairs := rand.NewZipf(r, 1.1, 2, 1_000_000), make([]pair, (trialsToGrow+3)*trialRecords)
	for i := range pairs {
		pairs[i] = pair{fmt.Sprintf("%x", keys.Uint64()), []string{"", "a", "a value that is too long to cache"}[r.Intn(41)/39*(1+r.Intn(2))]}
	}
	buffer := newBuffer(t, 64<<20)
	checkShuffle(t, r, buffer, Config{Partitions: 1, Partition: partitioner(1)}, [][]pair{pairs})

	sorter, batch := NewSorter(t.Context(), t.TempDir(), buffer, Config{Partitions: 1}), batchOf(pairs)
	for records := range slices.Chunk(batch.Records, 4096) {
		must(t, sorter.Add(Batch{batch.Data, records}))
	}
	if len(sorter.cache.slots) <= firstCachedRecords {
		t.Error("the cache did not grow")
	}
	must(t, sorter.Close())
}
