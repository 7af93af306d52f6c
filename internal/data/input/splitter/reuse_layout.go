package splitter

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/gob"
	"slices"

	"github.com/zeebo/xxh3"

	"sluice/internal/data/input"
	"sluice/internal/data/input/contenthash"
	"sluice/internal/plan"
)

// A Cache gives planning access to the work of previous runs.
type Cache interface {
	// LoadLayout returns what SaveLayout stored for a source in the last incremental run or, with --resume, in the
	// failed run. Other runs do not call it. Planning calls it before ReuseResult and, if it returned nothing, again
	// afterwards, when the cache keys are known and can find another job's layout.
	LoadLayout(ctx context.Context, source int) []byte
	// ReuseResult is given each source's files before they are split. It returns true if it has supplied the stage's whole
	// result from the cache, in which case the layout has no tasks.
	ReuseResult(ctx context.Context, sources [][]plan.File, sides [][]plan.SideFile) bool
	SaveLayout(source int, layout []byte)
}

// A sourceLayout records how a run split one source. The next run takes it only as a hint, and recomputes record
// boundaries and cache keys, so a wrong sourceLayout costs time but cannot change a result.
type sourceLayout struct {
	// Splitting holds the settings that the layout is valid for.
	Splitting plan.Splitting
	// Splits is the highest split number used so far.
	Splits int64
	Files  []fileLayout

	// The other fields describe the whole stage: its listing time in Unix nanoseconds, its number of reducers and
	// their partition boundaries, and which files had their content hashed.
	Listed   int64
	Reducers int
	Bounds   [][]byte
	Hashed   []uint64
}

type fileLayout struct {
	Version uint64
	// Reducers is the number of partitions that the file's maps wrote.
	Reducers int
	Cuts     []int64
	Pieces   []pieceLayout
	// Location and Head are hashes by which the next run recognizes the file after it has changed. They are set if its
	// pieces have hashes. Head covers the file's first 2^n bytes, for the largest n that fits the file and headBytes.
	Location, Head uint64
}

type pieceLayout struct {
	Start, End int64
	// Hash is a short hash of the piece's content, or zero.
	Hash uint64
	// These say where the piece was packed: in the split numbered Split, at index Position among its SplitPieces
	// pieces.
	Split, Position, SplitPieces int64
}

// A stored layout is layoutMagic, a gob of the sourceLayout, and a big-endian XXH3 of both.
const layoutMagic = "sluice splits 2\n"

func (r *sourceLayout) encode() []byte {
	stored := bytes.NewBufferString(layoutMagic)
	_ = gob.NewEncoder(stored).Encode(r) // Encoding these types to a bytes.Buffer cannot fail.
	return binary.BigEndian.AppendUint64(stored.Bytes(), xxh3.Hash(stored.Bytes()))
}

// decodeLayout returns an empty layout if the bytes are corrupt or from another version.
func decodeLayout(stored []byte) *sourceLayout {
	const sumBytes = 8
	var layout sourceLayout
	end := len(stored) - sumBytes
	isIntact := end >= len(layoutMagic) && bytes.HasPrefix(stored, []byte(layoutMagic)) && xxh3.Hash(stored[:end]) == binary.BigEndian.Uint64(stored[end:])
	if !isIntact || gob.NewDecoder(bytes.NewReader(stored[len(layoutMagic):end])).Decode(&layout) != nil {
		return &sourceLayout{}
	}
	return &layout
}

// A previousRun is what the Cache had for a stage.
type previousRun struct {
	// sources has a layout, possibly empty, for each source that was looked up.
	sources map[int]*sourceLayout
	// sourceLayout is the last layout that is not empty. It supplies the fields that describe the whole stage.
	sourceLayout
	hashed map[uint64]bool
}

func (l *stagePlanner) loadPrevious(ctx context.Context, sets []fileSet) {
	if l.Cache == nil || !l.job.Incremental && !l.job.Resume {
		return
	}
	r := &l.previous
	r.sources, r.hashed = map[int]*sourceLayout{}, map[uint64]bool{}
	for _, set := range sets {
		if r.sources[set.source] != nil {
			continue
		}
		record := decodeLayout(l.Cache.LoadLayout(ctx, set.source))
		if record.Splitting != l.stage.Sources[set.source].Splitting {
			record.Files = nil
		}
		r.sources[set.source] = record
		if record.Listed != 0 {
			r.sourceLayout = *record
		}
		for _, location := range record.Hashed {
			r.hashed[location] = true
		}
	}
}

func (l *stagePlanner) reuseResult(ctx context.Context, sets []fileSet, sides [][]plan.SideFile) bool {
	if l.Cache == nil {
		return false
	}
	sources := make([][]plan.File, len(l.stage.Sources))
	for _, set := range sets {
		sources[set.source] = append(sources[set.source], set.files...)
	}
	return l.Cache.ReuseResult(ctx, sources, sides)
}

// spareFiles is how many files from older runs stay in a layout, so that runs for other dates or parameters can reuse
// their work too.
const spareFiles = 4096

// saveLayout stores this run's layout of each source in the Cache.
func (l *stagePlanner) saveLayout(today map[int]*sourceLayout, sets []fileSet, layout *plan.Layout) {
	superseded := map[*fileLayout]bool{}
	for _, set := range sets {
		for _, match := range set.matches {
			superseded[match.previous] = true
		}
	}
	for source, record := range today {
		record.Splitting = l.stage.Sources[source].Splitting
		record.Listed, record.Reducers, record.Bounds = l.started.UnixNano(), layout.Reducers, layout.Bounds
		for i := range record.Files {
			record.Files[i].Reducers = layout.Reducers
		}
		if l.job.Incremental {
			earlier, most := l.previous.sources[source].Files, len(record.Files)+spareFiles
			for i := 0; i < len(earlier) && len(record.Files) < most; i++ {
				if !superseded[&earlier[i]] {
					record.Files = append(record.Files, earlier[i])
				}
			}
		} else {
			record.Hashed = l.hashed
		}
		l.Cache.SaveLayout(source, record.encode())
	}
}

// add records the files of a set, and the splits that they were packed into.
func (r *sourceLayout) add(d fileSet, files []input.FileSplit, splits []plan.Split) {
	var pieces []pieceLayout
	for _, split := range splits {
		r.Splits++
		for position, piece := range split.Pieces {
			record := pieceLayout{Start: piece.Start, End: piece.End, Split: r.Splits, Position: int64(position), SplitPieces: int64(len(split.Pieces))}
			if piece.Hashes != nil {
				record.End, record.Hash = piece.Hashes.Own.End, xxh3.HashString(piece.Hashes.Own.Hash)
			}
			pieces = append(pieces, record)
		}
	}
	r.Files = slices.Grow(r.Files, len(files))
	for i, f := range files {
		record := fileLayout{Version: contenthash.Version(f.File), Cuts: f.Cuts, Pieces: pieces[:len(f.Pieces)]}
		pieces = pieces[len(f.Pieces):]
		if len(f.Pieces) > 0 && f.Pieces[0].Hashes != nil {
			record.Location, record.Cuts = xxh3.HashString(f.File.Location), nil
			for _, piece := range f.Pieces[1:] {
				record.Cuts = append(record.Cuts, piece.Start)
			}
			if d.matches != nil {
				record.Head = d.matches[i].head
			}
		}
		r.Files = append(r.Files, record)
	}
}
