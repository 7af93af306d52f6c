package input

import (
	"context"
	"errors"

	"sluice/internal/plan"
)

// A Head is the first records of a file.
type Head struct {
	// Whole says that the file has no more.
	Whole bool
	file  plan.File
	// starts holds each record's offset, and then where the last one ends.
	starts            []int64
	seekable, crEnded bool
}

// ReadHead takes records from a file's start until it has so many lines, or so many bytes. Of an
// archive it takes the first member that has any.
func ReadHead(ctx context.Context, format plan.Format, file plan.File, lines int, bytes int64) (Head, error) {
	r, err := newReader(ctx, format, surveyBytes)
	if err != nil {
		return Head{}, err
	}
	defer r.memory.Release()
	file.Hash = "" // A piece of the head would have all of the file hashed again.
	s, head := surveyor{reader: r}, Head{}
	err = r.with(file, func() error {
		if err := r.recognise(ctx); err != nil {
			return err
		}
		if head.seekable, err = s.openToCut(ctx); err != nil {
			return err
		}
		for {
			if err := head.read(&s, lines, bytes); err != nil {
				return err
			}
			more, err := r.nextText(ctx)
			if !more || err != nil || head.Records() > 0 {
				head.Whole = head.Whole && !more
				return err
			}
			if err := r.chooseCutter(ctx, decoded); err != nil {
				return err
			}
		}
	})
	return head, err
}

// read takes the head of the text that the surveyor is at the start of.
func (h *Head) read(s *surveyor, lines int, bytes int64) error {
	h.file, h.crEnded, h.Whole = s.file, s.crEnded, false
	if s.member != "" {
		h.file = s.memberFile()
	}
	groups := newGrouping(s.textName(), s.format)
	_, err := s.skipPreamble()
	h.starts = []int64{0} // The first record's piece has the preamble.
	for n := 0; err == nil; n++ {
		var next record
		if next, err = s.next(); err != nil {
			break
		}
		if startsRecord := groups == nil || groups.add(next.text); n > 0 && !startsRecord {
			h.starts[len(h.starts)-1] = s.offset
		} else if n > 0 && (n >= lines || next.offset >= bytes) {
			return nil
		} else {
			h.starts = append(h.starts, s.offset)
		}
	}
	if errors.Is(err, errEnd) {
		h.Whole = true
		return nil
	}
	return err
}

// Splittable reports whether a file like this one is split by size, once it is large.
func (h Head) Splittable(format plan.Format) bool { return h.seekable || cutsByBlocks(h.file, format) }

// Records is their number.
func (h Head) Records() int { return len(h.starts) - 1 }

// Piece is the records from start up to end, counted from 0.
func (h Head) Piece(start, end int) plan.Piece {
	piece := plan.Piece{File: h.file, End: h.file.Size}
	if h.Whole && start == 0 && end == h.Records() {
		return piece
	}
	if piece.CREnded = h.crEnded; h.seekable {
		piece.Start, piece.End = h.starts[start], h.starts[end]
	} else {
		piece.Exact = &plan.Extent{Start: h.starts[start], End: h.starts[end]}
	}
	return piece
}
