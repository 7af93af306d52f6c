package record

import (
	"bytes"
	"math/rand/v2"
	"slices"

	"sluice/internal/plan"
	"sluice/spill"
)

// A Sampler keeps a bounded sample of the keys in a mapper's output, for Bounds. A record's chance
// is its size over a threshold, which doubles whenever the sample is full, and a kept key weighs at
// least the threshold. So any range of keys is expected to weigh what its records do.
type Sampler struct {
	shuffle *Shuffle
	random  *rand.Rand
	// The sample has from size to twice size keys once it has been full, each of at most keyBytes.
	size, keyBytes int
	threshold      float64
	keys           []weighted
}

// NewSampler samples for a stage with a total order. The same seed gives the same sample.
func NewSampler(stage *plan.Stage, size, keyBytes int, seed uint64) (*Sampler, error) {
	shuffle, err := NewShuffle(stage, 1)
	if err != nil {
		return nil, err
	}
	shuffle.order.keys = shuffle.order.keys[:stage.Shuffle.Total.Keys]
	return &Sampler{shuffle: shuffle, random: rand.New(rand.NewPCG(seed, 0)), size: size, keyBytes: keyBytes, threshold: 1}, nil
}

// Writer takes a mapper's output.
func (s *Sampler) Writer(from plan.Framing) Writer { return s.shuffle.Batcher(from, s.add) }

func (s *Sampler) add(batch spill.Batch) error {
	hidden := s.shuffle.HidesKeys()
	for _, r := range batch.Records {
		weight := float64(r.End - r.Key)
		if hidden {
			weight = float64(r.End - r.Value)
		}
		if !s.keeps(weight) {
			continue
		}
		key := batch.Data[r.Key:r.Value]
		s.keys = append(s.keys, weighted{bytes.Clone(key[:min(len(key), s.keyBytes)]), max(weight, s.threshold)})
		for len(s.keys) >= 2*s.size {
			s.thin()
		}
	}
	return nil
}

func (s *Sampler) keeps(weight float64) bool { return weight >= s.threshold*s.random.Float64() }

func (s *Sampler) thin() {
	s.threshold *= 2
	s.keys = slices.DeleteFunc(s.keys, func(k weighted) bool { return !s.keeps(k.weight) })
	for i := range s.keys {
		s.keys[i].weight = max(s.keys[i].weight, s.threshold)
	}
}

// Sample encodes the keys, given that the mapper read one part in scale of its input.
func (s *Sampler) Sample(scale float64) (sample []byte) {
	for _, k := range s.keys {
		k.weight *= scale
		sample = appendSample(sample, k)
	}
	return sample
}
