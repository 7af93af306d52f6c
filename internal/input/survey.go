package input

import (
	"context"
	"errors"
	"math"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"sluice/internal/codec"
	"sluice/internal/plan"
	"sluice/internal/store"
)

// surveyBytes is the size of a read in planning, which mostly wants a line here and there.
const surveyBytes = 32 << 10

// A headerID is a header's hash.
type headerID = xxh3.Uint128

// A surveyor reads what planning must know of a file: where records start, and its header.
type surveyor struct {
	*reader
	splitting plan.Splitting
	// cutsMade counts the pieces that all surveyors have cut by lines.
	cutsMade *atomic.Int64
}

func (s *surveyor) survey(ctx context.Context, f *cutFile) error {
	file, err := s.fingerprint(ctx, f.file, len(f.cuts) > 0)
	if err != nil {
		return classify(f.file, err)
	}
	f.pieces = []plan.Piece{{File: file, End: file.Size}}
	packsHeaders := s.format.Header == plan.RepeatHeader && s.splitting.Pack
	if s.format.Kind == plan.PathsFormat || len(f.cuts) == 0 && s.splitting.Lines == 0 && !packsHeaders {
		return nil
	}
	return s.with(file, func() error { return s.cut(ctx, f, packsHeaders) })
}

// fingerprint leaves out files not read, and compressed ones read whole, whose checksums show a rewrite.
func (s *surveyor) fingerprint(ctx context.Context, file plan.File, inPieces bool) (plan.File, error) {
	if file.Size == 0 || s.format.Kind == plan.PathsFormat || codec.Of(file.Location, s.format.Codecs) != "" && !inPieces {
		return file, nil
	}
	files, err := store.For(file.Location)
	if err != nil {
		return file, err
	}
	return files.Fingerprint(ctx, file)
}

func (s *surveyor) cut(ctx context.Context, f *cutFile, wantHeader bool) error {
	if wantHeader {
		if err := s.identifyHeader(ctx, f); err != nil || len(f.cuts) == 0 && s.splitting.Lines == 0 {
			return err
		}
	}
	if len(f.cuts) > 0 && cutsByBlocks(f.file, s.format) {
		return s.cutByBlocks(ctx, f)
	}
	_, seekable, err := s.seekable(ctx)
	if err != nil || !seekable && s.splitting.Lines == 0 {
		return err
	}
	how := decoded
	if seekable {
		how = undecoded
	}
	crEnded, err := s.openWhole(ctx, how)
	if err == nil {
		_, err = s.skipPreamble()
	}
	if err != nil {
		return err
	}
	if s.splitting.Lines > 0 {
		f.pieces, err = s.cutByLines(seekable)
	} else {
		f.pieces, err = s.cutNear(ctx, f.cuts)
	}
	for i := range f.pieces {
		f.pieces[i].CREnded = crEnded
	}
	return err
}

func (s *surveyor) identifyHeader(ctx context.Context, f *cutFile) error {
	if _, err := s.openWhole(ctx, decoded); err != nil {
		return err
	}
	header, err := s.skipPreamble()
	if header != nil {
		f.header = xxh3.Hash128(header.text)
	}
	return err
}

// cutNear cuts the file where the first record at or after each offset starts. The first piece
// keeps the preamble and at least one record.
func (s *surveyor) cutNear(ctx context.Context, cuts []int64) ([]plan.Piece, error) {
	var pieces []plan.Piece
	var start, nominalStart int64
	cuts = append(cuts, s.file.Size)
	targets := make([]int64, len(cuts))
	for i, target := range cuts {
		if s.splitting.BoundaryGoesBack && s.spanBegin == nil { // A span is in the split where it starts.
			target += int64(max(1, len(s.format.Delimiter))) // A delimiter that spans the cut counts too.
		}
		targets[i] = max(target, s.offset+1)
	}
	peeked, err := s.peek(ctx, targets)
	if err != nil {
		return nil, err
	}
	var end int64
	for i, cut := range cuts {
		if end = max(end, peeked[i]); targets[i] > end {
			if end, err = s.recordFrom(ctx, targets[i]); err != nil {
				return nil, err
			}
		}
		if s.splitting.BoundaryGoesBack {
			pieces = append(pieces, plan.Piece{File: s.file, Start: nominalStart, End: cut, Exact: &plan.Extent{Start: start, End: end}})
		} else if end > start {
			pieces = append(pieces, plan.Piece{File: s.file, Start: start, End: end})
		}
		start, nominalStart = end, cut
	}
	return pieces, nil
}

