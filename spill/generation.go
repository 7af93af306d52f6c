package spill

import (
	"encoding/binary"

	"sluice/spill/internal/prefetch"
)

const (
	// gatherBatch cells are loaded together, so that their cache misses overlap.
	gatherBatch = 64
	// warmedLinks covers the small chunks of a list. In larger ones, a miss is little beside the copy.
	warmedLinks = 6
	// warmedBytes of a cell are asked for. The processor finds the rest by itself.
	warmedBytes = 256
)

// A generation is the cells that go into one spill.
type generation struct {
	// extents hold its cells in the order of their making: two if it wrapped round the arena.
	extents []extent
	// keys counts the plain and list cells, and partitionKeys does so by partition. bytes is their
	// size without headers.
	keys, bytes   int
	partitionKeys []uint32
	// shared is the start that all its keys have in common.
	shared []byte
	// chunked is set if any list has gone on in a chunk cell.
	chunked bool
}

type extent struct{ start, end uint32 }

// A gatherer sorts a generation and copies its records into a run.
type gatherer struct {
	memory
	w      *runWriter
	chunks []extent
	gen    *generation
}

// write writes a segment for each partition.
func (gen *generation) write(w *runWriter, m memory) error {
	g := gatherer{memory: m, w: w, gen: gen}
	entries := gen.index(m.arena, m.entries[:gen.keys])
	sorter := radixSorter{arena: m.arena, scratch: m.entries[gen.keys:]}
	for _, count := range gen.partitionKeys {
		sorter.sort(entries[:count], uint32(len(gen.shared)), g.gather)
		if w.endSegment(); w.err != nil {
			break
		}
		entries = entries[count:]
	}
	return w.err
}

// index makes an entry for each key cell, ordered by partition and then by age.
func (gen *generation) index(arena []byte, entries []entry) []entry {
	next := make([]uint32, len(gen.partitionKeys))
	for p := 1; p < len(next); p++ {
		next[p] = next[p-1] + gen.partitionKeys[p-1]
	}
	depth := uint32(len(gen.shared))
	for _, extent := range gen.extents {
		for cell := extent.start; cell < extent.end; {
			header := headerAt(arena, cell)
			key, keyLen := cell+cellHeaderBytes, header.keyLen()
			if header.kind() != chunkCell {
				at := &next[header.partition()]
				entries[*at] = entry{prefixOf(arena[key+depth : key+keyLen]), key, keyLen}
				*at++
			}
			cell = key + keyLen + header.restLen()
		}
	}
	return entries
}

func (g *gatherer) gather(entries []entry) {
	arena, usualBytes := g.arena, min(g.gen.bytes/max(g.gen.keys, 1), warmedBytes)
	for len(entries) > 0 && g.w.err == nil {
		batch := entries[:warmKeys(arena, entries, -cellHeaderBytes, usualBytes)]
		entries = entries[len(batch):]
		if g.gen.chunked {
			g.warmChunks(batch)
		}

		for _, e := range batch {
			if header := headerAt(arena, e.key-cellHeaderBytes); header.kind() == plainCell {
				copy(g.w.add(int(e.keyLen), int(header.restLen()), bareBody, noOrigin), arena[e.key:])
			} else {
				g.gatherList(e)
			}
		}
	}
}

// warmChunks follows the links of several lists in step, so that their cache misses overlap.
func (g *gatherer) warmChunks(batch []entry) {
	var chunks, firsts [gatherBatch]uint32
	arena, lists := g.arena, 0
	for _, e := range batch {
		if headerAt(arena, e.key-cellHeaderBytes).kind() == listCell {
			chunks[lists], firsts[lists] = stateAt(arena, e.key+e.keyLen).chunkStart(), e.key+e.keyLen+listStateBytes
			lists++
		}
	}
	for range warmedLinks {
		left := 0
		for i := range lists {
			if chunks[left], firsts[left] = chunks[i], firsts[i]; chunks[i] != firsts[i] {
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

// gatherList writes a list's chunks as groups of at most about a block.
func (g *gatherer) gatherList(e entry) {
	key, first := g.arena[e.key:e.key+e.keyLen], e.key+e.keyLen+listStateBytes
	state := stateAt(g.arena, e.key+e.keyLen)
	chunks := append(g.chunks[:0], extent{state.chunkStart(), state.sealValue(g.arena)})
	for start := state.chunkStart(); start != first; {
		link := g.arena[start-chunkLinkBytes:]
		start = binary.LittleEndian.Uint32(link)
		chunks = append(chunks, extent{start, binary.LittleEndian.Uint32(link[4:])})
	}
	g.chunks = chunks

	// The chunks are linked, and so now listed, newest first.
	for len(chunks) > 0 {
		from, size := len(chunks), 0
		for from > 0 && size < max(blockBytes/4, len(key)+1) {
			from--
			size += int(chunks[from].end - chunks[from].start)
		}
		space := g.w.add(len(key), size, 0, noOrigin)
		space = space[copy(space, key):]
		for i := len(chunks) - 1; i >= from; i-- {
			space = space[copy(space, g.arena[chunks[i].start:chunks[i].end]):]
		}
		chunks = chunks[:from]
	}
}
