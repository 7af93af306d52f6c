package splitter

import (
	"bytes"
	"context"
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"sluice/internal/data/input"
	"sluice/internal/data/input/contenthash"
	"sluice/internal/plan"
)

// A Cache gives planning access to the work of previous runs.
type Cache interface {
	// LoadLayout returns what SaveLayout stored for a source in the last incremental run or, with --resume, in the failed
	// run. Other runs do not call it. It is called before ReuseResult and, if it returned nothing, again afterwards.
	LoadLayout(ctx context.Context, source int) []byte
	// ReuseResult is given each source's files before they are split. It returns true if it has supplied the stage's whole
	// result from the cache, in which case the layout has no tasks.
	ReuseResult(ctx context.Context, sources [][]plan.File, sides [][]plan.SideFile) bool
	SaveLayout(source int, memory []byte)
}

// A sourceLayout records how a run split one source. It only proposes cuts and packing to the next run, which finds record
// boundaries and cache keys afresh, so a wrong one costs time but cannot change a result.
type sourceLayout struct {
	// splitting is a hash of the split settings that the layout is valid for.
	splitting uint64
	// splits is the highest split number used so far.
	splits int64
	files  []fileLayout

	// The other fields describe the whole stage: its listing time in Unix nanoseconds, its reducers and their partition
	// boundaries, and a hash of the location of each file whose content was hashed.
	listed   int64
	reducers int
	bounds   [][]byte
	hashed   []uint64
}

type fileLayout struct {
	version uint64
	// reducers is the number of partitions that the file's maps wrote.
	reducers int
	cuts     []int64
	pieces   []pieceLayout
	// location and head are hashes that find the file again after it has changed, if its pieces have hashes. head covers the
	// file's first 2^n bytes, for the largest n that fits the file and headBytes.
	location, head uint64
}

type pieceLayout struct {
	start, end int64
	// hash is a short hash of the piece's content, or zero.
	hash uint64
	// The piece had index position in split number split, which had this many pieces.
	split, position, of int64
}

// A stored layout is layoutMagic, the varints that the code method lists, and a big-endian XXH3 of all that.
const layoutMagic = "sluice splits 1\n"

// A coder either writes or reads fields, so that one list of fields defines both directions.
type coder struct {
	data            []byte
	reading, failed bool
}

func codeNumber[N int | int64 | uint64](c *coder, n *N) {
	if !c.reading {
		c.data = binary.AppendUvarint(c.data, uint64(*n))
		return
	}
	value, size := binary.Uvarint(c.data)
	if size <= 0 {
		c.failed = true
		return
	}
	*n, c.data = N(value), c.data[size:]
}

func codeList[T any](c *coder, list *[]T, codeItem func(*coder, *T)) {
	length := uint64(len(*list))
	codeNumber(c, &length)
	if c.failed || c.reading && length > uint64(len(c.data)) {
		c.failed = true
		return
	}
	if c.reading {
		*list = make([]T, length)
	}
	for i := range *list {
		codeItem(c, &(*list)[i])
	}
}

func (r *sourceLayout) code(c *coder) {
	codeNumber(c, &r.splitting)
	codeNumber(c, &r.splits)
	codeNumber(c, &r.listed)
	codeNumber(c, &r.reducers)
	codeList(c, &r.hashed, codeNumber)
	codeList(c, &r.bounds, func(c *coder, bound *[]byte) { codeList(c, bound, codeByte) })
	codeList(c, &r.files, codeFile)
}

func codeByte(c *coder, b *byte) {
	n := int(*b)
	codeNumber(c, &n)
	*b = byte(n)
}

func codeFile(c *coder, f *fileLayout) {
	codeNumber(c, &f.version)
	codeNumber(c, &f.reducers)
	codeNumber(c, &f.location)
	codeNumber(c, &f.head)
	codeList(c, &f.cuts, codeNumber)
	codeList(c, &f.pieces, codePiece)
}

func codePiece(c *coder, p *pieceLayout) {
	codeNumber(c, &p.hash)
	for _, n := range [...]*int64{&p.start, &p.end, &p.split, &p.position, &p.of} {
		codeNumber(c, n)
	}
}

func (r *sourceLayout) encode() []byte {
	c := coder{data: append(make([]byte, 0, 64+32*len(r.files)), layoutMagic...)}
	r.code(&c)
	return binary.BigEndian.AppendUint64(c.data, xxh3.Hash(c.data))
}

