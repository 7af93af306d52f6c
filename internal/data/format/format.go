// Package format says how each kind of file divides into records, and so where it may be split. It opens no files: package
// input unpacks and decodes a file, and then reads it with a Scanner or with its format's Decoder.
//
// To add a format, write one file with a Grouper (for text lines, as in fastq.go) or a Decoder (for anything else, as in
// warc.go), and add a line to the formats table. If the format key is to name it, also add a plan.FormatKind and list the
// name in conf/source.go.
package format

import (
	"cmp"
	"fmt"
	"io"
	"path"
	"strings"
	"sync"

	"sluice/internal/data/format/parquet"
	"sluice/internal/data/input/filename"
	"sluice/internal/fault"
	"sluice/internal/plan"
)

// A Format says how one kind of file divides into records. A format of text lines sets NewGrouper if a record can span
// several lines. Any other format sets Decoder.
type Format struct {
	// Kind is the value of the job's format key that selects this format. It is empty if only Suffixes do.
	Kind plan.FormatKind
	// Suffixes select the format if the job sets none. They are separated by spaces, and compared with filename.TypeSuffix.
	Suffixes   string
	NewGrouper func(settings plan.Format) Grouper
	Decoder    Decoder
	// AlwaysDecode uses the Decoder even if only a suffix selected the format. Otherwise such a file is read as lines.
	AlwaysDecode bool
	// HasMagic recognises the format by a file's first bytes, whatever its name. It may be nil.
	HasMagic func(head []byte) bool
	// PicksColumns is set if the Decoder applies the columns key itself. Otherwise its lines are JSON objects to pick from.
	PicksColumns bool
	// CheckColumns, which may be nil, lets planning refuse a stored file that lacks one of the named columns.
	CheckColumns func(name string, file *io.SectionReader, columns []string) error
}

// formats is the table of formats.
var formats = []Format{
	{Kind: plan.CSVFormat, Suffixes: ".csv .psv", NewGrouper: newCSVGrouper},
	{Suffixes: ".tsv .tab", NewGrouper: newTSVGrouper},
	{Kind: plan.JSONLFormat, Suffixes: ".jsonl .ndjson .jsonlines"},
	{Kind: plan.FASTQFormat, Suffixes: ".fastq .fq", NewGrouper: newFASTQGrouper},
	{Kind: plan.FASTAFormat, Suffixes: ".fasta .fa .fna .faa .ffn .frn .fas .fsa .mfa", NewGrouper: startingWith(">")},
	{Suffixes: ".json .geojson", NewGrouper: startingWhere(startsJSONValue)},
	{Suffixes: ".xml .kml .gpx .osm .rss .svg", NewGrouper: startingWith("<?xml ")},
	{Suffixes: ".html .htm", NewGrouper: startingWith("<!DOCTYPE ")},
	{Suffixes: ".yaml .yml", NewGrouper: startingWith("---")},
	{Suffixes: ".vcard", NewGrouper: startingWith("BEGIN:VCARD")},
	{Kind: plan.WARCFormat, Suffixes: ".warc .wet .wat", NewGrouper: between("", "WARC/1."), Decoder: warcDecoder{}},
	{
		Kind: plan.ParquetFormat, Suffixes: ".parquet .parq .pq", Decoder: parquetDecoder{}, AlwaysDecode: true,
		HasMagic: parquet.HasMagic, PicksColumns: true, CheckColumns: checkParquetColumns,
	},
	{Suffixes: ".mbox", NewGrouper: between("", "From ")},
	{Suffixes: ".pgn", NewGrouper: between("", "[Event ")},
	{Suffixes: ".conll .conllu .srt", NewGrouper: between("", "")},
	{Suffixes: ".sdf", NewGrouper: between("$$$$", "")},
	{Suffixes: ".gb .gbk .gbff .embl", NewGrouper: between("//", "")},
}

