package input

import (
	"context"
	"errors"

	"sluice/internal/data/format"
	"sluice/internal/plan"
)

// A Head locates the first records of a file, from which `sluice check` makes small splits.
type Head struct {
	// Whole is set if the file has no more records.
	Whole bool
	file  plan.File
	// starts holds each record's offset, followed by the end of the last.
	starts            []int64
	seekable, crEnded bool
}

// ReadHead reads records from the start of a file until it has the given number of lines or bytes. In an archive it reads
// the first member that has records.
func ReadHead(ctx context.Context, settings plan.Format, file plan.File, lines int, bytes int64) (Head, error) {
	r := newReader(ctx, settings, inspectBytes)
	defer r.Release()
	file.Hash = "" // Otherwise reading a piece of the head would hash the whole file again.
	s, head := Inspector{reader: r}, Head{}
	err := r.withFile(file, func() (err error) {
		if err := r.detectCodec(ctx); err != nil {
			return err
		}
		head.seekable, err = s.openToSplit(ctx)
		if err != nil {
			return err
		}
		for {
			if err := head.read(&s, lines, bytes); err != nil {
				return err
			}
			more, err := r.nextStream(ctx)
			if !more || err != nil || head.Records() > 0 {
				head.Whole = head.Whole && !more
				return err
			}
			if err := r.chooseSyntax(ctx, decoded); err != nil {
				return err
			}
		}
	})
	return head, err
}

// read fills h from the stream that s has just opened.
func (h *Head) read(s *Inspector, lines int, bytes int64) error {
	h.file, h.crEnded, h.Whole = s.File, s.crEnded, false
	if s.Member != "" {
		h.file = s.MemberFile()
	}
	groups := format.NewGrouper(s.Name(), s.settings)
	_, err := s.skipPreamble()
	h.starts = []int64{0} // The first piece includes any title lines and header.
	for n := 0; err == nil; n++ {
		var next format.RawRecord
		next, err = s.Next()
		if err != nil {
			break
		}
		if startsRecord := groups == nil || groups.StartsRecord(next.Text); n > 0 && !startsRecord {
			h.starts[len(h.starts)-1] = s.Offset
		} else if n > 0 && (n >= lines || next.Offset >= bytes) {
			return nil
		} else {
			h.starts = append(h.starts, s.Offset)
		}
	}
	if errors.Is(err, format.ErrEnd) {
		h.Whole = true
		return nil
	}
	return err
}

// Splittable reports whether a large file of this kind would be split by size.
func (h Head) Splittable(settings plan.Format) bool {
	return h.seekable || SplitsWhenCompressed(h.file, settings)
}

// Records is the number of records in the head.
func (h Head) Records() int { return len(h.starts) - 1 }

// Piece returns the piece that holds records start up to end, counted from 0.
func (h Head) Piece(start, end int) plan.Piece {
	piece := plan.Piece{File: h.file, End: h.file.Size}
	if h.Whole && start == 0 && end == h.Records() {
		return piece
	}
	piece.CREnded = h.crEnded
	if h.seekable {
		piece.Start, piece.End = h.starts[start], h.starts[end]
	} else {
		piece.Exact = &plan.Extent{Start: h.starts[start], End: h.starts[end]}
	}
	return piece
}
