// Package input reads a split: it turns ranges of files into the records that a mapper gets. Feed is the usual call. It
// fails if a file is no longer the version that was planned.
//
// Input passes through these packages, in this order:
//
//	listing      expands patterns into files
//	splitter     divides the files into splits, using this package's Inspector to find record boundaries
//	unpack       opens compression and archives (see also data/codec)
//	charset      converts text to UTF-8
//	data/format  says where records end; new formats go there
//
// Package filename has the rules for names, and contenthash identifies input for the cache. A piece is a byte range of one
// file, and a split is the pieces of one map. A stream is the unpacked content of a file or of one member of an archive.
package input

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"strings"

	"sluice/internal/data/codec"
	"sluice/internal/data/format"
	"sluice/internal/data/format/columns"
	"sluice/internal/data/input/charset"
	"sluice/internal/data/input/contenthash"
	"sluice/internal/data/input/unpack"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/stores"
)

// feedBytes is the size of a read: enough to fill a pipe, and small enough for the processor's cache.
const feedBytes = 256 << 10

// Stats measures what Feed read.
type Stats struct {
	// Lines counts records, not including header rows or the title lines above them. Bytes is the pieces' stored size,
	// less any half-written last line.
	Lines, Bytes int64
	// Malformed counts the rows among Lines that could not be parsed, and were left out as settings.MaxMalformed allows.
	Malformed int64
	// UnseenColumns indexes the settings' Columns that no JSON line had. It is nil if no columns were picked from JSON.
	UnseenColumns []int
}

// StoredBytes returns the Stats.Bytes of some pieces.
func StoredBytes(pieces ...plan.Piece) (bytes int64) {
	for _, piece := range pieces {
		bytes += max(0, min(piece.End, StoredEnd(piece.File))-piece.Start)
	}
	return bytes
}

// Feed writes a split's records to w, framed as settings.Framing says. It calls progress, which may be nil, with the number
// of stored bytes read so far. An error from w is returned unchanged. After any error, discard what was written.
// If w is a columns.CodedSink, some records may reach it that way.
func Feed(ctx context.Context, w io.Writer, settings plan.Format, split plan.Split, progress func(storedBytesDone int64)) (Stats, error) {
	return feed(ctx, w, settings, split, progress, feedBytes)
}

func feed(ctx context.Context, w io.Writer, settings plan.Format, split plan.Split, progress func(int64), bufferBytes int) (Stats, error) {
	f := newFeeder(ctx, w, settings, bufferBytes)
	defer f.Release()
	if progress != nil {
		f.progress = progress
	}
	if sink, ok := w.(columns.CodedSink); ok {
		f.coded = countingSink{sink, &f.stats.Lines}
	}
	for _, f.piece = range split.Pieces {
		err := f.withPiece(ctx, func() error { return f.preferDamage(f.feedPiece(ctx)) })
		if _, isRow := errors.AsType[*format.RowError](err); isRow && f.out.err == nil {
			f.Release()
			_, located := EachRecord(ctx, settings, split, func(Record) error { return nil }) // The fast path does not track line numbers, so read the split again to get an error that has one.
			err = cmp.Or(located, err)
		}
		if err != nil {
			return f.stats, err
		}
		f.stats.Bytes += StoredBytes(f.piece)
		f.progress(f.stats.Bytes)
	}
	f.stats.UnseenColumns = format.UnseenColumns(f.jsonRows)
	return f.stats, f.out.flush()
}

// A countingSink adds the number of coded rows to a count of lines.
type countingSink struct {
	columns.CodedSink
	lines *int64
}

func (s countingSink) AddCoded(rows columns.CodedRows) error {
	*s.lines += int64(len(rows.Codes))
	return s.CodedSink.AddCoded(rows)
}

// preferDamage replaces the error for a malformed row if the compressed data around it is corrupt. Such data decompresses
// to nonsense, and only the checksum at its end shows why.
func (f *feeder) preferDamage(err error) error {
	if _, isRow := errors.AsType[*format.RowError](err); !isRow || f.decodedFormat != nil || unpack.CodecOf(f.File, f.settings) == "" {
		return err
	}
	if _, damage := io.Copy(io.Discard, f.Stream); errors.Is(damage, codec.ErrDamaged) {
		return damage
	}
	return err
}

type feeder struct {
	*reader
	out      *emitter
	progress func(int64)
	stats    Stats
	piece    plan.Piece
	// header is the repeated header that was given to the mapper, or nil.
	header []byte
	// tableHeader is the current table's header, if rows that equal it are to be dropped.
	tableHeader []byte
	// nextDataAt is the offset of the data row that ends the current run of empty rows, so that it is searched for
	// only once.
	nextDataAt int64
	// malformed is a copy of the last row that could not be parsed.
	malformed []byte
	// onMalformed, if set, is called for each row that is left out as malformed.
	onMalformed func(Record) error
}

