package input

import (
	"context"
	"errors"
	"io"
	"slices"

	"sluice/internal/data/codec"
	"sluice/internal/data/format"
	"sluice/internal/data/input/charset"
	"sluice/internal/data/input/unpack"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/stores"
)

// A file of blocks is split without decompressing it: bzip2 and zstd at arbitrary offsets, and gzip or zstd of
// many members at their starts. A piece owns the compressed blocks that start within it. As in Hadoop, it skips the text up to
// its first terminator and reads past its last block up to the next terminator: if two blocks hold "a\nb" and "c\nd\n",
// the first piece gives a and bc, and the second gives d.

// SplitsWhenCompressed reports whether a file may be split even if it is compressed: by its codec's blocks, at restart
// points, or by its Decoder.
func SplitsWhenCompressed(file plan.File, settings plan.Format) bool {
	return isDecoded(file, settings) || SplitsAtRestarts(file, settings) || codec.Splittable(unpack.CodecOf(file, settings)) && canResync(file, settings)
}

// canResync reports whether a reader can find a file's records from the start of any block, judging by its name and settings.
func canResync(file plan.File, settings plan.Format) bool {
	syntax := format.NewSyntax(SettingsFor(file.Location, settings), false)
	return file.Reading.Cutoff == nil && format.NewGrouper(file.Location, settings) == nil &&
		settings.Kind != plan.PathsFormat && syntax.CanResync() &&
		settings.Pairing != plan.KeyIsOffset && settings.DropFromBytes == 0
}

// splitCompressed divides a file that has one layer of compression, if SplitsWhenCompressed.
func (s *Inspector) splitCompressed(ctx context.Context, f *FileSplit) error {
	if codec.Splittable(s.Codec) {
		return s.splitByBlocks(ctx, f, f.Cuts)
	}
	if canResync(s.File, s.settings) {
		files, _ := stores.For(s.File.Location) // Listing has validated the location.
		starts, err := codec.MemberStarts(s.Codec, storage.NewReaderAt(ctx, files, s.File), f.Cuts)
		if err != nil {
			return err
		}
		if starts != nil {
			return s.splitByBlocks(ctx, f, starts)
		}
		if s.Codec == plan.Zstd && !f.NoPass && len(f.Cuts) > 0 {
			return s.splitWithinFrames(ctx, f)
		}
	}
	if f.NoPass {
		return nil
	}
	return s.splitAtRestarts(ctx, f)
}

// splitWithinFrames splits a zstd file between blocks, and gives each piece the start of its frame to decompress from.
func (s *Inspector) splitWithinFrames(ctx context.Context, f *FileSplit) error {
	if err := s.openStored(ctx, 0, f.Cuts[len(f.Cuts)-1]); err != nil {
		return err
	}
	starts, err := codec.FrameStarts(&s.Stored, f.Cuts)
	if err != nil {
		return err
	}
	var cuts []int64
	frameOf, last := map[int64]int64{}, int64(0)
	for i, cut := range f.Cuts {
		if cut-starts[i] <= maxSkipRatio*(cut-last) {
			cuts, frameOf[cut], last = append(cuts, cut), starts[i], cut
		}
	}
	if err := s.splitByBlocks(ctx, f, cuts); err != nil || len(f.Pieces) < 2 {
		return err
	}
	for i := range f.Pieces {
		f.Pieces[i].Restart = &plan.Restart{Stored: frameOf[f.Pieces[i].Start]}
	}
	return nil
}

