package spill

import (
	"encoding/binary"

	"sluice/spill/internal/prefetch"
)

const (
	// prefetchBatch is how many entries are prefetched together, so that their cache misses overlap.
	prefetchBatch = 64
	// prefetchLinks is how many chunks of a list are prefetched. Later chunks are large enough that copying costs more
	// than the cache miss.
	prefetchLinks = 6
	// prefetchBytes is the most that is prefetched of an entry. The hardware prefetcher loads the rest.
	prefetchBytes = 256
)

// A pendingSpill describes the entries in the ring buffer that will go into one spill.
type pendingSpill struct {
	// extents are the ranges of the arena that hold the entries, oldest first: two if the buffer wrapped around.
	extents []extent
	// keys counts the record and list entries, and bytes is their size without headers.
	keys, bytes int
	// partitionKeys holds the number of keys in each partition.
	partitionKeys []uint32
	// keyPrefix is the prefix that all the keys share, which the sort skips.
	keyPrefix []byte
	// chunked is set if any list has overflowed into a chunk entry.
	chunked bool
}

type extent struct{ start, end uint32 }

// A spillWriter copies the entries of a pendingSpill into a run, in sorted order.
type spillWriter struct {
	memory
	w       *runWriter
	chunks  []extent
	pending *pendingSpill
}

// write sorts each partition, and writes it as a segment.
func (pending *pendingSpill) write(w *runWriter, m memory) error {
	s := spillWriter{memory: m, w: w, pending: pending}
	pointers := pending.index(m.arena, m.pointers[:pending.keys])
	sorter := radixSorter{arena: m.arena, scratch: m.pointers[pending.keys:]}
	for _, count := range pending.partitionKeys {
		sorter.sort(pointers[:count], uint32(len(pending.keyPrefix)), s.writeSorted)
		w.endSegment()
		if w.err != nil {
			break
		}
		pointers = pointers[count:]
	}
	return w.err
}

// index fills the pointers slice with a keyPointer for each record or list entry, ordered by partition and then by
// insertion.
func (pending *pendingSpill) index(arena []byte, pointers []keyPointer) []keyPointer {
	next := make([]uint32, len(pending.partitionKeys))
	for i := 1; i < len(next); i++ {
		next[i] = next[i-1] + pending.partitionKeys[i-1]
	}
	depth := uint32(len(pending.keyPrefix))
	for _, extent := range pending.extents {
		for entry := extent.start; entry < extent.end; {
			header := headerAt(arena, entry)
			key, keyLen := entry+entryHeaderBytes, header.keyLen()
			if header.kind() != chunkEntry {
				at := &next[header.partition()]
				pointers[*at] = keyPointer{prefixOf(arena[key+depth : key+keyLen]), key, keyLen}
				*at++
			}
			entry = key + keyLen + header.restLen()
		}
	}
	return pointers
}

func (s *spillWriter) writeSorted(pointers []keyPointer) {
	arena, usualBytes := s.arena, min(s.pending.bytes/max(s.pending.keys, 1), prefetchBytes)
	for len(pointers) > 0 && s.w.err == nil {
		batch := pointers[:prefetchKeys(arena, pointers, -entryHeaderBytes, usualBytes)]
		pointers = pointers[len(batch):]
		if s.pending.chunked {
			s.prefetchChunks(batch)
		}

		for _, p := range batch {
			if header := headerAt(arena, p.key-entryHeaderBytes); header.kind() == recordEntry {
				copy(s.w.add(int(p.keyLen), int(header.restLen()), bareBody, noOrigin), arena[p.key:])
			} else {
				s.writeList(p)
			}
		}
	}
}

// prefetchChunks walks the chunk links of several lists in lockstep, so that their cache misses overlap.
func (s *spillWriter) prefetchChunks(batch []keyPointer) {
	var chunks, firsts [prefetchBatch]uint32
	arena, lists := s.arena, 0
	for _, p := range batch {
		if headerAt(arena, p.key-entryHeaderBytes).kind() == listEntry {
			chunks[lists], firsts[lists] = stateAt(arena, p.key+p.keyLen).chunkStart(), p.key+p.keyLen+listStateBytes
			lists++
		}
	}
	for range prefetchLinks {
		left := 0
		for i := range lists {
			chunks[left], firsts[left] = chunks[i], firsts[i]
			if chunks[i] != firsts[i] {
				left++
			}
		}
		lists = left
		prefetch.Spans(arena, chunks[:lists], -chunkLinkBytes, 56)
		for i, chunk := range chunks[:lists] {
			chunks[i] = binary.LittleEndian.Uint32(arena[chunk-chunkLinkBytes:])
		}
	}
}

// writeList writes a key's list of values, as several groups if it would overfill a block.
func (s *spillWriter) writeList(p keyPointer) {
	key, first := s.arena[p.key:p.key+p.keyLen], p.key+p.keyLen+listStateBytes
	state := stateAt(s.arena, p.key+p.keyLen)
	chunks := append(s.chunks[:0], extent{state.chunkStart(), state.sealValue(s.arena)})
	for start := state.chunkStart(); start != first; {
		link := s.arena[start-chunkLinkBytes:]
		start = binary.LittleEndian.Uint32(link)
		chunks = append(chunks, extent{start, binary.LittleEndian.Uint32(link[4:])})
	}
	s.chunks = chunks

	// The links run backwards, so the oldest chunk is last.
	for len(chunks) > 0 {
		from, size := len(chunks), 0
		for from > 0 && size < max(blockBytes/4, len(key)+1) {
			from--
			size += int(chunks[from].end - chunks[from].start)
		}
		space := s.w.add(len(key), size, 0, noOrigin)
		space = space[copy(space, key):]
		for i := len(chunks) - 1; i >= from; i-- {
			space = space[copy(space, s.arena[chunks[i].start:chunks[i].end]):]
		}
		chunks = chunks[:from]
	}
}