// decodeLayout returns an empty layout if the bytes are corrupt or from another version.
func decodeLayout(stored []byte) *sourceLayout {
	const sumBytes = 8
	end := len(stored) - sumBytes
	if end < len(layoutMagic) || !bytes.HasPrefix(stored, []byte(layoutMagic)) || xxh3.Hash(stored[:end]) != binary.BigEndian.Uint64(stored[end:]) {
		return &sourceLayout{}
	}
	record, c := &sourceLayout{}, coder{data: stored[len(layoutMagic):end], reading: true}
	record.code(&c)
	if c.failed {
		return &sourceLayout{}
	}
	return record
}

// A previousRun is what the Cache had for a stage.
type previousRun struct {
	// sources has a layout, possibly empty, for each source that was looked up.
	sources map[int]*sourceLayout
	// These fields come from the last layout that is not empty.
	listed   int64
	reducers int
	bounds   [][]byte
	hashed   map[uint64]bool
}

func (l *stagePlanner) loadPrevious(ctx context.Context, origins []origin) {
	if l.Cache == nil || !l.job.Incremental && !l.job.Resume {
		return
	}
	r := &l.previous
	r.sources, r.hashed = map[int]*sourceLayout{}, map[uint64]bool{}
	for _, from := range origins {
		if r.sources[from.source] != nil {
			continue
		}
		record := decodeLayout(l.Cache.LoadLayout(ctx, from.source))
		if record.splitting != contenthash.HashSplitting(l.stage.Sources[from.source].Splitting) {
			record.files = nil
		}
		r.sources[from.source] = record
		if record.listed != 0 {
			r.listed, r.reducers, r.bounds = record.listed, record.reducers, record.bounds
		}
		for _, location := range record.hashed {
			r.hashed[location] = true
		}
	}
}

func (l *stagePlanner) reuseResult(ctx context.Context, sets []fileSet, origins []origin, sides [][]plan.SideFile) bool {
	if l.Cache == nil {
		return false
	}
	sources := make([][]plan.File, len(l.stage.Sources))
	for i, set := range sets {
		if source := origins[i].source; sources[source] == nil {
			sources[source] = set.files[:len(set.files):len(set.files)]
		} else {
			sources[source] = append(sources[source], set.files...)
		}
	}
	return l.Cache.ReuseResult(ctx, sources, sides)
}

// spareFiles is how many files from older runs stay in a layout, for the sake of runs over other dates or parameters.
const spareFiles = 4096

// saveLayout stores this run's layout of each source in the Cache.
func (l *stagePlanner) saveLayout(today map[int]*sourceLayout, sets []fileSet, layout *plan.Layout) {
	superseded := map[*fileLayout]bool{}
	for _, set := range sets {
		for _, past := range set.matches {
			superseded[past.previous] = true
		}
	}
	for source, record := range today {
		record.splitting = contenthash.HashSplitting(l.stage.Sources[source].Splitting)
		record.listed, record.reducers, record.bounds = l.started.UnixNano(), layout.Reducers, layout.Bounds
		for i := range record.files {
			record.files[i].reducers = layout.Reducers
		}
		if l.job.Incremental {
			earlier, most := l.previous.sources[source].files, len(record.files)+spareFiles
			for i := 0; i < len(earlier) && len(record.files) < most; i++ {
				if !superseded[&earlier[i]] {
					record.files = append(record.files, earlier[i])
				}
			}
		} else {
			record.hashed = l.hashed
		}
		l.Cache.SaveLayout(source, record.encode())
	}
}

// add records the files of a set, and the splits that they were packed into.
func (r *sourceLayout) add(d fileSet, files []input.FileSplit, splits []plan.Split) {
	var count int
	for _, split := range splits {
		count += len(split.Pieces)
	}
	pieces := make([]pieceLayout, 0, count)
	for _, split := range splits {
		r.splits++
		for position, piece := range split.Pieces {
			record := pieceLayout{start: piece.Start, end: piece.End, split: r.splits, position: int64(position), of: int64(len(split.Pieces))}
			if piece.Hashes != nil {
				record.end, record.hash = piece.Hashes.Own.End, xxh3.HashString(piece.Hashes.Own.Hash)
			}
			pieces = append(pieces, record)
		}
	}
	r.files = append(make([]fileLayout, 0, len(r.files)+len(files)), r.files...)
	for i, f := range files {
		record := fileLayout{version: contenthash.Version(f.File), cuts: f.Cuts, pieces: pieces[:len(f.Pieces)]}
		pieces = pieces[len(f.Pieces):]
		if len(f.Pieces) > 0 && f.Pieces[0].Hashes != nil {
			record.location, record.cuts = xxh3.HashString(f.File.Location), nil
			for _, piece := range f.Pieces[1:] {
				record.cuts = append(record.cuts, piece.Start)
			}
			if d.matches != nil {
				record.head = d.matches[i].head
			}
		}
		r.files = append(r.files, record)
	}
}
