package input

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math"

	"golang.org/x/sync/errgroup"

	"sluice/internal/data/format"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/stores"
)

// splitNear ends a piece at the first record boundary at or after each cut (a target offset). The first piece has any
// title lines and header, and at least one record. For "a\nbbb\nc\n" and a cut at 3, the pieces are bytes 0 to 6 and 6
// to 8.
func (s *Inspector) splitNear(ctx context.Context, cuts []int64) ([]plan.Piece, error) {
	var pieces []plan.Piece
	var start, nominalStart int64
	cuts = append(cuts, s.File.Size)
	targets := make([]int64, len(cuts))
	for i, target := range cuts {
		if s.splitting.InclusiveEnd && s.SpanBegin == nil { // A record between SpanBegin and SpanEnd belongs to the split in which it starts.
			target += int64(max(1, len(s.settings.Delimiter))) // A delimiter that straddles the cut belongs to the earlier split.
		}
		targets[i] = max(target, s.Offset+1)
	}
	prefetched, err := s.prefetchBoundaries(ctx, targets)
	if err != nil {
		return nil, err
	}
	var end int64
	for i, cut := range cuts {
		end = max(end, prefetched[i])
		if targets[i] > end {
			if end, err = s.nextBoundary(ctx, targets[i]); err != nil {
				return nil, err
			}
		}
		if s.splitting.InclusiveEnd {
			pieces = append(pieces, plan.Piece{File: s.File, Start: nominalStart, End: cut, Exact: &plan.Extent{Start: start, End: end}})
		} else if end > start {
			pieces = append(pieces, plan.Piece{File: s.File, Start: start, End: end})
		}
		start, nominalStart = end, cut
	}
	return pieces, nil
}

// textEnd is the offset that stands for the end of the open stream: the file's size, unless it is being decompressed.
func (s *Inspector) textEnd() int64 {
	if s.Depth > 0 {
		return math.MaxInt64
	}
	return s.File.Size
}

// nextBoundary returns the offset of the first record that starts at or after target, or else textEnd. The target must be
// past the scanner's position.
func (s *Inspector) nextBoundary(ctx context.Context, target int64) (int64, error) {
	if target >= s.textEnd() {
		return s.textEnd(), nil
	}
	if s.grouper != nil {
		return s.nextGroupBoundary(ctx, target)
	}
	err := s.seekNear(ctx, target)
	for err == nil && s.Offset < target {
		err = s.skipWindow(target)
	}
	if errors.Is(err, format.ErrEnd) {
		return s.textEnd(), nil
	}
	return s.Offset, err
}

// nextGroupBoundary is nextBoundary for records of several lines. It consumes the first line of the record that it finds.
func (s *Inspector) nextGroupBoundary(ctx context.Context, target int64) (int64, error) {
	var err error
	// After a seek, the first line may be partial and the second is needed as context, so neither can start a piece. A
	// target that is a boundary from a previous run must be found again, so in that case seek well before it.
	const runUpBytes = 256 << 10
	landing := target
	if s.keepsCuts {
		landing -= runUpBytes
	}
	if s.grouper.Needs() == format.PreviousLine && s.Depth == 0 && landing > s.Offset+int64(len(s.Window)) {
		if err = s.seekNear(ctx, landing); err == nil {
			_, err = s.Next() // Skip what may be only the end of a line.
		}
		target = max(target, s.Offset+1) // The grouper needs the next line as context, so it cannot be the boundary.
	}
	for tried := int64(0); err == nil; {
		if s.Offset >= tried && s.grouper.Needs() == format.LinesWithQuotes {
			lines := s.WholeLines(max(0, target-s.Offset))
			tried = s.Offset + int64(len(lines))
			if bytes.IndexByte(lines, '"') < 0 {
				s.Advance(len(lines))
			} else if s.searchesForHeader() {
				s.Advance(s.RegularRows(lines))
			}
		}
		var line format.RawRecord
		line, err = s.Next()
		if err == nil && s.grouper.StartsRecord(line.Text) && line.Offset >= target {
			return line.Offset, nil
		}
	}
	if errors.Is(err, format.ErrEnd) {
		return s.textEnd(), nil
	}
	return 0, err
}

