package input

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"strings"

	"sluice/internal/fault"
	"sluice/internal/plan"
)

// feedBytes is the size of a read: it fills a pipe, and stays in the processor's cache.
const feedBytes = 256 << 10

// Stats measures what Feed read.
type Stats struct {
	// Lines counts records, but no title or header. Bytes is the stored size of the pieces, less
	// any half-written last line.
	Lines, Bytes int64
}

// Feed writes a split's records to w, in format.Framing(). It calls progress, which may be nil, with
// the stored bytes done so far. An error of w's is returned as it is. After any error, what was
// written is not to be used.
func Feed(ctx context.Context, w io.Writer, format plan.Format, split plan.Split, progress func(storedBytesDone int64)) (Stats, error) {
	return feed(ctx, w, format, split, progress, feedBytes)
}

func feed(ctx context.Context, w io.Writer, format plan.Format, split plan.Split, progress func(int64), bufferBytes int) (Stats, error) {
	r, err := newReader(ctx, format, bufferBytes)
	if err != nil {
		return Stats{}, err
	}
	defer r.memory.Release()
	if progress == nil {
		progress = func(int64) {}
	}
	f := feeder{reader: r, out: newEmitter(w, format), progress: progress}
	for _, f.piece = range split.Pieces {
		if err := f.withPiece(ctx, func() error { return f.feedPiece(ctx) }); err != nil {
			return f.stats, err
		}
		f.stats.Bytes += max(0, min(f.piece.End, storedEnd(f.piece.File))-f.piece.Start)
		progress(f.stats.Bytes)
	}
	return f.stats, f.out.flush()
}

type feeder struct {
	*reader
	out      *emitter
	progress func(int64)
	stats    Stats
	piece    plan.Piece
	// header is the one that was repeated, or nil.
	header []byte
	// tableHeader is the current table's, where a row that equals it is no data; or it is empty.
	tableHeader []byte
	// nextDataAt is the offset of the data that was found below a run of empty rows.
	nextDataAt int64
}

func (f *feeder) feedPiece(ctx context.Context) error {
	if f.format.Kind == plan.PathsFormat {
		return f.feedPath(ctx)
	}
	var done int64
	err := f.eachText(ctx, func(end int64) (err error) {
		for err == nil && f.offset < end {
			err = f.feedWindow(end)
			done = max(done, min(f.stored.read, f.piece.End-f.piece.Start))
			f.progress(f.stats.Bytes + done)
		}
		return err
	})
	endsEarly := errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, errOpenQuote) || errors.Is(err, errHalfCharacter)
	if f.out.err == nil && (endsEarly || err == nil && f.tookTail) {
		err = cmp.Or(f.checkFinished(ctx), err)
	}
	return cmp.Or(f.out.err, err)
}

// eachText moves to the first record of each text in the piece, and calls use with the offset at which to stop.
func (f *feeder) eachText(ctx context.Context, use func(end int64) error) error {
	f.tableHeader, f.nextDataAt = f.tableHeader[:0], 0
	end, err := f.openPiece(ctx)
	for {
		if err == nil {
			err = use(end)
		}
		if err != nil && !errors.Is(err, errEnd) {
			return err
		}
		if !isWhole(f.piece) {
			return nil
		}
		if found, err := f.nextText(ctx); !found || err != nil {
			return err
		}
		if err = f.chooseCutter(ctx, decoded); err == nil {
			err = f.feedPreamble()
		}
	}
}

func (f *feeder) feedPath(ctx context.Context) error {
	location := f.file.Location
	if strings.Contains(location, "\n") {
		return fault.New(fault.Final, "input %q has a newline in its name, so it cannot be given as a line", location)
	}
	if err := f.openStored(ctx, 0, 0); err != nil {
		return err
	}
	f.stats.Lines++
	return f.out.record([]byte(location), 0)
}

