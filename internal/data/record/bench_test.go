package record

import (
	"fmt"
	"io"
	"math/rand/v2"
	"testing"

	"sluice/internal/plan"
	"sluice/spill"
)

// A workload is a hot path, and a generator of typical input lines for it.
type workload struct {
	name   string
	line   func(*rand.Rand) string
	writer func(testing.TB) Writer
}

func letters(r *rand.Rand, n int) string {
	text := make([]byte, n)
	for i := range text {
		text[i] = byte('a' + r.IntN(26))
	}
	return string(text)
}

func wordLine(r *rand.Rand) string  { return letters(r, 1+r.IntN(5)+r.IntN(5)) }
func countLine(r *rand.Rand) string { return wordLine(r) + "\t1" }
func longLine(r *rand.Rand) string  { return letters(r, 10) + "\t" + letters(r, 88) }
func urlLine(r *rand.Rand) string   { return "/" + letters(r, 10+r.IntN(40)) + "\t1" }
func floatLine(r *rand.Rand) string { return fmt.Sprintf("%g\tx", r.NormFloat64()/1e6) }
func visitLine(r *rand.Rand) string {
	return fmt.Sprintf("user-%07d\t%d\t/%s", r.IntN(1e6), 1790000000+r.IntN(1e6), letters(r, 10+r.IntN(20)))
}

func batcherOf(stage *plan.Stage) func(testing.TB) Writer {
	return func(t testing.TB) Writer {
		return newShuffle(t, stage, 4).Batcher(stage.Sources[0].Mapper.Stdout, func(spill.Batch) error { return nil })
	}
}

func converterOf(from, to plan.Framing) func(testing.TB) Writer {
	return func(testing.TB) Writer { return Convert(io.Discard, from, to) }
}

func workloads(t testing.TB) []workload {
	sorted := func(spec string) *plan.Stage {
		return stageOf(lines, lines, plan.Shuffle{Order: orderOf(t, spec, "\t")})
	}
	plain, paired := stageOf(lines, lines, plan.Shuffle{}), stageOf(fields, fields, plan.Shuffle{})
	twoFields := plan.Framing{Kind: plan.KeyValueLines, Separator: "\t", KeyFields: 2, CREndsLine: true}
	secondary := plan.Shuffle{
		Order:       orderOf(t, "-k1,1 -k2,2n", "\t"),
		Partitioner: plan.Partitioner{Hash: plan.RangesHash, Ranges: []plan.Range{{StartField: 1, EndField: 1}}},
	}
	secondary.Order.WithinKey = true
	return []workload{
		{"lines/words", wordLine, batcherOf(plain)},
		{"lines/counts", countLine, batcherOf(plain)},
		{"lines/urls", urlLine, batcherOf(plain)},
		{"lines/long", longLine, batcherOf(plain)},
		{"lines/two-fields", visitLine, batcherOf(stageOf(lines, lines, plan.Shuffle{Key: plan.Key{Fields: 2}}))},
		{"fields/words", wordLine, batcherOf(paired)},
		{"fields/counts", countLine, batcherOf(paired)},
		{"fields/long", longLine, batcherOf(paired)},
		{"order/visits", visitLine, batcherOf(sorted("-k1,1 -k2,2n"))},
		{"order/reversed", longLine, batcherOf(sorted("-k1,1r"))},
		{"order/general", floatLine, batcherOf(sorted("-k1,1g"))},
		{"order/within-key", visitLine, batcherOf(stageOf(twoFields, fields, secondary))},
		{"order/counted", countLine, batcherOf(stageOf(fields, prefixed, plan.Shuffle{}))},
		{"convert/lines", wordLine, converterOf(lines, lines)},
		{"convert/fields", longLine, converterOf(fields, fields)},
		{"convert/tagged", countLine, converterOf(fields, typedBytes)},
	}
}

func (w workload) input(records int) (data []byte) {
	r := rand.New(rand.NewPCG(1, 2))
	for range records {
		data = append(append(data, w.line(r)...), '\n')
	}
	return data
}

func BenchmarkWriters(b *testing.B) {
	const records = 50_000
	for _, load := range workloads(b) {
		b.Run(load.name, func(b *testing.B) {
			data, w := load.input(records), load.writer(b)
			b.SetBytes(int64(len(data)))
			b.ReportAllocs()
			for b.Loop() {
				if _, err := w.Write(data); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(w.Records()), "ns/record")
		})
	}
}

func TestHotPathsDoNotAllocate(t *testing.T) {
	for _, load := range workloads(t) {
		data, w := load.input(5000), load.writer(t)
		allocations := testing.AllocsPerRun(5, func() {
			if _, err := w.Write(data); err != nil {
				t.Fatal(err)
			}
		})
		if allocations > 0 {
			t.Errorf("%s: %v allocations for each block", load.name, allocations)
		}
	}
}
