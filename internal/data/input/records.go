package input

import (
	"bytes"
	"context"
	"errors"
	"io"

	"sluice/internal/data/format"
	"sluice/internal/plan"
)

// A Record is one record as a mapper gets it. Text lacks the final LF, and is valid only during the callback.
type Record struct {
	Text []byte
	// Piece indexes the pieces that ExpandArchives returns for the split.
	Piece int
	// Line is the number of lines between the piece's first record and this one.
	Line int64
	// Header marks the repeated header, which comes first.
	Header bool
	// Continues marks a line that is in the same group as the one before it, such as a FASTQ read.
	Continues bool
}

// EachRecord calls visit for each record that Feed would write. Its Stats lack Lines and Bytes. The settings must have no
// Pairing.
func EachRecord(ctx context.Context, settings plan.Format, split plan.Split, visit func(Record) error) (Stats, error) {
	f := newFeeder(ctx, io.Discard, settings, feedBytes)
	err := f.visitSplit(ctx, split, visit)
	return Stats{Malformed: f.stats.Malformed, UnseenColumns: format.UnseenColumns(f.jsonRows)}, err
}

// EachMalformed calls visit for each row that Feed would leave out as malformed, with its text as it is in the file.
func EachMalformed(ctx context.Context, settings plan.Format, split plan.Split, visit func(Record) error) error {
	f := newFeeder(ctx, io.Discard, settings, feedBytes)
	f.onMalformed = visit
	return f.visitSplit(ctx, split, func(Record) error { return nil })
}

func (f *feeder) visitSplit(ctx context.Context, split plan.Split, visit func(Record) error) (err error) {
	streams := 0
	for i := 0; i < len(split.Pieces) && err == nil; i++ {
		f.piece = split.Pieces[i]
		err = f.withPiece(ctx, func() error { return f.visitPiece(ctx, &streams, visit) })
	}
	f.Release()
	if bad, ok := errors.AsType[*badRow](err); ok {
		return bad.describe(ctx, f.declared)
	}
	return err
}

// visitPiece visits one piece's records. It increments *streams for each file or archive member.
func (f *feeder) visitPiece(ctx context.Context, streams *int, visit func(Record) error) error {
	if f.settings.Kind == plan.PathsFormat {
		*streams++
		return visit(Record{Text: []byte(f.File.Location), Piece: *streams - 1})
	}
	hadHeader := f.header != nil
	return f.eachStream(ctx, func(end int64) (err error) {
		at := Record{Piece: *streams}
		*streams++
		if !hadHeader && f.header != nil {
			hadHeader, err = true, visit(Record{Text: f.header, Piece: at.Piece, Line: -1, Header: true})
		}
		for err == nil && f.Offset < end {
			next, err := f.Next()
			if err != nil {
				return err
			}
			lines := LineCount(f.settings, next.Text) // Visiting may look ahead, which overwrites the text.
			at.Text = next.Text
			if err := f.visitRecord(at, visit); err != nil {
				return err
			}
			at.Line += lines
		}
		return err
	})
}

// visitRecord visits a record, whose Text is as it is in the file, in the form that the mapper gets it.
func (f *feeder) visitRecord(at Record, visit func(Record) error) error {
	if f.rows != nil {
		return f.visitRow(at, visit)
	}
	text, isData, err := f.normalizeRow(at.Text)
	if !isData || err != nil {
		return err
	}
	at.Text = text
	return visit(at)
}

// NumbersByRecord reports whether messages locate input by record number, because line numbers would be meaningless.
func NumbersByRecord(settings plan.Format) bool {
	return settings.Delimiter != "" && settings.Delimiter != "\n" && settings.Delimiter != "\r\n"
}

// LineCount returns how much a record advances the line (or record) number.
func LineCount(settings plan.Format, text []byte) int64 {
	if NumbersByRecord(settings) {
		return 1
	}
	return 1 + int64(bytes.Count(text, []byte{'\n'}))
}

// FirstLine returns the line number, counting titles and headers, of the first record of a piece from ExpandArchives. It may
// read the file up to the piece's end.
func FirstLine(ctx context.Context, settings plan.Format, piece plan.Piece) (int64, error) {
	upToEnd := piece
	upToEnd.Start = 0
	if piece.Restart != nil { // A piece of a zstd frame must stay one, to end at the same block.
		upToEnd.Restart = &plan.Restart{}
	}
	if piece.Exact != nil {
		upToEnd.Exact = &plan.Extent{End: piece.Exact.End}
	}
	atStart := IsWhole(piece) || piece.Start == 0 && piece.Exact == nil || piece.Exact != nil && piece.Exact.Start == 0
	preamble, all, err := countLines(ctx, settings, upToEnd, !atStart)
	if err != nil || atStart {
		return preamble + 1, err
	}
	_, own, err := countLines(ctx, settings, piece, true)
	return preamble + all - own + 1, err
}

// countLines counts the lines in the preamble of a piece's file and, if withRecords is set, in the piece's records.
func countLines(ctx context.Context, settings plan.Format, piece plan.Piece, withRecords bool) (preamble, records int64, err error) {
	f := newFeeder(ctx, io.Discard, settings, feedBytes)
	defer f.Release()
	f.piece = piece
	err = f.withFile(piece.File, func() error {
		end, err := f.openPiece(ctx)
		preamble = f.preambleLines
		for withRecords && err == nil && f.Offset < end {
			var next format.RawRecord
			if next, err = f.Next(); err == nil {
				records += LineCount(settings, next.Text)
			}
		}
		if errors.Is(err, format.ErrEnd) {
			return nil
		}
		return err
	})
	return preamble, records, err
}
