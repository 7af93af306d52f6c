package input

import (
	"bytes"
	"context"
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"sluice/internal/plan"
)

// A Memory is what the listing of a stage knows of earlier runs.
type Memory interface {
	// LoadLayout gives what Remember was given for a source by the last incremental run or, on --resume,
	// by the run that failed. It is called only in those two kinds of run: before Finished and, if it
	// gave nothing, again after.
	LoadLayout(ctx context.Context, source int) []byte
	// ReuseResult is shown the files of each source before they are cut. If it reports true, it has
	// seen to the stage's result, and the layout has no tasks.
	ReuseResult(ctx context.Context, sources [][]plan.File, sides [][]plan.SideFile) bool
	SaveLayout(source int, memory []byte)
}

// A sourceRecord says how a run cut one source into splits. It only ever proposes cuts and packs:
// planning finds the records' starts and the pieces' identities anew, so a wrong one costs only time.
type sourceRecord struct {
	// splitting is a hash of the settings under which it holds.
	splitting uint64
	// splits is above the number of every split that was ever recorded.
	splits int64
	files  []fileRecord

	// The rest is of the whole stage: when it was listed, in nanoseconds; its reducers and their
	// bounds; and the hashes of the locations of the files and sides that were hashed.
	listed   int64
	reducers int
	bounds   [][]byte
	hashed   []uint64
}

type fileRecord struct {
	version uint64
	// reducers is the number that its maps wrote for.
	reducers int
	// cuts are those that gave the pieces.
	cuts   []int64
	pieces []pieceRecord
	// Where its pieces have hashes, these find the file once it has changed. head is the hash of its
	// first bytes, as many as the largest power of two that it has, up to headBytes.
	location, head uint64
}

type pieceRecord struct {
	start, end int64
	// hash is that of its own range's hash, or zero.
	hash uint64
	// It was piece number position, of so many, in a split.
	split, position, of int64
}

// A record is stored as recordMagic, the varints that code lists, and an XXH3 of all that, big-endian.
const recordMagic = "sluice splits 1\n"

// A coder writes fields or reads them, so that one list of them serves both ways.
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

func (r *sourceRecord) code(c *coder) {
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

func codeFile(c *coder, f *fileRecord) {
	codeNumber(c, &f.version)
	codeNumber(c, &f.reducers)
	codeNumber(c, &f.location)
	codeNumber(c, &f.head)
	codeList(c, &f.cuts, codeNumber)
	codeList(c, &f.pieces, codePiece)
}

func codePiece(c *coder, p *pieceRecord) {
	codeNumber(c, &p.hash)
	for _, n := range [...]*int64{&p.start, &p.end, &p.split, &p.position, &p.of} {
		codeNumber(c, n)
	}
}

func (r *sourceRecord) encode() []byte {
	c := coder{data: append(make([]byte, 0, 64+32*len(r.files)), recordMagic...)}
	r.code(&c)
	return binary.BigEndian.AppendUint64(c.data, xxh3.Hash(c.data))
}

// decodeRecord gives an empty record for bytes that are damaged or of another version.
func decodeRecord(stored []byte) *sourceRecord {
	const sumBytes = 8
	end := len(stored) - sumBytes
	if end < len(recordMagic) || !bytes.HasPrefix(stored, []byte(recordMagic)) || xxh3.Hash(stored[:end]) != binary.BigEndian.Uint64(stored[end:]) {
		return &sourceRecord{}
	}
	record, c := &sourceRecord{}, coder{data: stored[len(recordMagic):end], reading: true}
	record.code(&c)
	if c.failed {
		return &sourceRecord{}
	}
	return record
}

func hashSplitting(s plan.Splitting) uint64 {
	return xxh3.Hash(identity{}.number(s.Size).number(int64(s.Lines)).flag(s.Pack).number(int64(s.TargetTasks)).number(s.MinSize))
}

// recalled is what a stage's sources remember.
type recalled struct {
	// sources has a record, which may be empty, of each that was asked for.
	sources map[int]*sourceRecord
	// These are from the last of them that is not empty.
	listed   int64
	reducers int
	bounds   [][]byte
	hashed   map[uint64]bool
}

func (l *stageLister) recall(ctx context.Context, origins []origin) {
	if l.Cache == nil || !l.job.Incremental && !l.job.Resume {
		return
	}
	r := &l.recalled
	r.sources, r.hashed = map[int]*sourceRecord{}, map[uint64]bool{}
	for _, from := range origins {
		if r.sources[from.source] != nil {
			continue
		}
		record := decodeRecord(l.Cache.LoadLayout(ctx, from.source))
		if record.splitting != hashSplitting(l.stage.Sources[from.source].Splitting) {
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

// finished asks the Memory, if there is one.
func (l *stageLister) finished(ctx context.Context, sets []dataSet, origins []origin, sides [][]plan.SideFile) bool {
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

// spareFiles is how many are remembered beyond today's, for runs over other dates or parameters.
const spareFiles = 4096

// remember stores the records of today's sources.
func (l *stageLister) remember(today map[int]*sourceRecord, sets []dataSet, layout *plan.Layout) {
	superseded := map[*fileRecord]bool{}
	for _, set := range sets {
		for _, past := range set.pasts {
			superseded[past.record] = true
		}
	}
	for source, record := range today {
		record.splitting = hashSplitting(l.stage.Sources[source].Splitting)
		record.listed, record.reducers, record.bounds = l.started.UnixNano(), layout.Reducers, layout.Bounds
		for i := range record.files {
			record.files[i].reducers = layout.Reducers
		}
		if l.job.Incremental {
			earlier, most := l.recalled.sources[source].files, len(record.files)+spareFiles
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

func versionOf(file plan.File) uint64 {
	var buffer [256]byte
	return xxh3.Hash(identity(buffer[:0]).version(file))
}

// add records a set's files, which were packed into the splits.
func (r *sourceRecord) add(d dataSet, files []cutFile, splits []plan.Split) {
	var count int
	for _, split := range splits {
		count += len(split.Pieces)
	}
	pieces := make([]pieceRecord, 0, count)
	for _, split := range splits {
		r.splits++
		for position, piece := range split.Pieces {
			record := pieceRecord{start: piece.Start, end: piece.End, split: r.splits, position: int64(position), of: int64(len(split.Pieces))}
			if piece.Hashes != nil {
				record.end, record.hash = piece.Hashes.Own.End, xxh3.HashString(piece.Hashes.Own.Hash)
			}
			pieces = append(pieces, record)
		}
	}
	r.files = append(make([]fileRecord, 0, len(r.files)+len(files)), r.files...)
	for i, f := range files {
		record := fileRecord{version: versionOf(f.file), cuts: f.cuts, pieces: pieces[:len(f.pieces)]}
		pieces = pieces[len(f.pieces):]
		if len(f.pieces) > 0 && f.pieces[0].Hashes != nil {
			record.location, record.cuts = xxh3.HashString(f.file.Location), nil
			for _, piece := range f.pieces[1:] {
				record.cuts = append(record.cuts, piece.Start)
			}
			if d.pasts != nil {
				record.head = d.pasts[i].head
			}
		}
		r.files = append(r.files, record)
	}
}
