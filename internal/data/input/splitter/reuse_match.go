package splitter

import (
	"context"
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"

	"sluice/internal/data/input"
	"sluice/internal/data/input/contenthash"
	"sluice/internal/plan"
)

// Cached map output can be reused only by a map with exactly the same split. So an incremental or resumed run first finds
// the previous splits whose pieces are all still present, unchanged and adjacent. It keeps those, and splits only the data
// between them afresh. If the last run had the splits [a b] [c d], and since then c has changed and e is new, then [a b] is
// kept, and c, d and e are split and packed again.

const (
	headBytes = 2 << 10
	// Beyond maxLightSplits small splits, fetching their outputs costs more than mapping the data again in fewer tasks.
	maxLightSplits = 2048
	// Each append to a file adds a piece. Once there are maxTailPieces, those under smallPieceBytes are merged and mapped
	// again. New input is never cut that small, so merged pieces are not split again.
	maxTailPieces   = 8
	smallPieceBytes = minSplitWeight / 2
	// In a continuous run, a file's last watchTailPieces pieces are merged if together they have at most
	// watchTailBytes.
	watchTailPieces, watchTailBytes = 3, 64 << 10
)

// A fileMatch relates a file to the previous run's layout.
type fileMatch struct {
	// previous is the file's layout in the previous run, or nil for a new file. If it is set but unchanged is false,
	// the file has grown or was edited.
	previous  *fileLayout
	unchanged bool
	// kept lists the previous pieces that are intact. keepWholeSplits reduces it to the pieces of intact splits.
	kept []pieceLayout
	// unterminated is set for a new or changed file whose last line is read but has no newline.
	unterminated bool
	// head is the value to save as fileLayout.Head.
	head uint64
}

// A layoutIndex finds the previous layout of a file that has changed.
type layoutIndex struct {
	byLocation, byHead map[uint64]*fileLayout
}

func indexLayouts(records []fileLayout) layoutIndex {
	index := layoutIndex{map[uint64]*fileLayout{}, map[uint64]*fileLayout{}}
	for i := range slices.Backward(records) { // The newest entries are first, so going backward lets them win.
		record := &records[i]
		if record.Location != 0 {
			index.byLocation[record.Location], index.byHead[record.Head] = record, record
		}
	}
	return index
}

// match fills d.matches from the previous run's files.
func (d *fileSet) match(ctx context.Context, earlier []fileLayout) error {
	d.matches = make([]fileMatch, len(d.files))
	index := indexLayouts(earlier)
	byVersion := make(map[uint64]int, len(earlier))
	for at, record := range slices.Backward(earlier) {
		byVersion[record.Version] = at
	}
	next := 0
	for i, file := range d.files {
		// If several entries have equal content, as empty files do, prefer the next in order.
		version := contenthash.Version(file)
		at, known := next, next < len(earlier) && earlier[next].Version == version
		if !known {
			at, known = byVersion[version]
		}
		if known {
			d.matches[i] = fileMatch{previous: &earlier[at], unchanged: true, kept: earlier[at].Pieces, head: earlier[at].Head}
			next = at + 1
		}
	}
	err := d.eachFile(ctx, func(ctx context.Context, _ *input.Inspector, i int) error {
		if d.matches[i].unchanged || !input.CanHashPieces(d.files[i], d.Format) || d.Splitting.Lines > 0 {
			return nil
		}
		return input.ClassifyError(d.files[i], d.matchChanged(ctx, i, index))
	})
	if err == nil {
		d.keepWholeSplits()
	}
	return err
}

// matchChanged finds the pieces that a changed file shares with the previous file of the same name or, for a rotated log,
// with a previous file that had the same first bytes.
func (d fileSet) matchChanged(ctx context.Context, i int, index layoutIndex) error {
	file, p := d.files[i], &d.matches[i]
	head, err := contenthash.ReadRange(ctx, file, 0, min(headBytes, int64(1)<<(bits.Len64(uint64(file.Size))-1)), nil)
	if err != nil {
		return err
	}
	p.head = xxh3.Hash(head)
	if file.Size > minBytesBeforeLastLine && file.Reading.Cutoff == nil && d.Format.Delimiter == "" {
		last, err := contenthash.ReadRange(ctx, file, file.Size-1, file.Size, nil)
		if err != nil {
			return err
		}
		p.unterminated = last[0] != '\n'
	}
	candidates := []*fileLayout{index.byLocation[xxh3.HashString(file.Location)]}
	for length := len(head); length > 0; length /= 2 {
		candidates = append(candidates, index.byHead[xxh3.Hash(head[:length])])
	}
	p.previous = candidates[0]
	hasher := contenthash.RangeHasher{File: file, Blocks: d.blockHashes[i]}
	for _, record := range candidates {
		if record == nil {
			continue
		}
		for _, piece := range record.Pieces {
			if piece.End > input.StoredEnd(file) {
				break
			}
			now, err := hasher.HashRange(ctx, piece.Start, piece.End)
			if err != nil {
				return err
			}
			if xxh3.HashString(now.Hash) == piece.Hash && piece.End > piece.Start {
				p.kept = append(p.kept, piece)
			}
		}
		if len(p.kept) > 0 {
			p.previous, p.kept = record, d.withoutLongTail(p.kept)
			return nil
		}
	}
	return nil
}

