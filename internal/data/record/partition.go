package record

import (
	"encoding/binary"
	"math"
	"math/bits"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/zeebo/xxh3"

	"sluice/internal/data/record/scan"
	"sluice/internal/data/record/writable"
	"sluice/internal/fault"
	"sluice/internal/plan"
)

// A partitioner hashes a key to a reducer. The result decides which part file holds the key, so it must never change
// between releases. All hashes but XXH3 reproduce one of Hadoop's partitioners.
type partitioner struct {
	hash      plan.Hash
	ranges    []plan.Range
	separator scan.Separator
	keyType   plan.DataType
	reducers  int
	// reciprocal is 2^64 over reducers, rounded down, with which to multiply instead of dividing.
	reciprocal uint64
}

func newPartitioner(p plan.Partitioner, keyType plan.DataType, reducers int) (partitioner, error) {
	switch p.Hash {
	case plan.XXH3, plan.BytesHash, plan.RangesHash, plan.UTF16Hash:
		return partitioner{p.Hash, p.Ranges, scan.NewSeparator(p.Separator), keyType, reducers, math.MaxUint64 / uint64(reducers)}, nil
	default:
		return partitioner{}, fault.New(fault.Final, "this version of Sluice has no partitioner %q", p.Hash)
	}
}

func (p *partitioner) of(key []byte) int {
	if p.hash != plan.XXH3 {
		return p.likeHadoop(key)
	}
	// This is the hash modulo reducers. The quotient is right or one too small.
	hash, reducers := xxh3.Hash(key), uint64(p.reducers)
	quotient, _ := bits.Mul64(hash, p.reciprocal)
	rest := hash - quotient*reducers
	return int(min(rest, rest-reducers))
}

func (p *partitioner) likeHadoop(key []byte) int {
	var h uint32
	switch p.hash {
	case plan.BytesHash:
		if p.keyType == plan.Long {
			h = uint32(binary.BigEndian.Uint64(key))
		} else {
			h = hashBytes(1, key)
		}
	case plan.RangesHash:
		text := p.text(key)
		for _, r := range p.ranges {
			start, end := p.separator.Range(text, r)
			h = hashBytes(h, text[start:end])
		}
	case plan.UTF16Hash:
		h = hashUTF16(p.text(key))
	}
	return int((h & math.MaxInt32) % uint32(p.reducers))
}

// text returns a key as Java's toString would, in valid UTF-8.
func (p *partitioner) text(key []byte) []byte {
	switch {
	case p.keyType != plan.Text:
		return writable.AppendString(nil, key, p.keyType)
	case utf8.Valid(key):
		return key
	default:
		return writable.AppendValidUTF8(nil, key)
	}
}

func hashBytes(h uint32, data []byte) uint32 {
	for _, b := range data {
		h = 31*h + uint32(int8(b))
	}
	return h
}

func hashUTF16(text []byte) (h uint32) {
	var units [2]uint16
	for _, r := range string(text) {
		for _, unit := range utf16.AppendRune(units[:0], r) {
			h = 31*h + uint32(unit)
		}
	}
	return h
}
