package task

import (
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"sluice/internal/data/input"
	"sluice/internal/plan"
)

// lineLocator tells users where a map's records come from.
type lineLocator struct {
	attempt *runningAttempt
	format  plan.Format
	// expanded is the split with a piece for each file and each member of an archive, once line has been called.
	expanded *plan.Split
	// firstLines holds the number of the first line of those pieces that have been counted.
	firstLines map[int64]int64
}

func (r *runningAttempt) lineLocator() lineLocator {
	return lineLocator{attempt: r, format: r.Format(), expanded: new(plan.Split), firstLines: map[int64]int64{}}
}

// file names the whole file or member that a piece is of. A call of line must have succeeded.
func (p lineLocator) file(piece int64) string {
	split, file := *p.expanded, p.expanded.Pieces[piece].File
	split.Pieces = []plan.Piece{{File: file, End: file.Size}}
	return p.describe(split)
}

func (p lineLocator) describe(split plan.Split) string {
	return input.DescribeInJob(p.attempt.Plan, p.attempt.Stage, p.attempt.Round, split)
}

// line is a record's number in its file.
func (p lineLocator) line(ctx context.Context, at position) (int64, error) {
	if p.expanded.Pieces == nil {
		texts, err := input.ExpandArchives(ctx, p.format, p.attempt.Split())
		if err != nil {
			return 0, err
		}
		*p.expanded = texts
	}
	if p.format.Kind == plan.PathsFormat {
		return 0, nil // The record is the whole file.
	}
	if p.firstLines[at.Piece] == 0 {
		first, err := input.FirstLine(ctx, p.format, p.expanded.Pieces[at.Piece])
		if err != nil {
			return 0, err
		}
		p.firstLines[at.Piece] = first
	}
	return p.firstLines[at.Piece] + at.Line, nil
}

// name gives a record's file and line. If the file cannot be counted, it goes by the piece instead.
func (p lineLocator) name(ctx context.Context, at position) string {
	line, err := p.line(ctx, at)
	unit := "line"
	if input.NumbersByRecord(p.format) {
		unit = "record"
	}
	switch split := *p.expanded; {
	case split.Pieces == nil:
		return p.describe(p.attempt.Split())
	case p.format.Kind == plan.PathsFormat:
		return p.file(at.Piece)
	case err == nil:
		return fmt.Sprintf("%s, %s %d", p.file(at.Piece), unit, line)
	default:
		split.Pieces = split.Pieces[at.Piece:][:1]
		return fmt.Sprintf("%s %d of %s", unit, at.Line+1, p.describe(split))
	}
}

// escapeInvalidUTF8 keeps bytes that are not UTF-8, and are often why a line is bad, from being lost in JSON.
func escapeInvalidUTF8(text []byte) string {
	var spelt strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if r == utf8.RuneError && size == 1 {
			fmt.Fprintf(&spelt, `\x%02x`, text[0])
		} else {
			spelt.Write(text[:size])
		}
		text = text[size:]
	}
	return spelt.String()
}
