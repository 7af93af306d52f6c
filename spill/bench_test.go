package spill

import (
	"fmt"
	"io"
	"math/rand"
	"path/filepath"
	"slices"
	"testing"
)

const benchRecords = 1 << 19

type shape struct {
	name string
	next func() pair
}

func shapes() []shape {
	r := rand.New(rand.NewSource(1))
	zipf := rand.NewZipf(r, 1.1, 2, 1_000_000)
	filler := fmt.Sprintf("\t%088d\n", 0)
	return []shape{
		{"unique", func() pair { return pair{fmt.Sprintf("%010x", r.Int63n(1<<40)), filler} }},
		{"words", func() pair { return pair{fmt.Sprintf("%x", zipf.Uint64()*2654435761), "\n"} }},
		{"urls", func() pair {
			page := zipf.Uint64()
			return pair{fmt.Sprintf("https://shop.example.com/section-%d/item-%d", page%40, page), fmt.Sprintf("\t%d\n", r.Intn(50_000))}
		}},
	}
}

func (s shape) batch(records int) Batch {
	pairs := make([]pair, records)
	for i := range pairs {
		pairs[i] = s.next()
	}
	return batchOf(pairs)
}

func sortBatch(b *testing.B, buffer *Buffer, batch Batch, path string) {
	sorter := NewSorter(b.Context(), filepath.Dir(path), buffer, Config{Partitions: 1})
	for records := range slices.Chunk(batch.Records, 4096) {
		must(b, sorter.Add(Batch{batch.Data, records}))
	}
	_, err := sorter.Finish(path)
	must(b, err)
	must(b, sorter.Close())
}

func reportPerRecord(b *testing.B) {
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/benchRecords, "ns/record")
}

// BenchmarkSort groups, sorts and writes. Its few allocations are for each map, none for a record.
func BenchmarkSort(b *testing.B) {
	for _, s := range shapes() {
		b.Run(s.name, func(b *testing.B) {
			buffer, batch, path := newBuffer(b, 192<<20), s.batch(benchRecords), filepath.Join(b.TempDir(), "output")
			b.ReportAllocs()
			for b.Loop() {
				sortBatch(b, buffer, batch, path)
				must(b, Remove(path))
			}
			reportPerRecord(b)
		})
	}
}

func BenchmarkMerge(b *testing.B) {
	const maps = 16
	for _, s := range shapes() {
		b.Run(s.name, func(b *testing.B) {
			buffer, dir := newBuffer(b, 64<<20), b.TempDir()
			var segments []Segment
			for origin := range maps {
				path := filepath.Join(dir, fmt.Sprint(origin))
				sortBatch(b, buffer, s.batch(benchRecords/maps), path)
				segment, err := Locate(path, 0)
				must(b, err)
				segment.Origin = origin
				segments = append(segments, segment)
			}
			b.ReportAllocs()
			for b.Loop() {
				inbox := NewInbox(b.Context(), dir, 0)
				for _, segment := range segments {
					inbox.Refer(segment)
				}
				_, _, err := inbox.Merge(io.Discard, buffer, Config{})
				must(b, err)
			}
			reportPerRecord(b)
		})
	}
}
