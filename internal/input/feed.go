package input

import (
	"bytes"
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
	// Lines counts records, but no title or header. Bytes is the stored size of the pieces.
	Lines, Bytes int64
}

// Feed writes a split's records to w, in format.Framing(). It calls progress, which may be nil, with
// the stored bytes done so far. An error of w's is returned as it is. After any error, what was
// written is not to be used.
func Feed(ctx context.Context, w io.Writer, format plan.Format, split plan.Split, progress func(storedBytesDone int64)) (Stats, error) {
	return feed(ctx, w, format, split, progress, feedBytes)
}

func feed(ctx context.Context, w io.Writer, format plan.Format, split plan.Split, progress func(int64), bufferBytes int) (Stats, error) {
	r, err := newReader(format, bufferBytes)
	if err != nil {
		return Stats{}, err
	}
	if progress == nil {
		progress = func(int64) {}
	}
	f := feeder{reader: r, out: newEmitter(w, format), progress: progress}
	for _, f.piece = range split.Pieces {
		if err := f.with(f.piece.File, func() error { return f.feedPiece(ctx) }); err != nil {
			return f.stats, err
		}
		f.stats.Bytes += f.piece.End - f.piece.Start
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
}

func (f *feeder) feedPiece(ctx context.Context) error {
	if f.format.Kind == plan.PathsFormat {
		return f.feedPath(ctx)
	}
	end, err := f.openPiece(ctx)
	for err == nil && f.offset < end {
		err = f.feedWindow(end)
		f.progress(f.stats.Bytes + min(f.stored.read, f.piece.End-f.piece.Start))
	}
	if f.out.err != nil {
		return f.out.err
	}
	if errors.Is(err, errEnd) {
		return nil
	}
	return err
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
		if _, err := f.openWhole(ctx, decoded); err != nil {
			return 0, err
		}
		return math.MaxInt64, f.feedPreamble()
	}
	f.cutter = newCutter(f.format, piece.CREnded)
	if piece.Exact == nil && cutsByBlocks(piece.File, f.format) {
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

func isWhole(piece plan.Piece) bool {
	return piece.Start == 0 && piece.End == piece.File.Size && piece.Exact == nil
}

func (f *feeder) seekTo(ctx context.Context, extent plan.Extent, set charset) error {
	if extent.Start == 0 || f.format.Header == plan.RepeatHeader {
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
	header, err := f.skipPreamble()
	switch {
	case header == nil || f.format.Header != plan.RepeatHeader:
		return err
	case f.header == nil:
		f.header = append([]byte{}, header.text...)
		return f.out.record(header.text, header.offset)
	case !bytes.Equal(f.header, header.text):
		return fault.New(fault.Final, "input %s: its header differs from that of the files before it in the task", f.file.Location)
	default:
		return nil
	}
}

// feedWindow passes on the window's whole lines in one write if they need no change, and else one
// record at a time, up to the one that crosses the end of the window.
func (f *feeder) feedWindow(end int64) error {
	lines := f.wholeLines(end - f.offset)
	if len(lines) > 0 && f.format.Pairing == plan.Unpaired && f.dropFrom == 0 && f.isPlain(lines) {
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
		f.stats.Lines++
		if err := f.out.record(next.text, next.offset); err != nil {
			return err
		}
	}
	return nil
}
