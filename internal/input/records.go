package input

import (
	"bytes"
	"context"
	"errors"
	"io"

	"sluice/internal/plan"
)

// A Record is one that a mapper gets. Its Text lacks the LF that follows it, and is valid only
// during the call that is given it.
type Record struct {
	Text []byte
	// Piece is an index into the split's pieces.
	Piece int
	// Header marks the repeated header, which comes first.
	Header bool
}

// EachRecord visits, one at a time, the records that Feed writes for a format without pairing.
func EachRecord(ctx context.Context, format plan.Format, split plan.Split, visit func(Record) error) error {
	r, err := newReader(format, feedBytes)
	f := feeder{reader: r, out: newEmitter(io.Discard, format)}
	for i := 0; i < len(split.Pieces) && err == nil; i++ {
		f.piece = split.Pieces[i]
		err = f.with(f.piece.File, func() error {
			return f.visitPiece(ctx, func(text []byte, header bool) error { return visit(Record{text, i, header}) })
		})
	}
	return err
}

func (f *feeder) visitPiece(ctx context.Context, visit func(text []byte, header bool) error) error {
	if f.format.Kind == plan.PathsFormat {
		return visit([]byte(f.file.Location), false)
	}
	hadHeader := f.header != nil
	end, err := f.openPiece(ctx)
	if err == nil && !hadHeader && f.header != nil {
		err = visit(f.header, true)
	}
	for err == nil && f.offset < end {
		var next record
		if next, err = f.next(); err == nil {
			err = visit(next.text, false)
		}
	}
	if errors.Is(err, errEnd) {
		return nil
	}
	return err
}

// CountsRecords reports whether places in files of the format go by record, as the files' lines mean nothing.
func CountsRecords(format plan.Format) bool {
	return format.Delimiter != "" && format.Delimiter != "\n" && format.Delimiter != "\r\n"
}

// Length is how far a record moves the number by which places in its file are told.
func Length(format plan.Format, text []byte) int64 {
	if CountsRecords(format) {
		return 1
	}
	return 1 + int64(bytes.Count(text, []byte{'\n'}))
}

// FirstLine gives the number that a piece's first record has in its file, in which titles and a
// header count too. It may read the file up to the piece's end.
func FirstLine(ctx context.Context, format plan.Format, piece plan.Piece) (int64, error) {
	atStart := piece.Start == 0 && (piece.Exact == nil || piece.Exact.Start == 0)
	if atStart && format.Header == plan.NoHeader {
		return int64(format.TitleLines) + 1, nil
	}
	upToEnd, withHeader := piece, format
	if upToEnd.Start, withHeader.Header = 0, plan.NoHeader; piece.Exact != nil {
		upToEnd.Exact = &plan.Extent{End: piece.Exact.End}
	}
	all, err := lengthOf(ctx, withHeader, upToEnd)
	if err != nil {
		return 0, err
	}
	own, err := lengthOf(ctx, format, piece)
	return int64(format.TitleLines) + all - own + 1, err
}

func lengthOf(ctx context.Context, format plan.Format, piece plan.Piece) (int64, error) {
	if format.Header == plan.RepeatHeader {
		format.Header = plan.SkipHeader
	}
	var lines lineCounter
	stats, err := Feed(ctx, &lines, format, plan.Split{Pieces: []plan.Piece{piece}}, nil)
	if CountsRecords(format) {
		return stats.Lines, err
	}
	return int64(lines), err
}

type lineCounter int64

func (c *lineCounter) Write(p []byte) (int, error) {
	*c += lineCounter(bytes.Count(p, []byte{'\n'}))
	return len(p), nil
}
