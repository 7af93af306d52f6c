package input

import (
	"context"
	"math"

	"sluice/internal/plan"
)

// An archive is normally one piece. It is divided if its members must go to different tasks because of their names,
// their headers or lines_per_task, or to read a large zip in parallel. Each piece then names a range of members.

// splitArchive divides an archive, whose first member is open, into pieces.
func (s *Inspector) splitArchive(ctx context.Context, f *FileSplit) error {
	f.Pieces, f.headers = nil, nil
	// Only a zip that is not itself compressed or nested allows random access to its members.
	most := int64(math.MaxInt64)
	if s.Codec == plan.Zip {
		most = s.File.Size / int64(len(f.Cuts)+1)
	}
	var weights []int64
	for found := s.Member != ""; found; {
		header, err := s.inspectStart(ctx, f)
		if err != nil {
			return err
		}
		pieces := []plan.Piece{{File: s.File}}
		if s.splitting.Lines > 0 {
			if pieces, err = s.splitByLines(false); err != nil {
				return err
			}
		}
		last := len(f.Pieces) - 1
		if last >= 0 && s.splitting.Pack && s.splitting.Lines == 0 && weights[last] < most && header == f.headers[last] {
			joined := f.Pieces[last].File.Reading.Members
			joined.Name, joined.Last, weights[last] = nil, s.Position(), weights[last]+s.MemberSize
			pieces = nil
		}
		for _, piece := range pieces {
			piece.File, piece.CREnded = s.MemberFile(), s.crEnded
			f.Pieces, f.headers = append(f.Pieces, piece), append(f.headers, header)
			weights = append(weights, s.MemberSize/int64(len(pieces))+1)
		}
		if found, err = s.nextStream(ctx); err != nil {
			return err
		}
	}
	divideSize(s.File.Size, f.Pieces, weights)
	return nil
}

// divideSize gives the pieces consecutive ranges of size, in proportion to their weights.
func divideSize(size int64, pieces []plan.Piece, weights []int64) {
	var total, before float64
	for _, weight := range weights {
		total += float64(weight)
	}
	for i, weight := range weights {
		pieces[i].Start = int64(math.Round(before / total * float64(size)))
		before += float64(weight)
		pieces[i].End = int64(math.Round(before / total * float64(size)))
	}
}

// ExpandArchives returns a split with one piece for each file and each archive member, which Record.Piece indexes. It reads
// every archive to its end.
func ExpandArchives(ctx context.Context, settings plan.Format, split plan.Split) (plan.Split, error) {
	if !settings.ByContent() {
		return split, nil
	}
	r := newReader(ctx, settings, inspectBytes)
	defer r.Release()
	var streams []plan.Piece
	for _, piece := range split.Pieces {
		if !IsWhole(piece) {
			streams = append(streams, piece)
			continue
		}
		err := r.withFile(piece.File, func() error {
			err := r.openStart(ctx, piece.File.Size, decoded)
			for found := true; found && err == nil; found, err = r.nextStream(ctx) {
				if r.Member != "" {
					piece.File = r.MemberFile()
				}
				streams = append(streams, piece)
			}
			return err
		})
		if err != nil {
			return split, err
		}
	}
	split.Pieces = streams
	return split, nil
}
