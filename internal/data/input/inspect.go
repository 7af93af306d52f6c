package input

import (
	"bytes"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/stores"
)

// inspect is planning's first pass over a set's files. It strengthens each pin, learns what the bytes
// that this reads can tell, and finds the last records that are not yet whole.
//
// It reads nothing of a file that is named as compressed or lies on a server, unless that is being
// written. Whoever opens such a file first recognises it.
func (d dataSet) inspect(ctx context.Context, listed time.Time) ([]plan.LeftOutLine, error) {
	if d.Format.Kind == plan.PathsFormat {
		return nil, nil
	}
	ends := make([]*plan.LeftOutLine, len(d.files))
	isAtRest := d.compressedAtRest()
	err := d.eachFile(ctx, func(ctx context.Context, s *surveyor, i int) error {
		if isAtRest(i) {
			return nil
		}
		return s.with(d.files[i], func() (err error) {
			ends[i], err = s.inspect(ctx, listed)
			d.files[i] = s.file
			return err
		})
	})
	var leftOut []plan.LeftOutLine
	for _, end := range ends {
		if end != nil {
			leftOut = append(leftOut, *end)
		}
	}
	return leftOut, err
}

// compressedAtRest gives a function that tells, by its index, a compressed file that planning need not
// open at all: asking thousands of rotated logs for a writer would add a twentieth to their job. Only
// the newest are asked. The task that finds any other to end within a record asks then, in checkFinished.
func (d dataSet) compressedAtRest() func(int) bool {
	const newest = 64
	mayRest := func(i int) bool {
		packing := packingOf(d.files[i], d.Format)
		return packing != "" && packing != plan.Bzip2 && d.Splitting.Lines == 0 && !d.Format.Live &&
			newGrouping(d.files[i].Location, d.Format) == nil
	}
	var times []int64
	for i, modified := range d.modified {
		if mayRest(i) {
			times = append(times, modified)
		}
	}
	if len(times) <= newest {
		return func(int) bool { return false }
	}
	slices.Sort(times)
	return func(i int) bool { return d.modified[i] < times[len(times)-newest] && mayRest(i) }
}

// checkFinished fails if a compressed file that has just ended within a record has a writer.
func (f *feeder) checkFinished(ctx context.Context) error {
	if f.packing == "" || f.isArchive || !f.format.MayBeUnfinished() || f.file.Reading.Cutoff != nil {
		return nil
	}
	files, _ := stores.For(f.file.Location) // It has been read.
	appendable, ok := files.(storage.Appendable)
	if !ok {
		return nil
	}
	hasWriter, err := appendable.BeingWritten(ctx, f.file, time.Now())
	if err != nil || !hasWriter {
		return err
	}
	return f.stop("set live = true to leave its unfinished end out", "is still being written")
}

// inspect brings s.file up to date.
func (s *surveyor) inspect(ctx context.Context, listed time.Time) (*plan.LeftOutLine, error) {
	files, err := stores.For(s.file.Location)
	if err != nil || s.file.Size == 0 {
		return nil, err
	}
	isFinished := !s.format.MayBeUnfinished()
	if previewer, ok := files.(storage.Previewer); ok && packingOf(s.file, s.format) == "" {
		if s.file, err = previewer.Preview(ctx, s.file, &s.ends); err != nil {
			return nil, err
		}
		if s.format.ByContent() {
			packing, err := s.identify(s.ends.Head)
			if err != nil {
				return nil, err
			}
			s.file = withPacking(s.file, s.format, packing)
		}
		isFinished = isFinished || s.endsWithRecord()
	}
	if isFinished {
		return nil, nil
	}
	hasWriter := false
	if appendable, ok := files.(storage.Appendable); ok {
		if hasWriter, err = appendable.BeingWritten(ctx, s.file, listed); err != nil {
			return nil, err
		}
	}
	if !hasWriter && !s.format.Live {
		return nil, nil
	}
	s.mayBeCutShort = hasWriter
	return s.cutOffUnfinished(ctx)
}

// fingerprint strengthens the pin of a compressed file that will not be read to its end, where its
// checksum would show a rewrite.
func (s *surveyor) fingerprint(ctx context.Context) error {
	files, err := stores.For(s.file.Location)
	if err == nil {
		s.file, err = files.Fingerprint(ctx, s.file)
	}
	return err
}

// endsWithRecord settles for most files, from their ends alone, that their last record is whole.
func (s *surveyor) endsWithRecord() bool {
	set := s.named.sniff(s.ends.Head, false)
	cutter := newCutter(s.format, false)
	return packingOf(s.file, s.format) == "" && set.cutsUndecoded(s.format) && cutter.startsAnywhere() &&
		newGrouping(s.file.Location, s.format) == nil && bytes.HasSuffix(s.ends.Tail, cutter.delimiter)
}

// cutOffUnfinished gives the file a Cutoff if its text ends within a record.
func (s *surveyor) cutOffUnfinished(ctx context.Context) (*plan.LeftOutLine, error) {
	if err := s.recognise(ctx); err != nil || s.isArchive {
		return nil, err
	}
	if err := s.fingerprint(ctx); err != nil {
		return nil, err
	}
	seekable, err := s.openToCut(ctx)
	if err != nil {
		return nil, err
	}
	// Only the last line matters, unless it is longer than a read or records have to be counted from the start.
	near := s.file.Size - surveyBytes
	canJump := seekable && near > s.offset && s.startsAnywhere() && s.grouping == nil
	if canJump {
		if err := s.openStored(ctx, near, s.file.Size); err != nil {
			return nil, err
		}
	}
	wholeUpTo, err := s.passWholeRecords()
	if err == nil && canJump && wholeUpTo == near {
		if _, err = s.openToCut(ctx); err == nil {
			wholeUpTo, err = s.passWholeRecords()
		}
	}
	end := s.offset + int64(len(s.window))
	if err != nil || wholeUpTo == end && !s.wasCutShort {
		return nil, err
	}
	s.file.Reading.Cutoff = &plan.Cutoff{Stored: s.file.Size, Text: wholeUpTo}
	if seekable {
		s.file.Reading.Cutoff = &plan.Cutoff{Stored: wholeUpTo, Text: math.MaxInt64}
	}
	return &plan.LeftOutLine{File: s.file.Location, Offset: wholeUpTo, Bytes: end - wholeUpTo}, nil
}

// passWholeRecords reads to the end of the text, and gives the offset at which its last whole record ends.
func (s *surveyor) passWholeRecords() (wholeUpTo int64, err error) {
	wholeUpTo = s.offset
	for n := 0; ; n++ {
		if lines := s.wholeLines(math.MaxInt64); n >= s.format.TitleLines && s.grouping == nil && len(lines) > 0 && s.comma == nil {
			s.advance(len(lines))
			wholeUpTo = s.offset
		}
		next, err := s.nextLine(n < s.format.TitleLines)
		switch {
		case errors.Is(err, errEnd), errors.Is(err, errOpenQuote) && s.last, err == nil && next.unended:
			return wholeUpTo, nil
		case err != nil:
			return 0, err
		case s.grouping != nil && n >= s.format.TitleLines:
			s.grouping.add(next.text)
		}
		if s.grouping == nil || !s.grouping.isMidRecord() {
			wholeUpTo = s.offset
		}
	}
}
