package spill

// A filler copies records into the arena, as cells of the current generation.
//
// Its add methods return how many records they took. If that is not all, need is the size of the
// cell that did not fit.
type filler struct {
	arena []byte
	// Cells go from next up to limit. The Sorter moves both.
	next, limit uint32
	maxKeys     int
	partitionOf func(key, value []byte) int
	gen         *generation
}

func (f *filler) fits(size uint32) bool { return size <= f.limit-f.next && f.gen.keys < f.maxKeys }

// addPlain gives each record a cell of its own.
func (f *filler) addPlain(data []byte, records []Record) (taken int, need uint32) {
	for i, r := range records {
		size := cellHeaderBytes + r.End - r.Key
		if !f.fits(size) {
			return i, size
		}
		copy(f.arena[f.next+cellHeaderBytes:], data[r.Key:r.End])
		f.endKeyCell(plainCell, size, data[r.Key:r.Value], data[r.Value:r.End])
	}
	return len(records), 0
}

// endKeyCell writes the header of the cell at next, whose key is in place, and moves past it.
func (f *filler) endKeyCell(kind, size uint32, key, value []byte) {
	partition, keyLen := 0, uint32(len(key))
	if len(f.gen.partitionKeys) > 1 {
		partition = f.partitionOf(key, value)
	}
	headerAt(f.arena, f.next).set(kind, keyLen, size-cellHeaderBytes-keyLen, partition)

	gen := f.gen
	if gen.keys == 0 {
		gen.shared = f.arena[f.next+cellHeaderBytes:][:keyLen]
	} else if len(gen.shared) > 0 {
		gen.shared = gen.shared[:commonPrefix(gen.shared, key)]
	}
	gen.keys++
	gen.bytes += int(size - cellHeaderBytes)
	gen.partitionKeys[partition]++
	f.next += size
}
