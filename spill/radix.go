package spill

import (
	"math/bits"
	"slices"

	"sluice/spill/internal/prefetch"
)

const (
	entryBytes = 16
	// prefixBytes of a key fit in a prefix. Its last byte holds how many remain, up to moreBytes.
	prefixBytes = 7
	moreBytes   = prefixBytes + 1
	// insertionLimit is the size up to which counting costs more than it saves.
	insertionLimit = 24
	// maxDigitBits keeps the counts, and the cache lines being written, in the fastest caches.
	maxDigitBits = 11
	// finishedBatch entries are handed on while the cells that their ties needed are still in the cache.
	finishedBatch = 256
)

// An entry stands for a key in the arena while sorting.
type entry struct {
	prefix      uint64
	key, keyLen uint32
}

// prefixOf packs the start of a key so that prefixes compare as keys do, and equal prefixes that
// end below moreBytes mean equal keys.
func prefixOf(key []byte) uint64 {
	return leadingWord(key)&^0xff | uint64(min(len(key), moreBytes))
}

// A radixSorter is a stable most-significant-digit sort. It deals entries into buckets by the
// highest bits in which their prefixes differ, and looks at the arena again only for entries
// whose whole prefixes tie.
type radixSorter struct {
	arena   []byte
	scratch []entry
	// pending replaces recursion, which keys such as a, aa, aaa would make very deep.
	pending []unsorted
	counts  [1 << maxDigitBits]uint32
}

// unsorted entries share their first depth bytes, and have the prefixes of what follows.
type unsorted struct {
	entries []entry
	depth   uint32
}

// sort works from the first entry to the last, and gives each stretch to finished once it is in place.
func (s *radixSorter) sort(entries []entry, depth uint32, finished func([]entry)) {
	s.take(entries, depth)
	for len(s.pending) > 0 {
		next := s.pending[len(s.pending)-1]
		s.pending = s.pending[:len(s.pending)-1]
		if before := cap(entries) - cap(next.entries); before >= finishedBatch {
			finished(entries[:before])
			entries = entries[before:]
		}
		older := len(s.pending)
		if len(next.entries) <= insertionLimit {
			s.insertionSort(next.entries, next.depth)
		} else if diff := differingBits(next.entries); diff != 0 {
			s.deal(next.entries, next.depth, diff)
		} else {
			s.breakTie(next.entries, next.depth)
		}
		slices.Reverse(s.pending[older:])
	}
	finished(entries)
}

func (s *radixSorter) take(entries []entry, depth uint32) {
	if len(entries) > 1 {
		s.pending = append(s.pending, unsorted{entries, depth})
	}
}

func differingBits(entries []entry) (diff uint64) {
	first := entries[0].prefix
	for i := range entries {
		diff |= entries[i].prefix ^ first
	}
	return diff
}

func (s *radixSorter) deal(entries []entry, depth uint32, diff uint64) {
	const digitMask = 1<<maxDigitBits - 1
	width := min(bits.Len(uint(len(entries))), maxDigitBits, bits.Len64(diff))
	shift, mask := uint(bits.Len64(diff)-width)&63, uint64(1)<<width-1
	counts := s.counts[:mask+1]
	clear(counts)
	for i := range entries {
		s.counts[entries[i].prefix>>shift&mask&digitMask]++
	}
	var start uint32
	for digit, count := range counts {
		counts[digit], start = start, start+count
	}
	scratch := s.scratch[:len(entries)]
	for _, e := range entries {
		next := &s.counts[e.prefix>>shift&mask&digitMask]
		scratch[*next] = e
		*next++
	}
	copy(entries, scratch)

	// Neighbouring small buckets are sorted in one go: each entry moves only within its own.
	var small uint32
	start = 0
	for _, end := range counts {
		if end-start > insertionLimit {
			s.insertionSort(entries[small:start], depth)
			s.take(entries[start:end], depth)
			small = end
		}
		start = end
	}
	s.insertionSort(entries[small:], depth)
}

func (s *radixSorter) insertionSort(entries []entry, depth uint32) {
	for i := 1; i < len(entries); i++ {
		e, j := entries[i], i
		for ; j > 0 && entries[j-1].prefix > e.prefix; j-- {
			entries[j] = entries[j-1]
		}
		entries[j] = e
	}
	for start, warmed := 0, 0; start < len(entries)-1; {
		end := start + 1
		for end < len(entries) && entries[end].prefix == entries[start].prefix {
			end++
		}
		if end-start > 1 {
			if start >= warmed && entries[start].prefix&0xff == moreBytes {
				warmed = start + warmKeys(s.arena, entries[start:], int(depth)+prefixBytes, int(depth)+prefixBytes+8)
			}
			s.breakTie(entries[start:end], depth)
		}
		start = end
	}
}

// warmKeys asks for the same span of each of the first entries' keys, and returns their number.
func warmKeys(arena []byte, entries []entry, from, to int) int {
	var room [gatherBatch]uint32
	keys := room[:min(len(entries), gatherBatch)]
	for i := range keys {
		keys[i] = entries[i].key
	}
	prefetch.Spans(arena, keys, from, to)
	return len(keys)
}

// breakTie gives entries with equal prefixes the next prefixes that differ, if there are any.
func (s *radixSorter) breakTie(entries []entry, depth uint32) {
	if entries[0].prefix&0xff < moreBytes {
		return
	}
	depth += prefixBytes
	s.loadPrefixes(entries, depth)
	if entries[0].prefix&0xff == moreBytes && differingBits(entries) == 0 {
		shared := s.rest(entries[0], depth)
		for _, e := range entries[1:] {
			shared = shared[:commonPrefix(shared, s.rest(e, depth))]
		}
		depth += uint32(len(shared))
		s.loadPrefixes(entries, depth)
	}
	s.take(entries, depth)
}

func (s *radixSorter) loadPrefixes(entries []entry, depth uint32) {
	for i := range entries {
		if i%gatherBatch == 0 && len(entries) > insertionLimit {
			warmKeys(s.arena, entries[i:], int(depth), int(depth)+1)
		}
		entries[i].prefix = prefixOf(s.rest(entries[i], depth))
	}
}

func (s *radixSorter) rest(e entry, depth uint32) []byte {
	return s.arena[e.key+depth : e.key+e.keyLen]
}
