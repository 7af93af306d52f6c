package input

import (
	"context"
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"

	"sluice/internal/plan"
)

// A map's output can be reused only by a map with the very same split. So a run that may reuse
// work first finds the earlier splits whose pieces are all still there, unchanged and next to each
// other. It keeps those, and cuts and packs only what lies between them by today's load.

const (
	headBytes = 2 << 10
	// Past so many light splits, fetching their output costs more than mapping them anew in fewer.
	mostLightSplits = 2048
	// Each append leaves a piece. From mostTailPieces on, those under smallPieceBytes are mapped again
	// as one. New input is never cut that finely, so merging does not undo itself.
	mostTailPieces  = 8
	smallPieceBytes = minSplitWeight / 2
)

// A past is what an earlier run made of a file.
type past struct {
	// record is nil for a new file. If it is not unchanged, the file has grown or was edited.
	record    *fileRecord
	unchanged bool
	// kept are the pieces that it still has. After keepWholeSplits, they are those of kept splits.
	kept []pieceRecord
	// unended is set for a new or changed file whose last line has no newline, and is read.
	unended bool
	// head is for today's record.
	head uint64
}

// A recordIndex finds the earlier record of a file that has changed.
type recordIndex struct {
	byLocation, byHead map[uint64]*fileRecord
}

func indexRecords(records []fileRecord) recordIndex {
	index := recordIndex{map[uint64]*fileRecord{}, map[uint64]*fileRecord{}}
	for i := range slices.Backward(records) { // The latest come first, and win.
		record := &records[i]
		if record.location != 0 {
			index.byLocation[record.location], index.byHead[record.head] = record, record
		}
	}
	return index
}

// recognise gives each file its past.
func (d *dataSet) recognise(ctx context.Context, earlier []fileRecord) error {
	d.pasts = make([]past, len(d.files))
	index := indexRecords(earlier)
	byVersion := make(map[uint64]int, len(earlier))
	for at, record := range slices.Backward(earlier) {
		byVersion[record.version] = at
	}
	next := 0
	for i, file := range d.files {
		// Of several records with equal content, as empty files have, the next in order is the likeliest.
		version := versionOf(file)
		at, known := next, next < len(earlier) && earlier[next].version == version
		if !known {
			at, known = byVersion[version]
		}
		if known {
			d.pasts[i] = past{record: &earlier[at], unchanged: true, kept: earlier[at].pieces, head: earlier[at].head}
			next = at + 1
		}
	}
	err := d.eachFile(ctx, func(ctx context.Context, _ *surveyor, i int) error {
		if d.pasts[i].unchanged || !mayHaveRanges(d.files[i], d.Format) || d.Splitting.Lines > 0 {
			return nil
		}
		return classify(d.files[i], d.recogniseChanged(ctx, i, index))
	})
	if err == nil {
		d.keepWholeSplits()
	}
	return err
}

// recogniseChanged finds the pieces that a file shares with the one that had its name, or else with
// one that started alike, as a rotated log did.
func (d dataSet) recogniseChanged(ctx context.Context, i int, index recordIndex) error {
	file, p := d.files[i], &d.pasts[i]
	head, err := readRange(ctx, file, 0, min(headBytes, int64(1)<<(bits.Len64(uint64(file.Size))-1)), nil)
	if err != nil {
		return err
	}
	p.head = xxh3.Hash(head)
	if file.Size > leastBeforeLastLine && file.Reading.Cutoff == nil && d.Format.Delimiter == "" {
		last, err := readRange(ctx, file, file.Size-1, file.Size, nil)
		if err != nil {
			return err
		}
		p.unended = last[0] != '\n'
	}
	candidates := []*fileRecord{index.byLocation[xxh3.HashString(file.Location)]}
	for length := len(head); length > 0; length /= 2 {
		candidates = append(candidates, index.byHead[xxh3.Hash(head[:length])])
	}
	p.record = candidates[0]
	hasher := rangeHasher{file: file, blocks: d.blockHashes[i]}
	for _, record := range candidates {
		if record == nil {
			continue
		}
		for _, piece := range record.pieces {
			if piece.end > storedEnd(file) {
				break
			}
			now, err := hasher.hashRange(ctx, piece.start, piece.end)
			if err != nil {
				return err
			}
			if xxh3.HashString(now.Hash) == piece.hash && piece.end > piece.start {
				p.kept = append(p.kept, piece)
			}
		}
		if len(p.kept) > 0 {
			p.record, p.kept = record, d.withoutLongTail(p.kept)
			return nil
		}
	}
	return nil
}