// splitByBlocks makes one piece between each pair of adjacent cuts, unless the charset cannot be decoded from the
// middle.
func (s *Inspector) splitByBlocks(ctx context.Context, f *FileSplit, cuts []int64) error {
	if err := s.fingerprint(ctx); err != nil {
		return err
	}
	set, err := s.detectCharset(ctx, s.File.Size)
	if err != nil || !set.CanScanUndecoded(s.settings) {
		return err
	}
	if err := s.openWhole(ctx, undecoded); err != nil {
		return err
	}
	if s.settings.TitleLines > 0 || s.settings.Header != plan.NoHeader {
		if _, err := s.skipPreamble(); err != nil {
			return err
		}
		// The first piece must hold all title lines and the header.
		cuts = slices.DeleteFunc(slices.Clone(cuts), func(cut int64) bool { return cut < s.Stored.BytesRead })
	}
	f.Pieces = nil
	var start int64
	for _, end := range append(slices.Clip(cuts), s.File.Size) {
		f.Pieces, start = append(f.Pieces, plan.Piece{File: s.File, Start: start, End: end, CREnded: s.crEnded}), end
	}
	return nil
}

func (f *feeder) openBlocks(ctx context.Context) (err error) {
	piece := f.piece
	var set charset.Charset
	if piece.Start > 0 && f.settings.Encoding != "" { // A byte-order mark at the file's start overrides the setting.
		if set, err = f.detectCharset(ctx, f.File.Size); err != nil {
			return err
		}
	}
	if piece.Start > 0 && f.needsHeader() {
		if err := f.openStart(ctx, f.File.Size, decoded); err != nil {
			return err
		}
		if err := f.feedPreamble(); err != nil {
			return err
		}
	}
	from := piece.Start
	if piece.Restart != nil {
		from = piece.Restart.Stored
	}
	if err := f.openStored(ctx, from, f.File.Size); err != nil {
		return err
	}
	text := &blockRecords{midway: piece.Start > 0}
	switch codecName := unpack.CodecOf(f.File, f.settings); {
	case codec.Splittable(codecName):
		text.blocks = codec.NewRangeReader(codecName, &f.Stored, piece.Start, piece.End)
	case piece.Restart != nil:
		f.OuterDecompressor().ResetBlocks(&f.Stored, from, piece.Start, piece.End)
		text.blocks = f.OuterDecompressor()
	default:
		f.OuterDecompressor().ResetRange(&f.Stored, codecName, piece.Start, piece.End)
		text.blocks = f.OuterDecompressor()
	}
	f.Stream = text.blocks
	unchanged := f.settings
	unchanged.Verbatim = true // This inner scanner only finds where records end. The feeder's scanner then normalizes them.
	text.Scanner = format.Scanner{Syntax: format.NewSyntax(unchanged, piece.CREnded), Source: text.blocks, Buffer: make([]byte, min(len(f.Buffer), inspectBytes))}
	f.Reset(text, 0)
	if piece.Start > 0 {
		f.decode(set)
		return nil
	}
	if err := f.skipBOM(decoded); err != nil {
		return err
	}
	return f.feedPreamble()
}

// blockRecords reads the whole records of one piece of a block-compressed file, with their terminators.
type blockRecords struct {
	format.Scanner
	blocks codec.RangeReader
	// midway is set until the tail of the previous piece's last record has been skipped.
	midway bool
	ready  []byte
	err    error
}

func (b *blockRecords) Read(p []byte) (int, error) {
	for len(b.ready) == 0 && b.err == nil {
		b.ready, b.err = b.more()
		if errors.Is(b.err, format.ErrEnd) {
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

func (b *blockRecords) more() ([]byte, error) {
	switch {
	case b.midway:
		b.midway = false
		_, err := b.Next()
		if err == nil && b.Offset-int64(len(b.Delimiter)) >= b.blocks.Boundary() {
			err = format.ErrEnd // The first terminator lies beyond this piece's blocks, so no record starts in this piece.
		}
		return nil, err
	case b.Offset >= b.blocks.Boundary():
		last, err := b.Next()
		if err != nil {
			return nil, err
		}
		return last.Text[:last.Size], format.ErrEnd
	case len(b.Window) > 0:
		own := b.Window[:min(int64(len(b.Window)), b.blocks.Boundary()-b.Offset)]
		b.Advance(len(own))
		return own, nil
	case b.AtEOF:
		return nil, format.ErrEnd
	default:
		return nil, b.Fill()
	}
}