// seekNear seeks to just before target, if the syntax allows. The next record may then be partial, but it ends at a real
// boundary.
func (s *Inspector) seekNear(ctx context.Context, target int64) error {
	near := target - int64(len(s.Delimiter))
	switch {
	case near <= s.Offset || !s.CanResync() || s.Depth > 0:
		return nil
	case near <= s.Offset+int64(len(s.Window)):
		s.Advance(int(near - s.Offset))
		return nil
	default:
		return s.openStored(ctx, near, s.File.Size)
	}
}

// skipWindow skips the buffered records that start before target.
func (s *Inspector) skipWindow(target int64) error {
	if lines := s.WholeLines(target - s.Offset); s.IsPlain(lines) {
		s.Advance(len(lines))
	}
	for stop := min(target, s.Offset+max(1, int64(len(s.Window)))); s.Offset < stop; {
		if s.SpanBegin != nil {
			if err := s.SeekSpan(); err != nil || s.Offset >= target {
				return err
			}
		}
		if _, err := s.Next(); err != nil {
			return err
		}
	}
	return nil
}

// splitByLines makes a piece of every lines_per_task lines, extended to the end of a record. A file with no records has no
// pieces.
func (s *Inspector) splitByLines(seekable bool) ([]plan.Piece, error) {
	var starts []int64
	for n := 0; ; n++ {
		next, err := s.Next()
		if errors.Is(err, format.ErrEnd) {
			return s.piecesFrom(starts, seekable), nil
		}
		if err != nil {
			return nil, err
		}
		startsRecord := s.grouper == nil || s.grouper.StartsRecord(next.Text)
		if len(starts) > 0 && (n < s.splitting.Lines || !startsRecord) {
			continue
		}
		n = 0
		if len(starts) == 0 {
			next.Offset = 0 // The first piece includes any title lines and header.
		} else if s.cutsMade.Add(1) > MaxCuts {
			return nil, TooManyCutsError()
		}
		starts = append(starts, next.Offset)
	}
}

// piecesFrom makes pieces that start at the given offsets of a stream that has been read to its end.
func (s *Inspector) piecesFrom(starts []int64, seekable bool) []plan.Piece {
	textSize := s.Offset + int64(len(s.Window))
	// Offsets in decompressed or transcoded text do not match those in the stored file, so scale them in proportion to
	// the two sizes.
	stored := func(offset int64) int64 {
		return int64(math.Round(float64(offset) / float64(textSize) * float64(s.File.Size)))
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
		case s.splitting.InclusiveEnd: // Hadoop's NLineInputFormat puts a boundary one byte before its record.
			start, end = max(start-1, 0), end-1
		default:
			exact = nil
		}
		pieces[i] = plan.Piece{File: s.File, Start: start, End: end, Exact: exact}
	}
	return pieces
}

// prefetchBoundaries finds the first record boundary at or after each target in a remote file, or zero if none is near. It
// reads concurrently, because a large file has thousands of cuts and each read waits for the server.
func (s *Inspector) prefetchBoundaries(ctx context.Context, targets []int64) ([]int64, error) {
	const readBytes, readsAtOnce = 16 << 10, 8
	starts := make([]int64, len(targets))
	files, err := stores.For(s.File.Location)
	if err != nil || !storage.IsURL(s.File.Location) || !s.CanResync() || s.grouper != nil {
		return starts, err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readsAtOnce)
	for i, target := range targets {
		near := target - int64(len(s.Delimiter))
		if near <= s.Offset || target >= s.File.Size || ctx.Err() != nil {
			continue
		}
		group.Go(func() error {
			r, err := files.Open(ctx, s.File, near, near+readBytes)
			if err != nil {
				return err
			}
			data, err := io.ReadAll(r)
			if _, size := s.FindEnd(data, false); size > 0 {
				starts[i] = near + int64(size)
			}
			return errors.Join(err, r.Close())
		})
	}
	return starts, group.Wait()
}
