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

// ReadHead takes records from a file's start until it has so many, or so many bytes.
func ReadHead(ctx context.Context, format plan.Format, file plan.File, records int, bytes int64) (Head, error) {
	head := Head{file: file}
	r, err := newReader(format, surveyBytes)
	if err != nil {
		return head, err
	}
	err = r.with(file, func() (err error) {
		if _, head.seekable, err = r.seekable(ctx); err != nil {
			return err
		}
		how := decoded
		if head.seekable {
			how = undecoded
		}
		if head.crEnded, err = r.openWhole(ctx, how); err == nil {
			_, err = r.skipPreamble()
		}
		// The first record's piece has the preamble.
		for head.starts = []int64{0}; err == nil; {
			full := head.Records() > 0 && (head.Records() >= records || r.offset >= bytes)
			if _, err = r.next(); err == nil && full {
				return nil
			} else if err == nil {
				head.starts = append(head.starts, r.offset)
			}
		}
		if head.Whole = errors.Is(err, errEnd); head.Whole {
			return nil
		}
		return err
	})
	return head, err
}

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