func newFeeder(ctx context.Context, w io.Writer, settings plan.Format, bufferBytes int) *feeder {
	out := &emitter{w: w, pairing: settings.Pairing, separator: settings.PairSeparator}
	return &feeder{reader: newReader(ctx, settings, bufferBytes), out: out, progress: func(int64) {}}
}

func (f *feeder) feedPiece(ctx context.Context) error {
	if f.settings.Kind == plan.PathsFormat {
		return f.feedPath(ctx)
	}
	var done, skipped int64
	if f.piece.Restart != nil {
		skipped = f.piece.Start - f.piece.Restart.Stored
	}
	err := f.eachStream(ctx, func(end int64) (err error) {
		for err == nil && f.Offset < end {
			err = f.feedWindow(end)
			done = max(done, min(f.Stored.BytesRead-skipped, f.piece.End-f.piece.Start))
			f.progress(f.stats.Bytes + done)
		}
		return err
	})
	endsEarly := errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, format.ErrOpenQuote) || errors.Is(err, charset.ErrHalfCharacter)
	if f.out.err == nil && (endsEarly || err == nil && f.SawUnterminated) {
		err = cmp.Or(f.checkFinished(ctx), err)
	}
	return cmp.Or(f.out.err, err)
}

// eachStream moves to the first record of each stream in the piece, and calls use with the offset at which to stop.
func (f *feeder) eachStream(ctx context.Context, use func(end int64) error) error {
	f.tableHeader, f.nextDataAt = f.tableHeader[:0], 0
	end, err := f.openPiece(ctx)
	for {
		if err == nil {
			err = use(end)
		}
		if err != nil && !errors.Is(err, format.ErrEnd) {
			return err
		}
		if groups, ok := f.rows.(format.GroupParser); ok {
			if err := groups.End(f.Name()); err != nil {
				return err
			}
		}
		if !IsWhole(f.piece) {
			return nil
		}
		if found, err := f.nextStream(ctx); !found || err != nil {
			return err
		}
		if err = f.chooseSyntax(ctx, decoded); err == nil {
			err = f.feedPreamble()
		}
	}
}

func (f *feeder) feedPath(ctx context.Context) error {
	location := f.File.Location
	if strings.Contains(location, "\n") {
		return fault.New(fault.Final, "input %q has a newline in its name, so it cannot be given as a line", location)
	}
	if err := f.openStored(ctx, 0, 0); err != nil {
		return err
	}
	f.stats.Lines++
	return f.out.record([]byte(location), 0)
}

