package input

import (
	"context"
	"math"

	"sluice/internal/plan"
)

// An archive is one piece unless its members must be kept apart: for their names, their headers or
// lines_per_task, or to share out a large zip. Each piece then names a range of members.

// cutArchive goes through an archive whose first member is open.
func (s *surveyor) cutArchive(ctx context.Context, f *cutFile) error {
	f.pieces, f.headers = nil, nil
	// Only a zip that is not itself packed can be entered at any member.
	most := int64(math.MaxInt64)
	if s.packing == plan.Zip {
		most = s.file.Size / int64(len(f.cuts)+1)
	}
	var weights []int64
	for found := s.member != ""; found; {
		header, err := s.surveyStart(ctx, f)
		if err != nil {
			return err
		}
		pieces := []plan.Piece{{File: s.file}}
		if s.splitting.Lines > 0 {
			if pieces, err = s.cutByLines(false); err != nil {
				return err
			}
		}
		last := len(f.pieces) - 1
		if last >= 0 && s.splitting.Pack && s.splitting.Lines == 0 && weights[last] < most && header == f.headers[last] {
			joined := f.pieces[last].File.Reading.Members
			joined.Name, joined.Last, weights[last] = nil, s.position(), weights[last]+s.memberSize
			pieces = nil
		}
		for _, piece := range pieces {
			piece.File, piece.CREnded = s.memberFile(), s.crEnded
			f.pieces, f.headers = append(f.pieces, piece), append(f.headers, header)
			weights = append(weights, s.memberSize/int64(len(pieces))+1)
		}
		if found, err = s.nextText(ctx); err != nil {
			return err
		}
	}
	shareOut(s.file.Size, f.pieces, weights)
	return nil
}

// memberFile is the file, narrowed to the current member.
func (r *reader) memberFile() plan.File {
	file := r.file
	file.Reading.Members = &plan.Members{Name: []byte(r.member), First: r.position(), Last: r.position()}
	return file
}

// shareOut gives pieces consecutive ranges of a size, in proportion to their weights.
func shareOut(size int64, pieces []plan.Piece, weights []int64) {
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

// ExpandArchives gives a split with a piece for each file and each archive's member, which is how a Record's
// Piece counts. It reads archives through.
func ExpandArchives(ctx context.Context, format plan.Format, split plan.Split) (plan.Split, error) {
	if !format.ByContent() {
		return split, nil
	}
	r, err := newReader(ctx, format, surveyBytes)
	if err != nil {
		return split, err
	}
	defer r.memory.Release()
	var texts []plan.Piece
	for _, piece := range split.Pieces {
		if !isWhole(piece) {
			texts = append(texts, piece)
			continue
		}
		err := r.with(piece.File, func() error {
			err := r.openStart(ctx, piece.File.Size, decoded)
			for found := true; found && err == nil; found, err = r.nextText(ctx) {
				if r.member != "" {
					piece.File = r.memberFile()
				}
				texts = append(texts, piece)
			}
			return err
		})
		if err != nil {
			return split, err
		}
	}
	split.Pieces = texts
	return split, nil
}