// recordFrom gives the offset of the first record that starts at or after target, which lies past
// the scanner's position, or else the file's size.
func (s *surveyor) recordFrom(ctx context.Context, target int64) (int64, error) {
	if target >= s.file.Size {
		return s.file.Size, nil
	}
	err := s.approach(ctx, target)
	for err == nil && s.offset < target {
		err = s.passWindow(target)
	}
	if errors.Is(err, errEnd) {
		return s.file.Size, nil
	}
	return s.offset, err
}

// approach jumps to just before target if the format allows. What is then taken for a record may
// be only the end of one, but it ends where a record does.
func (s *surveyor) approach(ctx context.Context, target int64) error {
	near := target - int64(len(s.delimiter))
	switch {
	case near <= s.offset || !s.startsAnywhere():
		return nil
	case near <= s.offset+int64(len(s.window)):
		s.advance(int(near - s.offset))
		return nil
	default:
		return s.openStored(ctx, near, s.file.Size)
	}
}

// passWindow passes over the window's records that start before target.
func (s *surveyor) passWindow(target int64) error {
	if lines := s.wholeLines(target - s.offset); s.isPlain(lines) {
		s.advance(len(lines))
	}
	for stop := min(target, s.offset+max(1, int64(len(s.window)))); s.offset < stop; {
		if s.spanBegin != nil {
			if err := s.seekSpan(); err != nil || s.offset >= target {
				return err
			}
		}
		if _, err := s.next(); err != nil {
			return err
		}
	}
	return nil
}

// cutByLines makes a piece of every so many records. A file without records has none.
func (s *surveyor) cutByLines(seekable bool) ([]plan.Piece, error) {
	var starts []int64
	for n := 0; ; n++ {
		next, err := s.next()
		if errors.Is(err, errEnd) {
			return s.piecesFrom(starts, seekable), nil
		}
		if err != nil {
			return nil, err
		}
		if n%s.splitting.Lines != 0 {
			continue
		}
		if n == 0 {
			next.offset = 0 // The first piece has the preamble.
		} else if s.cutsMade.Add(1) > maxCuts {
			return nil, tooManyCuts()
		}
		starts = append(starts, next.offset)
	}
}

// piecesFrom makes pieces that start at the given offsets of the text, which has been read to its end.
func (s *surveyor) piecesFrom(starts []int64, seekable bool) []plan.Piece {
	textSize := s.offset + int64(len(s.window))
	// Where the text is not what is stored, the stored size is shared out in proportion.
	stored := func(offset int64) int64 {
		return int64(math.Round(float64(offset) / float64(textSize) * float64(s.file.Size)))
	}
	pieces := make([]plan.Piece, len(starts))
	for i, start := range starts {
		end := textSize
		if i+1 < len(starts) {
			end = starts[i+1]
		}
		exact := &plan.Extent{Start: start, End: end}
		switch {
		case !seekable:
			start, end = stored(start), stored(end)
		case s.splitting.BoundaryGoesBack: // A boundary then lies one byte before its record.
			start, end = max(start-1, 0), end-1
		default:
			exact = nil
		}
		pieces[i] = plan.Piece{File: s.file, Start: start, End: end, Exact: exact}
	}
	return pieces
}
