package record

import (
	"bytes"
	"math/rand/v2"
	"slices"

	"github.com/zeebo/xxh3"

	"sluice/internal/plan"
	"sluice/spill"
)

// A Sampler keeps a bounded sample of the keys in a mapper's output, for Bounds. Each record draws
// a lot below 1, and stays while its size is above that share of a threshold, which doubles whenever
// the sample is full. Since it then weighs at least the threshold, any range of keys is expected to
// weigh what its records do.
type Sampler struct {
	shuffle *Shuffle
	seed    uint64
	random  *rand.Rand
	// The sample has from size to twice size keys once it has been full, each of at most keyBytes.
	size, keyBytes int
	threshold      float64
	keys           []drawn
	// kept, where maps combine, holds the sample's lots. A key then counts once: its lot is its hash.
	kept map[float64]bool
}

type drawn struct {
	weighted
	lot float64
}

// NewSampler samples for a stage with a total order. The same seed gives the same sample.
func NewSampler(stage *plan.Stage, size, keyBytes int, seed uint64) (*Sampler, error) {
	shuffle, err := NewShuffle(stage, 1)
	if err != nil {
		return nil, err
	}
	shuffle.order.Keys = shuffle.order.Keys[:stage.Shuffle.Total.Keys]
	s := &Sampler{shuffle: shuffle, seed: seed, random: rand.New(rand.NewPCG(seed, 0)), size: size, keyBytes: keyBytes, threshold: 1}
	if combinesKeys(stage.Shuffle) {
		s.kept = map[float64]bool{}
	}
	return s, nil
}

// combinesKeys reports whether a map is likely to leave one record of each key.
func combinesKeys(shuffle *plan.Shuffle) bool {
	if shuffle.Combiner != nil {
		return shuffle.Combiner.Builtin != plan.Distinct
	}
	return shuffle.Reducer != nil && shuffle.Reducer.Builtin != "" && shuffle.Reducer.Builtin != plan.Distinct
}

// Writer takes a mapper's output.
func (s *Sampler) Writer(from plan.Framing) Writer { return s.shuffle.Batcher(from, s.add) }

func (s *Sampler) add(batch spill.Batch) error {
	hidden := s.shuffle.EncodesKeys()
	for _, r := range batch.Records {
		d := drawn{weighted{batch.Data[r.Key:r.Value], float64(r.End - r.Key)}, s.random.Float64()}
		if hidden {
			d.weight = float64(r.End - r.Value)
		}
		if s.kept != nil {
			d.lot = float64(xxh3.HashSeed(d.key, s.seed)) / (1 << 64)
		}
		if s.loses(d) || s.kept[d.lot] {
			continue
		}
		if s.kept != nil {
			s.kept[d.lot] = true
		}
		d.key = bytes.Clone(d.key[:min(len(d.key), s.keyBytes)])
		for s.keys = append(s.keys, d); len(s.keys) >= 2*s.size; {
			s.thin()
		}
	}
	return nil
}

func (s *Sampler) loses(d drawn) bool { return d.weight <= d.lot*s.threshold }

func (s *Sampler) thin() {
	s.threshold *= 2
	for _, d := range s.keys {
		if s.loses(d) {
			delete(s.kept, d.lot)
		}
	}
	s.keys = slices.DeleteFunc(s.keys, s.loses)
}

// Sample encodes the keys, given that the mapper read one part in scale of its input.
func (s *Sampler) Sample(scale float64) (sample []byte) {
	for _, d := range s.keys {
		sample = appendSample(sample, weighted{d.key, scale * max(d.weight, s.threshold)})
	}
	return sample
}