// withoutLongTail drops the last pieces of a file that has grown, if they are many and none dwarfs
// those after it. A byte is so mapped again only when its piece grows severalfold, and the number
// of small pieces grows with the logarithm of the number of appends.
func (d dataSet) withoutLongTail(pieces []pieceRecord) []pieceRecord {
	most := int64(mostTailPieces * smallPieceBytes)
	if d.Splitting.Size > 0 {
		most = min(most, d.Splitting.Size)
	}
	end := pieces[len(pieces)-1].end
	for i := 0; i+mostTailPieces <= len(pieces); i++ {
		size, after := pieces[i].end-pieces[i].start, end-pieces[i].end
		if size < smallPieceBytes && size+after <= most && 4*size <= after {
			return pieces[:i]
		}
	}
	return pieces
}

// keepWholeSplits leaves only the pieces of splits that are complete, with nothing new inside.
func (d dataSet) keepWholeSplits() {
	type member struct {
		file  int
		piece pieceRecord
	}
	var open []member
	var whole [][]member
	for i := range d.pasts {
		p := &d.pasts[i]
		var covered int64
		for _, piece := range p.kept {
			follows := len(open) > 0 && open[0].piece.split == piece.split && (p.unchanged || piece.start == covered)
			if !follows || piece.position == 0 {
				open = nil
			}
			if piece.position == int64(len(open)) {
				open = append(open, member{i, piece})
			} else {
				open = nil
			}
			if len(open) > 0 && int64(len(open)) == piece.of {
				whole, open = append(whole, open), nil
			}
			covered = piece.end
		}
		if !p.unchanged && (len(p.kept) == 0 || covered < storedEnd(d.files[i])) {
			open = nil
		}
		p.kept = nil
	}
	isLight := func(split []member) bool {
		var weight int64
		for _, m := range split {
			weight += d.weighRecorded(m.file, m.piece)
		}
		return weight < minSplitWeight && (d.Splitting.Size == 0 || weight < d.Splitting.Size/4)
	}
	if d.keepsApart && d.Splitting.Pack && d.Splitting.Lines == 0 {
		if heavy := slices.DeleteFunc(slices.Clone(whole), isLight); len(whole)-len(heavy) > mostLightSplits {
			whole = heavy
		}
	}
	for _, split := range whole {
		for _, m := range split {
			d.pasts[m.file].kept = append(d.pasts[m.file].kept, m.piece)
		}
	}
}

func (d dataSet) weighRecorded(file int, piece pieceRecord) int64 {
	weight := weighPiece(plan.Piece{File: d.files[file], Start: piece.start, End: piece.end}, d.Format)
	if piece.start > 0 && d.Format.Kind != plan.PathsFormat {
		weight -= fileWeight
	}
	return weight
}

// recogniseSets gives each set its pasts. It returns the load that is in no kept split, and the
// stage's number of reducers.
func (l *stageLister) recogniseSets(ctx context.Context, sets []dataSet, origins []origin, work load) (fresh load, reducers int, err error) {
	fresh = work
	keptByReducers := map[int]int64{}
	for i := range sets {
		set := &sets[i]
		set.keepsApart = l.job.Incremental
		var earlier []fileRecord
		if record := l.recalled.sources[origins[i].source]; record != nil {
			earlier = record.files
		}
		if len(earlier) == 0 && !l.job.Incremental {
			continue
		}
		if err := set.recognise(ctx, earlier); err != nil {
			return fresh, 0, err
		}
		for file, p := range set.pasts {
			for _, piece := range p.kept {
				weight := set.weighRecorded(file, piece)
				fresh.weight = max(fresh.weight-weight, minSplitWeight)
				keptByReducers[p.record.reducers] += weight
			}
		}
	}
	switch shuffle := l.stage.Shuffle; {
	case shuffle == nil:
	case shuffle.Reducers == 0 && l.job.Resume && l.recalled.reducers > 0:
		reducers = l.recalled.reducers
	default:
		reducers = work.steadyReducers(shuffle.Reducers, keptByReducers)
	}
	return fresh, reducers, nil
}

// steadyReducers keeps the number for which the most weight was mapped before, unless that weight
// is little to lose or the stage has far outgrown the number.
func (l load) steadyReducers(asked int, weights map[int]int64) int {
	best := l.reducers(asked)
	for earlier, weight := range weights {
		worthKeeping := earlier > 0 && weight >= l.weight/4 && l.weight/int64(earlier) <= 2*maxReducerWeight
		if asked == 0 && worthKeeping && (weight > weights[best] || weight == weights[best] && earlier > best) {
			best = earlier
		}
	}
	return best
}
