package conf

import (
	"cmp"
	"slices"
	"strings"
)

// A Source says how input reaches a mapper.
type Source struct {
	Table
	// Input is empty if the file leaves it to the command line.
	Input []string
	// Inherits is set if Input comes from the step, and Fed if a loop replaces Input with each round's result.
	Inherits, Fed bool
	AllowMissing  bool
	// Exclude holds patterns of input files to leave out.
	Exclude []string
	// Raw takes the input's bytes as lines whatever they look like, and unpacks nothing.
	Raw bool
	// Live always leaves out a last line that has no newline.
	Live   bool
	Mapper *Command

	Format          string // "lines", "csv" or "paths".
	CSVDelimiter    string
	Header          string // "skip", "repeat" or empty.
	TitleLines      int
	RecordDelimiter string
	Encoding        string

	// SplitSize is zero if the engine is to choose.
	SplitSize    int64
	LinesPerTask int
	Pack         bool
	SkipBadLines int
}

func newSource(table Table) Source {
	return Source{Table: table, Format: "lines", CSVDelimiter: ",", Pack: true}
}

func (s *Source) settings() []setting {
	return []setting{
		bind("input", &s.Input, nonEmpty(listOf(text))),
		bind("allow_missing", &s.AllowMissing, boolean),
		bind("exclude", &s.Exclude, listOf(checked(checkPattern))),
		bind("raw", &s.Raw, boolean),
		bind("live", &s.Live, boolean),
		bind("mapper", &s.Mapper, process),
		bind("format", &s.Format, oneOf("lines", "csv", "paths")),
		bind("csv_delimiter", &s.CSVDelimiter, csvDelimiter),
		bind("header", &s.Header, oneOf("skip", "repeat")),
		bind("title_lines", &s.TitleLines, between(0, maxCount)),
		bind("record_delimiter", &s.RecordDelimiter, delimiter),
		bind("encoding", &s.Encoding, text),
		bind("split_size", &s.SplitSize, size),
		bind("lines_per_task", &s.LinesPerTask, between(1, maxCount)),
		bind("pack", &s.Pack, boolean),
		bind("skip_bad_lines", &s.SkipBadLines, between(0, maxCount)),
	}
}

// ReadsOnlySteps reports whether all of the source's input is the results of earlier steps.
func (s *Source) ReadsOnlySteps() bool {
	return len(s.Input) > 0 && !slices.ContainsFunc(s.Input, func(input string) bool { return !strings.HasPrefix(input, stepPrefix) })
}

func (s *Source) check() error {
	if s.Has("csv_delimiter") && s.Format != "csv" {
		return s.Errorf("csv_delimiter", `csv_delimiter needs format = "csv"`)
	}
	if s.Has("split_size") && s.Has("lines_per_task") {
		return s.Errorf("lines_per_task", "lines_per_task and split_size both size the tasks; keep one")
	}
	live := ""
	if s.Live {
		live = "live"
	}
	if key := cmp.Or(s.firstOf("header", "title_lines", "record_delimiter", "encoding"), live); key != "" && s.Format == "paths" {
		return s.Errorf(key, `%s has no effect with format = "paths", which leaves files untouched; remove one of them`, key)
	}
	if s.Raw && s.Has("encoding") {
		return s.Errorf("raw", "raw takes the bytes as they are, but encoding converts them; remove one of them")
	}
	if key := cmp.Or(live, s.firstOf("record_delimiter", "encoding", "exclude")); key != "" && s.ReadsOnlySteps() {
		return s.Errorf(key, "%s has no effect on a step's result, which is read as it was written; set it where the files are read", key)
	}
	for _, input := range s.Input {
		if err := checkPattern(input); err != nil && s.AllowMissing {
			return s.Errorf("input", "input %w", err)
		}
	}
	return nil
}
