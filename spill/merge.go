package spill

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
)

// defaultFanIn is enough to merge the output of 512 splits of 64 MiB in one pass, with 32 MiB of read buffers.
const defaultFanIn = 512

// A merger merges any number of segments within a bound on open files and on memory.
type merger struct {
	ctx   context.Context
	dir   string
	fanIn int
	arena []byte
}

// merge calls consume with a tree over all the files. It does not call it if they are all empty.
func (m merger) merge(files []Segment, consume func(*loserTree) error) error {
	files, err := m.premerge(files)
	if err != nil {
		return err
	}
	return errors.Join(m.pass(files, consume), removeTemporary(files))
}

// premerge merges the smallest files into larger ones until all can be open at once.
func (m merger) premerge(files []Segment) ([]Segment, error) {
	bySize := func(a, b Segment) int { return cmp.Compare(a.Size, b.Size) }
	files = slices.DeleteFunc(slices.Clone(files), func(file Segment) bool { return file.Size == 0 })
	slices.SortFunc(files, bySize)
	for m.openable(files) < len(files) {
		// Merging fewer files in the first pass lets every later pass use the full fan-in, which copies the least data.
		count := (len(files)-2)%(m.openable(files)-1) + 2
		merged, err := m.mergeToFile(files[:count])
		if err != nil {
			return nil, err
		}
		files = files[count:]
		at, _ := slices.BinarySearchFunc(files, merged, bySize)
		files = slices.Insert(files, at, merged)
	}
	return files, nil
}

// openable returns how many of the first files can be open at once. It is at least two.
func (m merger) openable(files []Segment) int {
	need := 0
	for i, file := range files {
		need += readerBytes(file)
		if i == max(2, cmp.Or(m.fanIn, defaultFanIn)) || i >= 2 && need > len(m.arena) {
			return i
		}
	}
	return len(files)
}

// mergeToFile merges segments in one pass into a temporary file that records each group's origin. It deletes the inputs
// that were themselves temporary.
func (m merger) mergeToFile(segments []Segment) (Segment, error) {
	run, err := writeRun(m.ctx, m.dir, func(w *runWriter) error {
		defer w.endSegment()
		return m.pass(segments, func(t *loserTree) error { return copyGroups(w, t, true) })
	})
	if err != nil {
		return Segment{}, err
	}
	run[0].temporary = true
	return run[0], removeTemporary(segments)
}

func (m merger) pass(segments []Segment, consume func(*loserTree) error) error {
	if len(segments) == 0 {
		return nil
	}
	tree, err := openTree(segments, m.arena)
	if err == nil {
		err = consume(tree)
	}
	return errors.Join(err, tree.close())
}

func removeTemporary(segments []Segment) (err error) {
	for _, segment := range segments {
		if segment.temporary {
			err = errors.Join(err, os.Remove(segment.Path))
		}
	}
	return err
}

func copyGroups(w *runWriter, t *loserTree, keepOrigins bool) error {
	return t.each(func(groups []group) error {
		for i := range groups {
			g, flags, origin := &groups[i], 0, noOrigin
			if g.bare {
				flags = bareBody
			}
			if keepOrigins {
				origin = int(g.origin)
			}
			w.addWhole(g.data, int(g.keyLen), flags, origin)
		}
		return w.err
	})
}
