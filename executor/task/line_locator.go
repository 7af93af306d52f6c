package task

import (
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"sluice/internal/data/format"
	"sluice/internal/data/input"
	"sluice/internal/plan"
)

// A lineLocator converts a position in a map's input to a file name and line number.
type lineLocator struct {
	attempt *runningAttempt
	format  plan.Format
	// expanded is the split with a piece for each file or archive member. The first call of line fills it in.
	expanded *plan.Split
	// firstLines caches the number of the first line of each piece, which takes reading the file to find.
	firstLines map[int64]int64
}

func (r *runningAttempt) lineLocator() lineLocator {
	return lineLocator{attempt: r, format: r.Format(), expanded: new(plan.Split), firstLines: map[int64]int64{}}
}

// file returns the name of the file or archive member that a piece belongs to. A call of line must have
// succeeded first.
func (p lineLocator) file(piece int64) string {
	split, file := *p.expanded, p.expanded.Pieces[piece].File
	split.Pieces = []plan.Piece{{File: file, End: file.Size}}
	return p.describe(split)
}

func (p lineLocator) describe(split plan.Split) string {
	return input.DescribeInJob(p.attempt.Plan, p.attempt.Stage, p.attempt.Round, split)
}

// line returns a record's line number in its file.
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

// name describes a record by file and line. If the file cannot be read, it gives the line within the piece
// instead.
func (p lineLocator) name(ctx context.Context, at position) string {
	line, err := p.line(ctx, at)
	unit := "line"
	if input.NumbersByRecord(p.format) {
		unit = "record"
	}
	if pieces := p.expanded.Pieces; pieces != nil && format.Decoded(pieces[at.Piece].File.Path(), pieces[at.Piece].File.Reading.Format, p.format) != nil {
		unit = "record" // Parquet and WARC files have no lines.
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

// escapeInvalidUTF8 writes invalid bytes as \xNN. They are often why a line is bad, and JSON would replace
// them all with U+FFFD.
func escapeInvalidUTF8(text []byte) string {
	var escaped strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if r == utf8.RuneError && size == 1 {
			fmt.Fprintf(&escaped, `\x%02x`, text[0])
		} else {
			escaped.Write(text[:size])
		}
		text = text[size:]
	}
	return escaped.String()
}
