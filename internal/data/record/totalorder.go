package record

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"sluice/internal/plan"
)

// A total order, as with Hadoop's TotalOrderPartitioner, gives each reducer a range of encoded keys. A bound between
// two ranges holds only the leading sort fields, those that decide the partition. Records that are equal in those
// fields fall on the same side of every bound, because no field's encoding is a prefix of another's (see package
// sortkey).

// ranges finds a key's partition by binary search in ascending bounds.
type ranges struct {
	bounds [][]byte
	// heads holds each bound's first eight bytes, which decide most comparisons.
	heads []uint64
}

func headOf(key []byte) uint64 {
	if len(key) >= 8 {
		return binary.BigEndian.Uint64(key)
	}
	var padded [8]byte
	copy(padded[:], key)
	return binary.BigEndian.Uint64(padded[:])
}

func (r *ranges) of(key []byte) int {
	head, low, high := headOf(key), 0, len(r.heads)
	for low < high {
		middle := int(uint(low+high) >> 1)
		if bound := r.heads[middle]; bound < head || bound == head && bytes.Compare(r.bounds[middle], key) <= 0 {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}

// SetBounds sets the partition bounds that split planning chose. It does nothing unless the order is total.
func (s *Shuffle) SetBounds(layout *plan.Layout) {
	if s.ranges == nil {
		return
	}
	s.ranges.bounds = layout.Bounds
	for _, bound := range layout.Bounds {
		s.ranges.heads = append(s.ranges.heads, headOf(bound))
	}
}

// A weightedKey is a sampled key, and the number of bytes of map output that it represents.
type weightedKey struct {
	key    []byte
	weight float64
}

// Bounds chooses the keys that divide concatenated samples into parts of equal weight. It returns fewer than parts-1
// bounds if there are too few distinct keys.
func Bounds(samples []byte, parts int) ([][]byte, error) {
	keys, err := parseSamples(samples)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(keys, func(a, b weightedKey) int { return bytes.Compare(a.key, b.key) })
	var left, filled float64
	for _, k := range keys {
		left += k.weight
	}
	var bounds [][]byte
	for len(keys) > 0 && len(bounds) < parts-1 {
		key, weight := keys[0].key, 0.0
		for ; len(keys) > 0 && bytes.Equal(keys[0].key, key); keys = keys[1:] {
			weight += keys[0].weight
		}
		// Each part aims at an equal share of the remaining weight, so the parts after a hot key are even again.
		if share := left / float64(parts-len(bounds)); filled > 0 && filled+weight/2 >= share {
			bounds, left, filled = append(bounds, bytes.Clone(key)), left-filled, 0
		}
		filled += weight
	}
	return bounds, nil
}

// A sample is a series of keys, each a uvarint weight, a uvarint length and that many bytes.

func appendSample(dst []byte, k weightedKey) []byte {
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(k.weight)), uint64(len(k.key)))
	return append(dst, k.key...)
}

func parseSamples(data []byte) (keys []weightedKey, err error) {
	for len(data) > 0 {
		weight, n := binary.Uvarint(data)
		length, m := binary.Uvarint(data[max(n, 0):])
		if n <= 0 || m <= 0 || length > uint64(len(data)-n-m) {
			return nil, errors.New("it is damaged")
		}
		data = data[n+m:]
		keys, data = append(keys, weightedKey{data[:length], float64(weight)}), data[length:]
	}
	return keys, nil
}
