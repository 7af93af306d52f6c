package input

import (
	"bytes"
	"context"
	"errors"
	"math"
	"time"

	"sluice/internal/data/format"
	"sluice/internal/data/input/unpack"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/stores"
)

// Preview makes planning's first look at a listed file. It adds a fingerprint of the content to the file's Pin, and
// records its codec if that is cheap to detect. If the file is still being written and ends within a record, Preview
// sets the file's Cutoff before that record, and returns what is left out.
func (s *Inspector) Preview(ctx context.Context, file plan.File, listed time.Time) (_ plan.File, leftOut *plan.LeftOutLine, err error) {
	err = s.withFile(file, func() (err error) {
		leftOut, err = s.preview(ctx, listed)
		return err
	})
	return s.File, leftOut, err
}

// BeingWritten reports whether a file is still being written. It is always false on stores where files appear whole.
func BeingWritten(ctx context.Context, file plan.File, listed time.Time) (bool, error) {
	files, err := stores.For(file.Location)
	if appendable, ok := files.(storage.Appendable); ok {
		return appendable.BeingWritten(ctx, file, listed)
	}
	return false, err
}

func (s *Inspector) preview(ctx context.Context, listed time.Time) (*plan.LeftOutLine, error) {
	files, err := stores.For(s.File.Location)
	if err != nil || s.File.Size == 0 {
		return nil, err
	}
	isFinished := !s.settings.MayBeUnfinished()
	if fingerprinter, ok := files.(storage.Fingerprinter); ok && unpack.CodecOf(s.File, s.settings) == "" {
		s.File, err = fingerprinter.Fingerprint(ctx, s.File, &s.ends)
		if err != nil {
			return nil, err
		}
		if s.declared.ByContent() {
			codecName, err := s.Identify(s.ends.Head)
			if err != nil {
				return nil, err
			}
			s.File = unpack.WithCodec(s.File, s.settings, codecName)
			s.File.Reading.Format = s.Detected
		}
		isFinished = isFinished || s.Detected != "" || s.endsWithRecord()
	}
	if isFinished {
		return nil, nil
	}
	hasWriter, err := BeingWritten(ctx, s.File, listed)
	if err != nil || !hasWriter && !s.settings.Live {
		return nil, err
	}
	s.AllowTruncated = hasWriter
	return s.excludeUnfinishedRecord(ctx)
}

// fingerprint adds a content fingerprint to the Pin of a compressed file that will not be read to its end. The codec's
// final checksum, which would otherwise reveal a rewrite, is never reached.
func (s *Inspector) fingerprint(ctx context.Context) error {
	files, err := stores.For(s.File.Location)
	if err == nil {
		s.File, err = storage.Fingerprint(ctx, files, s.File)
	}
	return err
}

// endsWithRecord reports whether the file's first and last bytes prove that its last record is complete, as they usually do.
func (s *Inspector) endsWithRecord() bool {
	set := s.defaultCharset.Detect(s.ends.Head, false)
	syntax := format.NewSyntax(s.settings, false)
	return unpack.CodecOf(s.File, s.settings) == "" && set.CanScanUndecoded(s.settings) && syntax.CanResync() &&
		format.NewGrouper(s.File.Location, s.settings) == nil && bytes.HasSuffix(s.ends.Tail, syntax.Delimiter)
}

// excludeUnfinishedRecord sets the file's Cutoff if the file ends within a record.
func (s *Inspector) excludeUnfinishedRecord(ctx context.Context) (*plan.LeftOutLine, error) {
	if err := s.detectCodec(ctx); err != nil || s.IsArchive || s.decodedFormat != nil {
		return nil, err
	}
	if err := s.fingerprint(ctx); err != nil {
		return nil, err
	}
	seekable, err := s.openToSplit(ctx)
	if err != nil {
		return nil, err
	}
	if s.searchesForHeader() && bytes.ContainsAny(s.Window, "\r\n") {
		if _, err := s.skipPreamble(); err != nil {
			return nil, err
		}
		s.settings.TitleLines = 0
		s.ExpectUnfinished()
	}
	// Read only the end, unless the last line is longer than one read or records must be found from the start.
	near := s.File.Size - inspectBytes
	canJump := seekable && near > s.Offset && s.CanResync() && s.grouper == nil && !s.searchesForHeader()
	if canJump {
		if err := s.openStored(ctx, near, s.File.Size); err != nil {
			return nil, err
		}
	}
	wholeUpTo, err := s.skipWholeRecords()
	if err == nil && canJump && wholeUpTo == near {
		if _, err = s.openToSplit(ctx); err == nil {
			wholeUpTo, err = s.skipWholeRecords()
		}
	}
	end := s.Offset + int64(len(s.Window))
	if err != nil || wholeUpTo == end && !s.WasTruncated {
		return nil, err
	}
	s.File.Reading.Cutoff = &plan.Cutoff{Stored: s.File.Size, Text: wholeUpTo}
	if seekable {
		s.File.Reading.Cutoff = &plan.Cutoff{Stored: wholeUpTo, Text: math.MaxInt64}
	}
	return &plan.LeftOutLine{File: s.File.Location, Offset: wholeUpTo, Bytes: end - wholeUpTo}, nil
}

// skipWholeRecords reads to the end of the stream, and returns the offset at which its last complete record ends.
func (s *Inspector) skipWholeRecords() (wholeUpTo int64, err error) {
	wholeUpTo = s.Offset
	for n := 0; ; n++ {
		if lines := s.WholeLines(math.MaxInt64); n >= s.settings.TitleLines && s.grouper == nil && len(lines) > 0 && s.Comma == nil {
			s.Advance(len(lines))
			wholeUpTo = s.Offset
		}
		next, err := s.NextLine(n < s.settings.TitleLines)
		switch {
		case errors.Is(err, format.ErrEnd), errors.Is(err, format.ErrOpenQuote) && s.AtEOF, err == nil && next.Unterminated:
			return wholeUpTo, nil
		case err != nil:
			return 0, err
		case s.grouper != nil && n >= s.settings.TitleLines:
			s.grouper.StartsRecord(next.Text)
		}
		if s.grouper == nil || !s.grouper.InRecord() {
			wholeUpTo = s.Offset
		}
	}
}

// checkFinished fails if a compressed file that ended within a record is still being written.
func (f *feeder) checkFinished(ctx context.Context) error {
	if f.Codec == "" || f.IsArchive || !f.settings.MayBeUnfinished() || f.File.Reading.Cutoff != nil {
		return nil
	}
	hasWriter, err := BeingWritten(ctx, f.File, time.Now())
	if err != nil || !hasWriter {
		return err
	}
	return f.Errorf("set live = true to leave its unfinished end out", "is still being written")
}
