package format

import (
	"bytes"
	"fmt"

	"sluice/internal/plan"
)

// A GroupParser is the RowParser of a format whose records are groups of lines, if the job declares that format. It
// passes lines on unchanged, and checks that they form whole records: several files may share a mapper, so an
// incomplete record would misalign the next file's records. It must be given lines from the start of a record.
type GroupParser interface {
	RowParser
	// Continues reports whether the latest line belongs to the same record as the one before it.
	Continues() bool
	// End returns an Errorf if the lines so far end within a record.
	End(name string) error
}

// NewGroupParser returns nil unless the settings declare FASTQ, FASTA or lines_per_record.
func NewGroupParser(settings plan.Format) GroupParser {
	switch {
	case settings.Kind == plan.FASTQFormat:
		return &fastqParser{}
	case settings.Kind == plan.FASTAFormat:
		return &fastaParser{}
	case settings.LinesPerRecord > 1:
		return &fixedGroups{size: settings.LinesPerRecord}
	}
	return nil
}

func appendLine(dst, line []byte) []byte { return append(append(dst, line...), '\n') }

// fixedGroups is the Grouper and the GroupParser of lines_per_record.
type fixedGroups struct {
	size int
	// seen counts the lines of the current record. It is zero before the first record.
	seen int
}

func (g *fixedGroups) StartsRecord([]byte) bool {
	g.seen = g.seen%g.size + 1
	return g.seen == 1
}

func (g *fixedGroups) InRecord() bool  { return g.seen%g.size != 0 }
func (*fixedGroups) Needs() Context    { return AllLines }
func (g *fixedGroups) Continues() bool { return g.seen > 1 }

func (g *fixedGroups) AppendLine(dst, line []byte) ([]byte, error) {
	g.StartsRecord(line)
	return appendLine(dst, line), nil
}

func (g *fixedGroups) End(name string) error {
	if !g.InRecord() {
		return nil
	}
	return Errorf(name, "look for a missing or extra line, such as a blank last one, or drop a title with title_lines",
		"ends with %d of a record's %d lines, so its lines are not a multiple of lines_per_record", g.seen, g.size)
}

// A fastaParser checks that every line belongs to a sequence with a name. It drops blank lines and comments above the
// first sequence.
type fastaParser struct{ inSequence, continues bool }

func (p *fastaParser) AppendLine(dst, line []byte) ([]byte, error) {
	p.continues = !bytes.HasPrefix(line, []byte(">"))
	switch isComment := bytes.HasPrefix(line, []byte(";")); {
	case !p.continues:
		p.inSequence = true
	case !p.inSequence && (isComment || len(bytes.TrimSpace(line)) == 0):
		return dst, nil
	case !p.inSequence:
		return dst, damagedRecord("is not FASTA, which starts with a line such as >name")
	case !isComment && bytes.IndexByte(line, '>') >= 0:
		return dst, damagedRecord("has a > within a sequence, as when files are joined without a newline between them")
	}
	return appendLine(dst, line), nil
}

func (p *fastaParser) Continues() bool { return p.continues }
func (*fastaParser) End(string) error  { return nil }

func damagedRecord(problem string, args ...any) error {
	return &RowError{Problem: fmt.Sprintf(problem, args...), Remedy: "repair the file, or leave it out with exclude", Unskippable: true}
}
