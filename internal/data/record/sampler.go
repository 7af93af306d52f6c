package record

import (
	"bytes"
	"math/rand/v2"
	"slices"

	"github.com/zeebo/xxh3"

	"sluice/internal/plan"
	"sluice/spill"
)

// A Sampler keeps a bounded, size-weighted sample of the keys in a mapper's output, for Bounds.
//
// It uses threshold sampling. Each record draws a random number u in [0, 1), and is kept while its size exceeds
// u×threshold. The threshold doubles whenever the sample is full. A kept record counts as max(size, threshold) bytes,
// which makes the estimate for any key range unbiased: at a threshold of 1,000, one 10-byte record in 100 is kept, and
// it counts as 1,000 bytes.
type Sampler struct {
	shuffle *Shuffle
	seed    uint64
	random  *rand.Rand
	// size is the wanted number of keys; the sample is thinned when it has twice as many. Keys are truncated to
	// keyBytes.
	size, keyBytes int
	threshold      float64
	keys           []sampledKey
	// kept is used only if maps run a combiner, which leaves one record of each key. The random number u is then the
	// key's hash, and kept is the set of those numbers in the sample, so that each key counts once.
	kept map[float64]bool
}

type sampledKey struct {
	weightedKey
	draw float64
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

// Writer returns a Writer that samples a mapper's output.
func (s *Sampler) Writer(from plan.Framing) Writer { return s.shuffle.Batcher(from, s.add) }

func (s *Sampler) add(batch spill.Batch) error {
	encoded := s.shuffle.EncodesKeys()
	for _, r := range batch.Records {
		d := sampledKey{weightedKey{batch.Data[r.Key:r.Value], float64(r.End - r.Key)}, s.random.Float64()}
		if encoded {
			d.weight = float64(r.End - r.Value)
		}
		if s.kept != nil {
			d.draw = float64(xxh3.HashSeed(d.key, s.seed)) / (1 << 64)
		}
		if s.isDropped(d) || s.kept[d.draw] {
			continue
		}
		if s.kept != nil {
			s.kept[d.draw] = true
		}
		d.key = bytes.Clone(d.key[:min(len(d.key), s.keyBytes)])
		for s.keys = append(s.keys, d); len(s.keys) >= 2*s.size; {
			s.thin()
		}
	}
	return nil
}

func (s *Sampler) isDropped(d sampledKey) bool { return d.weight <= d.draw*s.threshold }

func (s *Sampler) thin() {
	s.threshold *= 2
	for _, d := range s.keys {
		if s.isDropped(d) {
			delete(s.kept, d.draw)
		}
	}
	s.keys = slices.DeleteFunc(s.keys, s.isDropped)
}

// Sample encodes the sampled keys, with their weights multiplied by scale: 10 if the mapper read a tenth of its input.
func (s *Sampler) Sample(scale float64) (sample []byte) {
	for _, d := range s.keys {
		sample = appendSample(sample, weightedKey{d.key, scale * max(d.weight, s.threshold)})
	}
	return sample
}
