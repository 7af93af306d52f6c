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
	// Piece is an index into the pieces that Texts gives for the split.
	Piece int
	// Line counts the lines of that piece before the record, from its first record on.
	Line int64
	// Header marks the repeated header, which comes first.
	Header bool
}

// EachRecord visits, one at a time, the records that Feed writes for a format without pairing.
func EachRecord(ctx context.Context, format plan.Format, split plan.Split, visit func(Record) error) error {
	return withFeeder(ctx, format, func(f *feeder) error {
		text := 0
		for _, f.piece = range split.Pieces {
			err := f.withPiece(ctx, func() error { return f.visitPiece(ctx, &text, visit) })
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func withFeeder(ctx context.Context, format plan.Format, use func(*feeder) error) error {
	r, err := newReader(ctx, format, feedBytes)
	if err != nil {
		return err
	}
	defer r.memory.Release()
	return use(&feeder{reader: r, out: newEmitter(io.Discard, format)})
}

// visitPiece counts its texts on from texts.
func (f *feeder) visitPiece(ctx context.Context, texts *int, visit func(Record) error) error {
	if f.format.Kind == plan.PathsFormat {
		*texts++
		return visit(Record{Text: []byte(f.file.Location), Piece: *texts - 1})
	}
	hadHeader := f.header != nil
	return f.eachText(ctx, func(end int64) (err error) {
		at := Record{Piece: *texts}
		*texts++
		if !hadHeader && f.header != nil {
			hadHeader, err = true, visit(Record{Text: f.header, Piece: at.Piece, Line: -1, Header: true})
		}
		for err == nil && f.offset < end {
			next, err := f.next()
			if err != nil {
				return err
			}
			var isData bool
			if at.Text, isData, err = f.tidyRow(next.text); isData && err == nil {
				err = visit(at)
			}
			if err != nil {
				return err
			}
			at.Line += LineCount(f.format, next.text)
		}
		return err
	})
}

// NumbersByRecord reports whether places in files of the format go by record, as the files' lines mean nothing.
func NumbersByRecord(format plan.Format) bool {
	return format.Delimiter != "" && format.Delimiter != "\n" && format.Delimiter != "\r\n"
}

// LineCount is how far a record moves the number by which places in its file are told.
func LineCount(format plan.Format, text []byte) int64 {
	if NumbersByRecord(format) {
		return 1
	}
	return 1 + int64(bytes.Count(text, []byte{'\n'}))
}

// FirstLine gives the number that the first record of one of Texts' pieces has in its file, in which
// titles and a header count too. It may read the file up to the piece's end.
func FirstLine(ctx context.Context, format plan.Format, piece plan.Piece) (int64, error) {
	upToEnd := piece
	upToEnd.Start = 0
	if piece.Exact != nil {
		upToEnd.Exact = &plan.Extent{End: piece.Exact.End}
	}
	atStart := isWhole(piece) || piece.Start == 0 && piece.Exact == nil || piece.Exact != nil && piece.Exact.Start == 0
	preamble, all, err := countLines(ctx, format, upToEnd, !atStart)
	if err != nil || atStart {
		return preamble + 1, err
	}
	_, own, err := countLines(ctx, format, piece, true)
	return preamble + all - own + 1, err
}

// countLines gives the lines of the preamble of a piece's file and, if asked to, those of its records.
func countLines(ctx context.Context, format plan.Format, piece plan.Piece, withRecords bool) (preamble, records int64, err error) {
	err = withFeeder(ctx, format, func(f *feeder) error {
		f.piece = piece
		return f.with(piece.File, func() error {
			end, err := f.openPiece(ctx)
			preamble = f.preambleLines
			for withRecords && err == nil && f.offset < end {
				var next record
				if next, err = f.next(); err == nil {
					records += LineCount(format, next.text)
				}
			}
			if errors.Is(err, errEnd) {
				return nil
			}
			return err
		})
	})
	return preamble, records, err
}
