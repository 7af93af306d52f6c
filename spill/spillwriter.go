package spill

import (
	"encoding/binary"

	"sluice/spill/internal/prefetch"
)

const (
	// prefetchBatch is how many lists have their chunks prefetched together.
	prefetchBatch = 64
	// prefetchLinks is how many chunks of a list are prefetched. Later chunks are large enough that copying costs more
	// than the cache miss.
	prefetchLinks = 6
	// prefetchBytes is the most that is prefetched of an entry. The hardware prefetcher loads the rest.
	prefetchBytes = 256
)

type extent struct{ start, end uint32 }

// A spillWriter copies a buffer's entries into a run, in sorted order.
type spillWriter struct {
	*appender
	w      *runWriter
	chunks []extent
}

// write sorts each partition, and writes it as a segment.
func (a *appender) write(w *runWriter) error {
	s := spillWriter{appender: a, w: w}
	free := a.pointers[(a.next+pointerBytes-1)/pointerBytes:]
	pointers := a.index(free[:a.keys])
	sorter := radixSorter{arena: a.arena, scratch: free[a.keys:]}
	for _, count := range a.partitionKeys {
		sorter.sort(pointers[:count], uint32(len(a.keyPrefix)), s.writeSorted)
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
func (a *appender) index(pointers []keyPointer) []keyPointer {
	next := make([]uint32, len(a.partitionKeys))
	for i := 1; i < len(next); i++ {
		next[i] = next[i-1] + a.partitionKeys[i-1]
	}
	arena, depth := a.arena, uint32(len(a.keyPrefix))
	for entry := uint32(0); entry < a.next; {
		header := headerAt(arena, entry)
		key, keyLen := entry+entryHeaderBytes, header.keyLen()
		if header.kind() <= listEntry {
			at := &next[header.partition()]
			pointers[*at] = keyPointer{prefixOf(arena[key+depth : key+keyLen]), key, keyLen}
			*at++
		}
		entry = key + keyLen + header.restLen()
	}
	return pointers
}

func (s *spillWriter) writeSorted(pointers []keyPointer) {
	arena, usualBytes := s.arena, min((s.next-s.chunkBytes)/uint32(max(s.keys, 1)), prefetchBytes)
	// If lists have chunks, their entries must arrive a batch earlier, so that the chunks can be prefetched in turn.
	ahead, chunked := prefetch.Ahead, s.chunkBytes > s.next/16
	if chunked {
		ahead += prefetchBatch
	}
	fetched := 0
	for i, p := range pointers {
		if i%prefetch.Together == 0 {
			for end := min(i+ahead, len(pointers)); fetched < end; fetched++ {
				prefetch.Span(arena, pointers[fetched].key-entryHeaderBytes, usualBytes)
			}
		}
		if i%prefetchBatch == 0 && chunked {
			s.prefetchChunks(pointers[i:min(i+prefetchBatch, len(pointers))])
		}
		if header := headerAt(arena, p.key-entryHeaderBytes); header.kind() == recordEntry {
			s.w.addWhole(arena[p.key:][:p.keyLen+header.restLen()], int(p.keyLen), bareBody, noOrigin)
		} else {
			s.writeList(p)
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
		for _, chunk := range chunks[:lists] {
			prefetch.Span(arena, chunk-chunkLinkBytes, 64)
		}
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
