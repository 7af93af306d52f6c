package input

import (
	"context"
	"math"

	"sluice/internal/data/codec"
	"sluice/internal/data/input/unpack"
	"sluice/internal/plan"
)

// A gzip or zstd file that blocks.go cannot split is decompressed up to its last cut. That pass finds the record boundaries
// just as in a plain file, whatever the format, and a restart point before each (see codec.Mark). Each piece is then an
// exact range of the text, which a map reads from the restart point on.

const (
	// maxRestarts limits the size of a layout, since each restart point in a gzip file takes 32 KiB.
	maxRestarts = 1024
	// maxSkipRatio is how many times its own size a piece may have to decompress before its start.
	maxSkipRatio = 8
)

// SplitsAtRestarts reports whether a file is gzip or zstd, and may be split. Splitting it takes a pass over the file, so
// it is worth less than splitting others.
func SplitsAtRestarts(file plan.File, settings plan.Format) bool {
	return codec.HasRestarts(unpack.CodecOf(file, settings)) && settings.ByContent() && file.Reading.Cutoff == nil && !isDecoded(file, settings)
}

// splitAtRestarts makes a piece near each cut, unless the text has to be converted to UTF-8.
func (s *Inspector) splitAtRestarts(ctx context.Context, f *FileSplit) error {
	if err := s.fingerprint(ctx); err != nil {
		return err
	}
	set, err := s.detectCharset(ctx, s.File.Size)
	if err != nil || set.Encoding != nil {
		return err
	}
	decompressor := s.OuterDecompressor()
	defer func() { decompressor.Cuts = nil }()
	for i, step := 0, 1+len(f.Cuts)/maxRestarts; i < len(f.Cuts); i += step {
		decompressor.Cuts = append(decompressor.Cuts, f.Cuts[i])
	}
	if _, err := s.openToSplit(ctx); err != nil {
		return err
	}
	if err := s.skipToRecords(); err != nil {
		return err
	}

	pieces := []plan.Piece{{File: s.File, End: s.File.Size, Exact: &plan.Extent{End: math.MaxInt64}, CREnded: s.crEnded}}
	for i := 0; i < len(decompressor.Cuts); {
		target := s.Offset + inspectBytes
		if i < len(decompressor.Marks) {
			target = max(decompressor.Marks[i].Text, s.Offset+1)
		}
		boundary, err := s.nextBoundary(ctx, target)
		if err != nil {
			return err
		}
		if boundary == s.textEnd() {
			break
		}
		if i == len(decompressor.Marks) || decompressor.Marks[i].Text > boundary {
			continue
		}
		last, cut, restart := &pieces[len(pieces)-1], decompressor.Cuts[i], decompressor.Marks[i].Restart
		i++
		if cut-restart.Stored > maxSkipRatio*(cut-last.Start) {
			continue
		}
		last.End, last.Exact.End = cut, boundary
		pieces = append(pieces, plan.Piece{
			File: s.File, Start: cut, End: s.File.Size, Exact: &plan.Extent{Start: boundary, End: math.MaxInt64}, Restart: &restart, CREnded: s.crEnded,
		})
	}
	if len(pieces) > 1 {
		f.Pieces = pieces
	}
	return nil
}
