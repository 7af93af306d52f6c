package spill

import (
	"math/bits"
	"slices"

	"sluice/spill/internal/prefetch"
)

const (
	pointerBytes = 16
	// A prefix holds prefixBytes of a key and then the key's remaining length, capped at moreBytes.
	prefixBytes = 7
	moreBytes   = prefixBytes + 1
	// insertionLimit is the size up to which insertion sort beats a counting pass.
	insertionLimit = 24
	// maxDigitBits keeps the counts, and the cache lines being written, in the fastest caches.
	maxDigitBits = 11
	// finishedBatch is how many sorted keys are written out at a time. It is small, so that entries that were read to
	// break ties are still in the CPU cache.
	finishedBatch = 1024
)

// A keyPointer is what the sort moves: a key's offset and length in the arena, and a prefix of the key.
type keyPointer struct {
	prefix      uint64
	key, keyLen uint32
}

// prefixOf packs the start of a key into a number that compares as the key does. Two equal prefixes whose low byte is
// below moreBytes belong to equal keys.
func prefixOf(key []byte) uint64 {
	return leadingWord(key)&^0xff | uint64(min(len(key), moreBytes))
}

// A radixSorter is a stable most-significant-digit radix sort of key pointers. Each pass distributes a range into
// buckets by the highest bits in which its prefixes differ. It reads keys from the arena, which costs cache misses,
// only for pointers whose prefixes are equal: it loads their next 7 bytes as new prefixes, and sorts them again.
//
//	key        prefix at depth 0   prefix at depth 7
//	cat        "cat" 3             not needed
//	category   "categor" 8         "y" 1
//	categories "categor" 8         "ies" 3              so: cat, categories, category
//
// Invariant: the keys of a pending range share their first depth bytes, and the range is in its final position relative
// to all other keys.
type radixSorter struct {
	arena   []byte
	scratch []keyPointer
	// pending is a stack of unsorted ranges. Recursion would go very deep on keys such as a, aa, aaa.
	pending []unsortedRange
	counts  [1 << maxDigitBits]uint32
}

// An unsortedRange holds keys that share their first depth bytes. Its prefixes are taken from that offset.
type unsortedRange struct {
	pointers []keyPointer
	depth    uint32
}

// sort sorts from left to right, and passes each range to finished as soon as its order is final.
func (s *radixSorter) sort(pointers []keyPointer, depth uint32, finished func([]keyPointer)) {
	densify(pointers)
	s.push(pointers, depth)
	for len(s.pending) > 0 {
		next := s.pending[len(s.pending)-1]
		s.pending = s.pending[:len(s.pending)-1]
		if before := cap(pointers) - cap(next.pointers); before >= finishedBatch {
			finished(pointers[:before])
			pointers = pointers[before:]
		}
		older := len(s.pending)
		if len(next.pointers) <= insertionLimit {
			s.insertionSort(next.pointers, next.depth)
		} else if diff := differingBits(next.pointers); diff != 0 {
			s.distribute(next.pointers, next.depth, diff)
		} else {
			s.breakTie(next.pointers, next.depth)
		}
		slices.Reverse(s.pending[older:])
	}
	finished(pointers)
}

func (s *radixSorter) push(pointers []keyPointer, depth uint32) {
	if len(pointers) > 1 {
		s.pending = append(s.pending, unsortedRange{pointers, depth})
	}
}

func differingBits(pointers []keyPointer) (diff uint64) {
	first := pointers[0].prefix
	for i := range pointers {
		diff |= pointers[i].prefix ^ first
	}
	return diff
}

func (s *radixSorter) distribute(pointers []keyPointer, depth uint32, diff uint64) {
	const digitMask = 1<<maxDigitBits - 1
	width := min(bits.Len(uint(len(pointers))), maxDigitBits, bits.Len64(diff))
	shift, mask := uint(bits.Len64(diff)-width)&63, uint64(1)<<width-1
	counts := s.counts[:mask+1]
	clear(counts)
	for i := range pointers {
		s.counts[pointers[i].prefix>>shift&mask&digitMask]++
	}
	var start, largest uint32
	for digit, count := range counts {
		counts[digit], start, largest = start, start+count, max(largest, count)
	}
	scratch := s.scratch[:len(pointers)]
	for _, p := range pointers {
		next := &s.counts[p.prefix>>shift&mask&digitMask]
		scratch[*next] = p
		*next++
	}
	copy(pointers, scratch)

	// One insertion sort covers adjacent small buckets, since no pointer moves out of its own bucket.
	if largest <= insertionLimit {
		s.insertionSort(pointers, depth)
		return
	}
	var small uint32
	start = 0
	for _, end := range counts {
		if end-start > insertionLimit {
			s.insertionSort(pointers[small:start], depth)
			s.push(pointers[start:end], depth)
			small = end
		}
		start = end
	}
	s.insertionSort(pointers[small:], depth)
}

func (s *radixSorter) insertionSort(pointers []keyPointer, depth uint32) {
	for i := 1; i < len(pointers); i++ {
		p, j := pointers[i], i
		for ; j > 0 && pointers[j-1].prefix > p.prefix; j-- {
			pointers[j] = pointers[j-1]
		}
		pointers[j] = p
	}
	for start, prefetched := 0, 0; start < len(pointers)-1; {
		end := start + 1
		for end < len(pointers) && pointers[end].prefix == pointers[start].prefix {
			end++
		}
		if end-start > 1 {
			if start >= prefetched && pointers[start].prefix&0xff == moreBytes {
				prefetched = min(start+prefetchBatch, len(pointers))
				for _, p := range pointers[start:prefetched] {
					prefetch.Span(s.arena, p.key+depth+prefixBytes, 8)
				}
			}
			s.breakTie(pointers[start:end], depth)
		}
		start = end
	}
}

// breakTie takes pointers with equal prefixes, skips all the bytes that their keys share, and queues them for sorting.
func (s *radixSorter) breakTie(pointers []keyPointer, depth uint32) {
	if pointers[0].prefix&0xff < moreBytes {
		return
	}
	depth += prefixBytes
	s.loadPrefixes(pointers, depth)
	if pointers[0].prefix&0xff == moreBytes && differingBits(pointers) == 0 {
		shared := s.rest(pointers[0], depth)
		for _, p := range pointers[1:] {
			shared = shared[:commonPrefix(shared, s.rest(p, depth))]
		}
		depth += uint32(len(shared))
		s.loadPrefixes(pointers, depth)
	}
	densify(pointers)
	s.push(pointers, depth)
}

func (s *radixSorter) loadPrefixes(pointers []keyPointer, depth uint32) {
	for i := range pointers {
		if i+prefetch.Ahead < len(pointers) {
			prefetch.Span(s.arena, pointers[i+prefetch.Ahead].key+depth, 8)
		}
		pointers[i].prefix = prefixOf(s.rest(pointers[i], depth))
	}
}

func (s *radixSorter) rest(p keyPointer, depth uint32) []byte {
	return s.arena[p.key+depth : p.key+p.keyLen]
}
