package input

import (
	"context"
	"errors"
	"io"
	"iter"
	"math"
	"slices"

	"sluice/internal/data/format"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/stores"
)

// This file reads the formats that have a Decoder. The Decoder's lines become the scanner's source, much as a decompressor's
// output does, so that everything that works on lines of text works on them too.

func isDecoded(file plan.File, settings plan.Format) bool {
	return format.Decoded(file.Location, file.Reading.Format, settings) != nil
}

// splitDecoded divides a file where its Decoder says that pieces can start.
func (s *Inspector) splitDecoded(ctx context.Context, f *FileSplit) error {
	files, _ := stores.For(s.File.Location) // Listing has validated the location.
	if check := s.decodedFormat.CheckColumns; check != nil && s.declared.Columns != nil && s.Depth == 0 {
		if err := check(s.Name(), storage.NewReaderAt(ctx, files, s.File), s.declared.Columns); err != nil {
			return err
		}
	}
	if len(f.Cuts) == 0 || s.Depth > 1 {
		return nil
	}
	if s.Codec != "" {
		if err := s.fingerprint(ctx); err != nil {
			return err
		}
	}
	starts, err := s.decodedFormat.Decoder.Boundaries(ctx, s.Name(), storage.NewReaderAt(ctx, files, s.File), s.Codec, f.Cuts)
	if err != nil {
		return err
	}
	starts = slices.DeleteFunc(slices.Clone(starts), func(start int64) bool { return start <= 0 || start >= s.File.Size })
	f.Pieces = nil
	var start int64
	for _, end := range append(slices.Compact(starts), s.File.Size) {
		f.Pieces, start = append(f.Pieces, plan.Piece{File: s.File, Start: start, End: end}), end
	}
	return nil
}

// startDecoderOnPiece decodes a piece that splitDecoded made. Nothing is opened until the Decoder asks for it.
func (f *feeder) startDecoderOnPiece(ctx context.Context) {
	end := f.piece.End
	if end == f.File.Size {
		end = math.MaxInt64
	}
	f.startDecoder(ctx, f.piece.Start, end)
}

// startDecoder points the scanner at the lines that a Decoder makes from a range of the file. The range from 0 to
// math.MaxInt64 means the whole current stream, which may be an archive's member.
func (r *reader) startDecoder(ctx context.Context, start, end int64) {
	piece := format.Piece{
		Name: r.Name(), Settings: r.declared, Start: start, End: end, Coded: r.coded,
		Stream: func() (_ io.Reader, err error) {
			if start > 0 || end < math.MaxInt64 {
				err = r.OpenPart(ctx, start, min(end, r.File.Size))
			}
			return r.Stream, err
		},
		File: func() (*io.SectionReader, error) { return r.RandomAccess(ctx) },
	}
	r.LendResources(ctx, &piece)
	r.hasBOM, r.lines = false, newDecodedLines(ctx, r.decodedFormat.Decoder, piece)
	r.Reset(r.lines, 0)
}

func (r *reader) stopDecoder() {
	if r.lines != nil {
		r.lines.stop()
		r.lines = nil
	}
}

// decodedLines is an io.Reader of a Decoder's lines. The Decoder runs as a coroutine, and yields them in batches.
type decodedLines struct {
	next   func() ([]byte, bool)
	stop   func()
	unread []byte
	// err is set when the Decoder has returned, to io.EOF if it succeeded.
	err error
}

var errStopped = errors.New("the rest of the file is not wanted")

func newDecodedLines(ctx context.Context, decoder format.Decoder, piece format.Piece) *decodedLines {
	d := &decodedLines{}
	d.next, d.stop = iter.Pull(func(yield func([]byte) bool) {
		var batch []byte
		d.err = decoder.Decode(ctx, piece, func(line []byte) error {
			batch = append(append(batch, line...), '\n')
			if len(batch) < flushBytes {
				return nil
			}
			if !yield(batch) {
				return errStopped
			}
			batch = batch[:0]
			return ctx.Err()
		})
		switch {
		case d.err == nil:
			yield(batch)
			d.err = io.EOF
		case errors.Is(d.err, io.EOF): // The scanner would mistake a Decoder's io.EOF error for a normal end.
			d.err = format.Errorf(piece.Name, "", "ends too early: %v", d.err)
		}
	})
	return d
}

func (d *decodedLines) Read(p []byte) (int, error) {
	for len(d.unread) == 0 {
		batch, more := d.next()
		if !more {
			return 0, d.err
		}
		d.unread = batch
	}
	n := copy(p, d.unread)
	d.unread = d.unread[n:]
	return n, nil
}