// openPiece moves to the piece's first record, and returns the offset at which to stop.
func (f *feeder) openPiece(ctx context.Context) (end int64, err error) {
	piece := f.piece
	f.isPartial = !IsWhole(piece)
	if IsWhole(piece) {
		if err := f.openWhole(ctx, decoded); err != nil {
			return 0, err
		}
		return math.MaxInt64, f.feedPreamble()
	}
	f.Syntax = format.NewSyntax(f.settings, piece.CREnded)
	if piece.Exact == nil && f.decodedFormat != nil {
		f.startDecoderOnPiece(ctx)
		return math.MaxInt64, nil
	}
	if piece.Exact == nil && unpack.CodecOf(piece.File, f.settings) != "" {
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

// IsWhole reports whether a piece is a whole file, or whole members of an archive.
func IsWhole(piece plan.Piece) bool {
	return piece.Exact == nil && (piece.Start == 0 && piece.End == piece.File.Size || piece.File.Reading.Members != nil)
}

// needsHeader reports whether a piece from the middle of a file must read the file's header first.
func (f *feeder) needsHeader() bool {
	return f.settings.Header == plan.RepeatHeader || f.settings.Header == plan.SkipHeader && f.isTable() || f.searchesForHeader()
}

func (f *feeder) seekTo(ctx context.Context, extent plan.Extent, set charset.Charset) error {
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
	err := f.openStart(ctx, f.File.Size, decoded)
	f.Syntax = format.NewSyntax(f.settings, f.piece.CREnded) // Opening the stream may have changed f.settings, as it does for an archive's member.
	if err == nil {
		err = f.feedPreamble()
	}
	if at := f.piece.Restart; err == nil && at != nil && at.Text > f.Offset {
		err = cmp.Or(f.Close(), f.OpenAtRestart(ctx, *at))
		f.Reset(f.Stream, at.Text)
	}
	for err == nil && f.Offset+int64(len(f.Window)) < start && !f.AtEOF {
		f.Advance(len(f.Window))
		err = f.Fill()
	}
	f.Advance(int(min(max(0, start-f.Offset), int64(len(f.Window)))))
	return err
}

func (f *feeder) feedPreamble() error {
	f.tableHeader, f.nextDataAt = f.tableHeader[:0], 0
	header, err := f.skipPreamble()
	if header == nil {
		return err
	}
	text := f.normalizeQuotes(header.Text)
	if f.isTable() && bytes.ContainsAny(text, format.UsualDelimiters+f.settings.CSVDelimiter) { // A header of one column is not dropped where it recurs, since it could also be a value.
		f.tableHeader = append(f.tableHeader, text...)
	}
	switch {
	case f.settings.Header != plan.RepeatHeader:
		return nil
	case f.header == nil:
		f.header = append([]byte{}, text...)
		return f.out.record(text, header.Offset)
	case !bytes.Equal(f.header, text):
		return fault.New(fault.Final, "input %s: its header differs from that of the files before it in the task", f.Name())
	default:
		return nil
	}
}

// feedWindow feeds the buffered text. Lines that need no change go out in one write, which is the fast path. Otherwise it
// feeds one record at a time, up to the one that crosses the end of the buffer.
func (f *feeder) feedWindow(end int64) error {
	if f.rows != nil {
		return f.feedRows(end)
	}
	lines := f.WholeLines(end - f.Offset)
	if len(lines) > 0 && f.settings.Pairing == plan.Unpaired && f.DropFrom == 0 && f.IsPlain(lines) && f.areAllData(lines) {
		f.stats.Lines += int64(bytes.Count(lines, []byte("\n")))
		f.Advance(len(lines))
		if err := f.out.lines(lines); err != nil || f.AtEOF || f.Offset == end {
			return err
		}
		return f.Fill()
	}
	for stop := min(end, f.Offset+max(1, int64(len(f.Window)))); f.Offset < stop; {
		next, err := f.Next()
		if err != nil || next.Offset >= end { // There may be gaps between SpansFormat records, so the next may start past end.
			return err
		}
		if f.DropFrom > 0 && next.Size >= int64(f.DropFrom) {
			continue
		}
		if f.hasBOM && next.Offset == int64(len(charset.UTF8BOM)) {
			next.Offset = 0 // Hadoop gives a record's offset as its key, and counts the byte-order mark as part of the first record.
		}
		text, isData, err := f.normalizeRow(next.Text)
		if err != nil {
			return err
		}
		if !isData {
			continue
		}
		f.stats.Lines++
		if err := f.out.record(text, next.Offset); err != nil {
			return err
		}
	}
	return nil
}

// Verify fails if a file's content differs from what planning hashed. It is for files that a command opens itself: Feed
// verifies data as it reads it.
func Verify(ctx context.Context, files ...plan.File) error {
	for _, file := range files {
		if check := contenthash.FileVerifier(file); check != nil {
			if err := check.Rehash(ctx); err != nil {
				return ClassifyError(file, err)
			}
		}
	}
	return nil
}

// withPiece is withFile for the current piece, and fails if the piece differs from what planning hashed. A range that was
// not read to its end in one pass, as when a mapper stops early, is hashed again afterwards.
func (f *feeder) withPiece(ctx context.Context, use func() error) error {
	f.Verifiers = contenthash.PieceVerifiers(f.piece)
	return f.withFile(f.piece.File, func() error {
		err := use()
		for _, check := range f.Verifiers {
			if check.Passed || ctx.Err() != nil || f.hasOwnChecksums(ctx) {
				continue
			}
			if changed := check.Rehash(ctx); changed != nil {
				return cmp.Or(ctx.Err(), changed)
			}
		}
		return err
	})
}

// hasOwnChecksums reports whether a piece can skip the comparison with planning's hash. For a piece of a zip, a
// compressed file or a format with a Decoder, that comparison would hash the whole file once for each piece. An
// edit that left the file's times unchanged would still fail the checksum of its member or block, if the format has
// one.
func (f *feeder) hasOwnChecksums(ctx context.Context) bool {
	codecName := unpack.CodecOf(f.piece.File, f.declared)
	files, _ := stores.For(f.piece.File.Location)
	isPartial := f.piece.End-f.piece.Start < f.piece.File.Size
	return (codecName == plan.Zip || codec.Splittable(codecName) || codec.HasRestarts(codecName) || f.decodedFormat != nil) && isPartial && storage.IsUnmodified(ctx, files, f.piece.File)
}
