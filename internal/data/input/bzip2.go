package input

import (
	"context"
	"errors"
	"io"
	"slices"

	"sluice/internal/data/codec"
	"sluice/internal/plan"
)

// A bzip2 file is cut at any bytes, unread. A piece takes the blocks that start within it, from the
// end of the first terminator in their text to the end of the first one after their text.

// cutsByBlocks reports whether a file may be cut so, as far as its name and format show.
func cutsByBlocks(file plan.File, format plan.Format) bool {
	cutter := newCutter(format, false)
	return packingOf(file, format) == plan.Bzip2 && file.Reading.Cutoff == nil && newGrouping(file.Location, format) == nil &&
		format.Kind != plan.PathsFormat && cutter.startsAnywhere() &&
		format.Pairing != plan.KeyIsOffset && format.DropFromBytes == 0
}

// cutByBlocks makes a piece between each two cuts, unless the text cannot be entered midway.
func (s *surveyor) cutByBlocks(ctx context.Context, f *cutFile) error {
	if err := s.fingerprint(ctx); err != nil {
		return err
	}
	set, err := s.sniffCharset(ctx, s.file.Size)
	if err != nil || !set.cutsUndecoded(s.format) {
		return err
	}
	if err := s.openWhole(ctx, undecoded); err != nil {
		return err
	}
	cuts := f.cuts
	if s.format.TitleLines > 0 || s.format.Header != plan.NoHeader {
		if _, err := s.skipPreamble(); err != nil {
			return err
		}
		cuts = slices.DeleteFunc(slices.Clone(cuts), func(cut int64) bool { return cut < s.stored.read }) // The first piece keeps all of it.
	}
	f.pieces = nil
	var start int64
	for _, end := range append(cuts, s.file.Size) {
		f.pieces, start = append(f.pieces, plan.Piece{File: s.file, Start: start, End: end, CREnded: s.crEnded}), end
	}
	return nil
}

func (f *feeder) openBlocks(ctx context.Context) (err error) {
	piece := f.piece
	var set charset
	if piece.Start > 0 && f.format.Encoding != "" { // A mark overrides it.
		if set, err = f.sniffCharset(ctx, f.file.Size); err != nil {
			return err
		}
	}
	if piece.Start > 0 && f.needsHeader() {
		if err := f.openStart(ctx, f.file.Size, decoded); err != nil {
			return err
		}
		if err := f.feedPreamble(); err != nil {
			return err
		}
	}
	if err := f.openStored(ctx, piece.Start, f.file.Size); err != nil {
		return err
	}
	text := &blockText{tail: codec.NewBzip2Tail(&f.stored, piece.Start, piece.End), midway: piece.Start > 0}
	text.scanner = scanner{cutter: f.cutter, source: text.tail, buffer: make([]byte, min(len(f.buffer), surveyBytes))}
	if f.reset(text, 0); piece.Start > 0 {
		f.decode(set)
		return nil
	}
	if err := f.passMark(decoded); err != nil {
		return err
	}
	return f.feedPreamble()
}

// A blockText gives the whole records of one piece, with their terminators.
type blockText struct {
	scanner
	tail *codec.Bzip2Tail
	// midway is set until the end of the earlier piece's last record has been passed over.
	midway bool
	ready  []byte
	err    error
}

func (b *blockText) Read(p []byte) (int, error) {
	for len(b.ready) == 0 && b.err == nil {
		if b.ready, b.err = b.more(); errors.Is(b.err, errEnd) {
			b.err = io.EOF
		}
	}
	if len(b.ready) == 0 {
		return 0, b.err
	}
	n := copy(p, b.ready)
	b.ready = b.ready[n:]
	return n, nil
}

func (b *blockText) more() ([]byte, error) {
	switch {
	case b.midway:
		b.midway = false
		_, err := b.next()
		if err == nil && b.offset-int64(len(b.delimiter)) >= b.tail.Boundary() {
			err = errEnd // The next piece passes over the same terminator.
		}
		return nil, err
	case b.offset >= b.tail.Boundary():
		last, err := b.next()
		if err != nil {
			return nil, err
		}
		return last.text[:last.size], errEnd
	case len(b.window) > 0:
		own := b.window[:min(int64(len(b.window)), b.tail.Boundary()-b.offset)]
		b.advance(len(own))
		return own, nil
	case b.last:
		return nil, errEnd
	default:
		return nil, b.fill()
	}
}
