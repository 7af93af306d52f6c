package conf

import (
	"slices"
	"strings"
)

// A Source is a set of input files, their format, and the mapper that reads them.
type Source struct {
	Table
	// Input is empty if the file leaves it to the command line.
	Input []string
	// InputList names files that list more input, one per line, relative to InputBase or else to the list.
	InputList []string
	InputBase string
	// Inherits is set if Input comes from the enclosing step. Fed is set if a loop replaces Input with each round's
	// result.
	Inherits, Fed bool
	AllowMissing  bool
	// Exclude holds patterns of input files to leave out.
	Exclude []string
	// Raw splits the stored bytes into lines without decompressing them or checking that they are text.
	Raw bool
	// Live marks input that is still being appended to: a last line without a newline is always left out.
	Live   bool
	Mapper *Command

	Format          string // "lines", "csv", "jsonl", "parquet", "warc", "fastq", "fasta" or "paths".
	Columns         []string
	LinesPerRecord  int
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
		bind("input_list", &s.InputList, nonEmpty(listOf(text))),
		bind("input_base", &s.InputBase, text),
		bind("allow_missing", &s.AllowMissing, boolean),
		bind("exclude", &s.Exclude, listOf(checked(checkPattern))),
		bind("raw", &s.Raw, boolean),
		bind("live", &s.Live, boolean),
		bind("mapper", &s.Mapper, process),
		bind("format", &s.Format, oneOf("lines", "csv", "jsonl", "parquet", "warc", "fastq", "fasta", "paths")),
		bind("columns", &s.Columns, nonEmpty(listOf(columnName))),
		bind("lines_per_record", &s.LinesPerRecord, between(1, maxCount)),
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
	return len(s.Input) > 0 && s.InputList == nil && !slices.ContainsFunc(s.Input, func(input string) bool { return !strings.HasPrefix(input, stepPrefix) })
}

// inapplicable lists, for each format, the keys that make no sense with it.
var inapplicable = map[string][]string{
	"lines":   {"columns"},
	"csv":     {"lines_per_record"},
	"jsonl":   {"lines_per_record", "header", "record_delimiter"},
	"fastq":   {"columns", "lines_per_record", "header", "record_delimiter", "raw"},
	"fasta":   {"columns", "lines_per_record", "header", "record_delimiter", "raw"},
	"warc":    {"lines_per_record", "header", "title_lines", "record_delimiter", "encoding", "raw", "live"},
	"parquet": {"lines_per_record", "header", "title_lines", "record_delimiter", "encoding", "raw", "live"},
	"paths":   {"columns", "lines_per_record", "header", "title_lines", "record_delimiter", "encoding", "live"},
}

func (s *Source) checkFormat() error {
	if key := s.firstEnabled(inapplicable[s.Format]...); key != "" && s.Has("format") {
		why := ""
		if s.Format == "paths" {
			why = ", which leaves files untouched"
		}
		return s.Errorf(key, "%s has no effect with format = %q%s; remove one of them", key, s.Format, why)
	}
	if key := s.firstEnabled("lines_per_record", "record_delimiter", "raw"); key != "" && s.Columns != nil {
		return s.Errorf(key, "%s cannot be used with columns, which finds each table's rows itself; remove one of them", key)
	}
	switch {
	case s.Has("csv_delimiter") && s.Format != "csv" && (s.Columns == nil || s.Has("format")):
		return s.Errorf("csv_delimiter", `csv_delimiter needs format = "csv"`)
	case s.Columns != nil && s.Header == "repeat":
		return s.Errorf("header", "with columns the mapper gets no header, since its fields are always in the same order; remove header")
	case len(s.Columns) > maxInputColumns:
		return s.Errorf("columns", "columns may have at most %d entries", maxInputColumns)
	case s.ReadsOnlySteps() && (s.Format == "parquet" || s.Format == "warc"):
		return s.Errorf("format", "format = %q cannot be used on a step's result, which is read as the lines that it printed", s.Format)
	case s.ReadsOnlySteps() && s.Columns != nil && !s.Has("format"):
		return s.Errorf("columns", `a step's result is read as the lines that it printed; to pick columns from them, add format = "jsonl", or "csv" if they have a header`)
	}
	return nil
}

func (s *Source) check() error {
	if err := s.checkFormat(); err != nil {
		return err
	}
	if s.InputBase != "" && s.InputList == nil {
		return s.Errorf("input_base", "input_base needs input_list, whose entries it is put in front of")
	}
	if s.Has("split_size") && s.Has("lines_per_task") {
		return s.Errorf("lines_per_task", "lines_per_task and split_size both size the tasks; keep one")
	}
	if s.Raw && s.Has("encoding") {
		return s.Errorf("raw", "raw takes the bytes as they are, but encoding converts them; remove one of them")
	}
	if key := s.firstEnabled("live", "record_delimiter", "encoding", "exclude"); key != "" && s.ReadsOnlySteps() {
		return s.Errorf(key, "%s has no effect on a step's result, which is read as it was written; set it where the files are read", key)
	}
	for _, input := range s.Input {
		if err := checkPattern(input); err != nil && s.AllowMissing {
			return s.Errorf("input", "input %w", err)
		}
	}
	return nil
}