var bySuffix = sync.OnceValue(func() map[string]Format {
	index := map[string]Format{}
	for _, f := range formats {
		for suffix := range strings.FieldsSeq(f.Suffixes) {
			index[suffix] = f
		}
	}
	return index
})

// Of returns a file's format: the one that the job sets, or else the one that the file's name suggests. The zero
// Format is plain lines. The name is ignored if the job sets raw or record_delimiter, and for the parts of an earlier
// step.
func Of(name string, settings plan.Format) Format {
	for i := 0; i < len(formats) && settings.Kind != plan.TextFormat; i++ {
		if formats[i].Kind == settings.Kind {
			return formats[i]
		}
	}
	if settings.Kind != plan.TextFormat || !settings.ByContent() || settings.Delimiter != "" {
		return Format{}
	}
	suffix := filename.TypeSuffix(name)
	if suffix == ".txt" { // Browsers and mail programs add it to suffixes that they do not know.
		inner := strings.ToLower(name)
		inner = inner[:strings.LastIndex(inner, suffix)]
		suffix = path.Ext(inner)
		if strings.HasPrefix(path.Base(inner), "s_") && strings.HasSuffix(inner, "_sequence") { // Illumina's name for FASTQ.
			suffix = ".fastq"
		}
	}
	return bySuffix()[suffix]
}

// Decoded returns the format whose Decoder reads a file, or nil if the file is read as text. Detected is what Detect
// returned for the file, if that is known.
func Decoded(name string, detected plan.FormatKind, settings plan.Format) *Format {
	if !settings.ByContent() {
		return nil
	}
	settings.Kind = cmp.Or(detected, settings.Kind)
	if f := Of(name, settings); f.Decoder != nil && (f.AlwaysDecode || settings.Kind != plan.TextFormat || settings.Columns != nil) {
		return new(f)
	}
	return nil
}

// Detect returns the kind of format whose magic number starts head. It returns "" if there is none, or if the job has said
// how the file divides into records.
func Detect(head []byte, settings plan.Format) plan.FormatKind {
	if settings.Columns == nil && (settings.Kind != plan.TextFormat || settings.Delimiter != "") {
		return ""
	}
	for i := range formats {
		if formats[i].HasMagic != nil && formats[i].HasMagic(head) {
			return formats[i].Kind
		}
	}
	return ""
}

// A Grouper finds the records of a text format whose records can span lines, so that planning puts no split boundary inside
// one. It is given the lines in order, without their terminators. The mapper still gets the lines unchanged.
type Grouper interface {
	// StartsRecord takes the next line, and reports whether a record starts with it.
	StartsRecord(line []byte) bool
	// InRecord reports whether the lines so far are known to end in an incomplete record.
	InRecord() bool
	// Needs says which earlier lines StartsRecord must have seen. Planning skips the others.
	Needs() Context
}

// A Context is the part of a file that a Grouper needs to see before a line.
type Context int

// The contexts, from the most expensive to the cheapest.
const (
	AllLines Context = iota
	LinesWithQuotes
	PreviousLine
)

// NewGrouper returns a Grouper for a file, or nil if none is needed: either every line is a record, or the Syntax
// itself finds whole rows, as under the columns key.
func NewGrouper(name string, settings plan.Format) Grouper {
	if settings.LinesPerRecord > 1 {
		return &fixedGroups{size: settings.LinesPerRecord}
	}
	isDeclared := settings.Kind == plan.FASTQFormat || settings.Kind == plan.FASTAFormat
	if f := Of(name, settings); f.NewGrouper != nil && (isDeclared || settings.ByContent()) && settings.Columns == nil {
		return f.NewGrouper(settings)
	}
	return nil
}

// Errorf returns an error that fails the job without retries. Its message is "input NAME " and the formatted problem, and
// remedy tells the user what to do next.
func Errorf(name, remedy, problem string, args ...any) error {
	failure := fault.New(fault.Final, "input %s %s", filename.Printable(name), fmt.Sprintf(problem, args...))
	failure.Next = remedy
	return failure
}