// withoutLongTail keeps appends from leaving a file with ever more small pieces. If a grown file ends in many pieces
// of similar size, it drops them from those to reuse, so that they are merged and mapped again. As in a log-structured
// merge, a byte is mapped again only when its piece grows severalfold, and the number of small pieces grows with the
// logarithm of the number of appends.
func (d fileSet) withoutLongTail(pieces []pieceLayout) []pieceLayout {
	most := int64(maxTailPieces * smallPieceBytes)
	if d.Splitting.Size > 0 {
		most = min(most, d.Splitting.Size)
	}
	end := pieces[len(pieces)-1].End
	// Continuous runs see appends all day, and each map costs time in every run, so they merge tiny pieces sooner.
	for i := 0; d.continuous && d.Splitting.Size == 0 && i+watchTailPieces <= len(pieces); i++ {
		if end-pieces[i].Start <= watchTailBytes {
			return pieces[:i]
		}
	}
	for i := 0; i+maxTailPieces <= len(pieces); i++ {
		size, after := pieces[i].End-pieces[i].Start, end-pieces[i].End
		if size < smallPieceBytes && size+after <= most && 4*size <= after {
			return pieces[:i]
		}
	}
	return pieces
}

// keepWholeSplits keeps only the pieces of previous splits that are complete and have no new data between their pieces.
func (d fileSet) keepWholeSplits() {
	type member struct {
		file  int
		piece pieceLayout
	}
	var open []member
	var whole [][]member
	for i := range d.matches {
		p := &d.matches[i]
		var covered int64
		for _, piece := range p.kept {
			follows := len(open) > 0 && open[0].piece.Split == piece.Split && (p.unchanged || piece.Start == covered)
			if !follows || piece.Position == 0 {
				open = nil
			}
			if piece.Position == int64(len(open)) {
				open = append(open, member{i, piece})
			} else {
				open = nil
			}
			if len(open) > 0 && int64(len(open)) == piece.SplitPieces {
				whole, open = append(whole, open), nil
			}
			covered = piece.End
		}
		if !p.unchanged && (len(p.kept) == 0 || covered < input.StoredEnd(d.files[i])) {
			open = nil
		}
		p.kept = nil
	}
	isLight := func(split []member) bool {
		var weight int64
		for _, m := range split {
			weight += d.weighPrevious(m.file, m.piece)
		}
		return weight < minSplitWeight && (d.Splitting.Size == 0 || weight < d.Splitting.Size/4)
	}
	if d.incremental && d.Splitting.Pack && d.Splitting.Lines == 0 {
		if heavy := slices.DeleteFunc(slices.Clone(whole), isLight); len(whole)-len(heavy) > maxLightSplits {
			whole = heavy
		}
	}
	for _, split := range whole {
		for _, m := range split {
			d.matches[m.file].kept = append(d.matches[m.file].kept, m.piece)
		}
	}
}

func (d fileSet) weighPrevious(file int, piece pieceLayout) int64 {
	weight := weighPiece(plan.Piece{File: d.files[file], Start: piece.Start, End: piece.End}, d.Format)
	if piece.Start > 0 && d.Format.Kind != plan.PathsFormat {
		weight -= fileWeight
	}
	return weight
}

// matchPrevious matches every fileSet against the previous run. It returns the workload that is not in reused splits,
// and the stage's number of reducers.
func (l *stagePlanner) matchPrevious(ctx context.Context, sets []fileSet, work workload) (fresh workload, reducers int, err error) {
	fresh = work
	keptByReducers := map[int]int64{}
	for i := range sets {
		set := &sets[i]
		set.incremental, set.continuous = l.job.Incremental, l.job.Continuous
		var earlier []fileLayout
		if record := l.previous.sources[set.source]; record != nil {
			earlier = record.Files
		}
		if len(earlier) == 0 && !l.job.Incremental {
			continue
		}
		if err := set.match(ctx, earlier); err != nil {
			return fresh, 0, err
		}
		for file, p := range set.matches {
			for _, piece := range p.kept {
				weight := set.weighPrevious(file, piece)
				fresh.weight = max(fresh.weight-weight, minSplitWeight)
				keptByReducers[p.previous.Reducers] += weight
			}
		}
	}
	switch shuffle := l.stage.Shuffle; {
	case shuffle == nil:
	case shuffle.Reducers == 0 && l.job.Resume && l.previous.Reducers > 0:
		reducers = l.previous.Reducers
	default:
		reducers = work.stableReducers(shuffle.Reducers, keptByReducers)
	}
	return fresh, reducers, nil
}

// stableReducers returns the reducer count with which most of the reusable map output was written, because changing
// the count invalidates that output. It chooses a new count if little would be lost, or if the stage has far outgrown
// the old one.
func (l workload) stableReducers(asked int, weights map[int]int64) int {
	best := l.reducers(asked)
	for earlier, weight := range weights {
		worthKeeping := earlier > 0 && weight >= l.weight/4 && l.weight/int64(earlier) <= 2*maxReducerWeight
		if asked == 0 && worthKeeping && (weight > weights[best] || weight == weights[best] && earlier > best) {
			best = earlier
		}
	}
	return best
}