// openPiece moves to the piece's first record, and gives the offset at which to stop.
func (f *feeder) openPiece(ctx context.Context) (end int64, err error) {
	piece := f.piece
	if isWhole(piece) {
		if err := f.openWhole(ctx, decoded); err != nil {
			return 0, err
		}
		return math.MaxInt64, f.feedPreamble()
	}
	f.cutter = newCutter(f.format, piece.CREnded)
	if piece.Exact == nil && packingOf(piece.File, f.format) == plan.Bzip2 {
		return math.MaxInt64, f.openBlocks(ctx)
	}
	extent := plan.Extent{Start: piece.Start, End: piece.End}
	if piece.Exact != nil {
		extent = *piece.Exact
	}
	set, seekable, err := f.seekable(ctx)
	if err != nil {
		return 0, err
	}
	if seekable {
		return math.MaxInt64, f.seekTo(ctx, extent, set)
	}
	return extent.End, f.readUpTo(ctx, extent.Start)
}

// isWhole reports whether a piece is all of a file, or all of some members.
func isWhole(piece plan.Piece) bool {
	return piece.Exact == nil && (piece.Start == 0 && piece.End == piece.File.Size || piece.File.Reading.Members != nil)
}

// needsHeader reports whether a piece from the middle of a file must read the file's header first.
func (f *feeder) needsHeader() bool {
	return f.format.Header == plan.RepeatHeader || f.format.Header == plan.SkipHeader && f.isTable()
}

func (f *feeder) seekTo(ctx context.Context, extent plan.Extent, set charset) error {
	if extent.Start == 0 || f.needsHeader() {
		if err := f.openStart(ctx, extent.End, decoded); err != nil {
			return err
		}
		if err := f.feedPreamble(); err != nil || extent.Start == 0 {
			return err
		}
	}
	err := f.openStored(ctx, extent.Start, extent.End)
	f.decode(set)
	return err
}

func (f *feeder) readUpTo(ctx context.Context, start int64) error {
	err := f.openStart(ctx, f.file.Size, decoded)
	if err == nil {
		err = f.feedPreamble()
	}
	for err == nil && f.offset+int64(len(f.window)) < start && !f.last {
		f.advance(len(f.window))
		err = f.fill()
	}
	f.advance(int(min(max(0, start-f.offset), int64(len(f.window)))))
	return err
}

func (f *feeder) feedPreamble() error {
	f.tableHeader, f.nextDataAt = f.tableHeader[:0], 0
	header, err := f.skipPreamble()
	if header == nil {
		return err
	}
	text := f.unquoted(header.text)
	if f.isTable() && bytes.ContainsAny(text, usualDelimiters+f.format.CSVDelimiter) { // A lone name may well be a value too.
		f.tableHeader = append(f.tableHeader, text...)
	}
	switch {
	case f.format.Header != plan.RepeatHeader:
		return nil
	case f.header == nil:
		f.header = append([]byte{}, text...)
		return f.out.record(text, header.offset)
	case !bytes.Equal(f.header, text):
		return fault.New(fault.Final, "input %s: its header differs from that of the files before it in the task", f.textName())
	default:
		return nil
	}
}

// feedWindow passes on the window's whole lines in one write if they need no change, and else one
// record at a time, up to the one that crosses the end of the window.
func (f *feeder) feedWindow(end int64) error {
	lines := f.wholeLines(end - f.offset)
	if len(lines) > 0 && f.format.Pairing == plan.Unpaired && f.dropFrom == 0 && f.isPlain(lines) && f.areAllData(lines) {
		f.stats.Lines += int64(bytes.Count(lines, []byte("\n")))
		f.advance(len(lines))
		if err := f.out.lines(lines); err != nil || f.last || f.offset == end {
			return err
		}
		return f.fill()
	}
	for stop := min(end, f.offset+max(1, int64(len(f.window)))); f.offset < stop; {
		next, err := f.next()
		if err != nil || next.offset >= end { // The next span may lie beyond a gap.
			return err
		}
		if f.dropFrom > 0 && next.size >= int64(f.dropFrom) {
			continue
		}
		if f.marked && next.offset == int64(len(utf8Mark)) {
			next.offset = 0 // The first record starts with the file.
		}
		text, isData, err := f.tidyRow(next.text)
		if err != nil {
			return err
		}
		if !isData {
			continue
		}
		f.stats.Lines++
		if err := f.out.record(text, next.offset); err != nil {
			return err
		}
	}
	return nil
}
