package plan

// A Format holds the settings by which a source's files become records. Package data/format has the formats themselves.
type Format struct {
	Kind FormatKind `json:"kind,omitempty"`
	// Columns, if set, turns each record into a line of just these fields, separated by tabs. An empty Kind is then
	// inferred from each file's name, and an empty CSVDelimiter from its header.
	Columns []string `json:"columns,omitempty"`
	// LinesPerRecord, if above 1, keeps each group of that many lines in one split.
	LinesPerRecord int `json:"lines_per_record,omitempty"`
	// Codecs lists the compression formats that are recognised by file suffix. Unless ByContent is true, a file with
	// any other suffix is not decompressed.
	Codecs []Codec `json:"codecs,omitempty"`
	// Exclude holds patterns of archive members to leave out.
	Exclude []string `json:"exclude,omitempty"`
	// Raw reads the stored bytes as lines, with no unpacking and no check that they are text.
	Raw bool `json:"raw,omitempty"`
	// Live leaves out a file's last record if it has no terminator, even if no writer has the file open.
	Live bool `json:"live,omitempty"`
	// Encoding names a character set to convert to UTF-8.
	Encoding string `json:"encoding,omitempty"`
	// OnlyUTF8Mark treats a UTF-16 byte-order mark as data.
	OnlyUTF8Mark bool `json:"only_utf8_mark,omitempty"`
	// Verbatim treats every byte-order mark as data. It cannot be combined with Encoding.
	Verbatim bool `json:"verbatim,omitempty"`

	// Delimiter is the literal that ends a record. Empty means LF or CRLF, or CR in a file with no LF.
	Delimiter string `json:"delimiter,omitempty"`
	// CREndsLine makes a lone CR end a line too, if Delimiter is empty.
	CREndsLine   bool   `json:"cr_ends_line,omitempty"`
	CSVDelimiter string `json:"csv_delimiter,omitempty"`
	// SpanBegin and SpanEnd are the literals that enclose a record of SpansFormat.
	SpanBegin string `json:"span_begin,omitempty"`
	SpanEnd   string `json:"span_end,omitempty"`

	TitleLines int    `json:"title_lines,omitempty"`
	Header     Header `json:"header,omitempty"`
	// CheckTables checks the first rows of each CSV or TSV file against CSVDelimiter, TitleLines and Header, and drops
	// the header where it recurs. It also drops needless quotes from CSV, unless KeepQuotes is set.
	CheckTables bool `json:"check_tables,omitempty"`
	KeepQuotes  bool `json:"keep_quotes,omitempty"`
	// Quotes lets split planning override KeepQuotes, depending on how the files are quoted.
	Quotes QuoteRule `json:"quotes,omitempty"`
	// OneLineRows refuses a CSV record that spans lines.
	OneLineRows bool `json:"one_line_rows,omitempty"`
	// Unmapped is set if records go straight to a shuffle, with no mapper.
	Unmapped *Unmapped `json:"unmapped,omitempty"`
	// MaxMalformed is how many unparsable rows one split may skip. Source.FormatOf sets it.
	MaxMalformed int `json:"-"`
	// DropFromBytes silently drops each record of at least this many bytes, counting its terminator.
	DropFromBytes int `json:"drop_from_bytes,omitempty"`

	Pairing Pairing `json:"pairing,omitempty"`
	// PairSeparator is where KeyBeforeSeparator divides a record.
	PairSeparator []byte `json:"pair_separator,omitempty"`
}

// A QuoteRule says when unnecessary quotes are removed from a source's CSV fields. A source is "mixed" if one column
// has both quoted and unquoted values. If a side input or another source of the stage has quoted fields, every rule
// acts as RefuseMixedQuotes.
type QuoteRule string

// The rules for quotes.
const (
	DropQuotes        QuoteRule = "drop"
	DropMixedQuotes   QuoteRule = "drop_mixed"
	RefuseMixedQuotes QuoteRule = "refuse_mixed"
)

// Unmapped describes how the shuffle splits the rows of a source that has no mapper. The reader uses it to refuse rows
// that would be split wrongly.
type Unmapped struct {
	Key     Key     `json:"key"`
	Builtin Builtin `json:"builtin,omitempty"`
}

// MayBeUnfinished reports whether a half-written last record in a file is skipped. It is false for the output of
// earlier stages (Verbatim) and for Hadoop Streaming jobs (OnlyUTF8Mark).
func (f Format) MayBeUnfinished() bool {
	return f.Kind != PathsFormat && !f.Verbatim && !f.OnlyUTF8Mark
}

// ByContent reports whether a file's type is detected from its first bytes, and its byte-order marks and line endings
// normalized.
func (f Format) ByContent() bool { return f.MayBeUnfinished() && !f.Raw }

// A FormatKind names an input format.
type FormatKind string

// The input formats.
const (
	TextFormat    FormatKind = ""
	CSVFormat     FormatKind = "csv"
	PathsFormat   FormatKind = "paths" // A record is the path of a file, which is not read.
	SpansFormat   FormatKind = "spans"
	JSONLFormat   FormatKind = "jsonl"
	ParquetFormat FormatKind = "parquet"
	WARCFormat    FormatKind = "warc"
	FASTQFormat   FormatKind = "fastq"
	FASTAFormat   FormatKind = "fasta"
)

// Header says what to do with each file's first record.
type Header string

// The ways to handle a header.
const (
	NoHeader     Header = ""
	SkipHeader   Header = "skip"
	RepeatHeader Header = "repeat"
)

// Pairing says how an input record becomes a key and a value, as Hadoop's input formats do it.
type Pairing string

// The values of Pairing.
const (
	Unpaired           Pairing = ""          // The record is a line.
	KeyIsOffset        Pairing = "offset"    // The key is the record's offset in its file.
	KeyBeforeSeparator Pairing = "separator" // The record is divided at its first separator.
	KeyIsRecord        Pairing = "record"    // The value is empty.
)

// Framing is how the records are framed on the mapper's stdin.
func (f Format) Framing() Framing {
	switch f.Pairing {
	case Unpaired:
		return Framing{}
	case KeyIsOffset:
		return Framing{Kind: LengthPrefixed, KeyType: Long}
	default:
		return Framing{Kind: LengthPrefixed}
	}
}
