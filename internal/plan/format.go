package plan

// Format says how a file's bytes become records.
type Format struct {
	Kind FormatKind `json:"kind,omitempty"`
	// Codecs are recognised by their suffix. Unless the format goes ByContent, other files are read as they are.
	Codecs []Codec `json:"codecs,omitempty"`
	// Exclude holds patterns of archives' members to leave out.
	Exclude []string `json:"exclude,omitempty"`
	// Raw takes the stored bytes as lines whatever they look like, and unpacks nothing.
	Raw bool `json:"raw,omitempty"`
	// Live always leaves out a file's last record if nothing ends it.
	Live bool `json:"live,omitempty"`
	// Encoding names a character set to turn into UTF-8.
	Encoding string `json:"encoding,omitempty"`
	// OnlyUTF8Mark treats a UTF-16 byte-order mark as data.
	OnlyUTF8Mark bool `json:"only_utf8_mark,omitempty"`
	// Verbatim treats every byte-order mark as data. It rules out an Encoding.
	Verbatim bool `json:"verbatim,omitempty"`

	// Delimiter is the literal end of a record. Empty means LF or CRLF, or CR in a file with no LF.
	Delimiter string `json:"delimiter,omitempty"`
	// CREndsLine makes every lone CR end a line too, where Delimiter is empty.
	CREndsLine   bool   `json:"cr_ends_line,omitempty"`
	CSVDelimiter string `json:"csv_delimiter,omitempty"`
	// SpanBegin and SpanEnd are the literals that enclose a record of Spans.
	SpanBegin string `json:"span_begin,omitempty"`
	SpanEnd   string `json:"span_end,omitempty"`

	TitleLines int    `json:"title_lines,omitempty"`
	Header     Header `json:"header,omitempty"`
	// CheckTables holds each table's first rows to CSVDelimiter, TitleLines and Header, and drops the
	// header where it recurs. Unless KeepQuotes is set, CSV then loses the quotes that it does not need.
	CheckTables bool `json:"check_tables,omitempty"`
	KeepQuotes  bool `json:"keep_quotes,omitempty"`
	// Quotes lets planning overrule KeepQuotes, by what it finds in the files.
	Quotes QuoteRule `json:"quotes,omitempty"`
	// OneLineRows refuses a CSV record of several lines.
	OneLineRows bool `json:"one_line_rows,omitempty"`
	// Unmapped is set where records go to a shuffle with no mapper between.
	Unmapped *Unmapped `json:"unmapped,omitempty"`
	// DropFromBytes silently drops each record this long or longer, its terminator included.
	DropFromBytes int `json:"drop_from_bytes,omitempty"`

	Pairing Pairing `json:"pairing,omitempty"`
	// PairSeparator is where KeyBeforeSeparator cuts a record.
	PairSeparator []byte `json:"pair_separator,omitempty"`
}

// A QuoteRule says when a source's CSV loses the quotes that it does not need. A source is mixed if it
// has a column both with and without them. Where a side or another source of the stage has quoted
// fields, every rule acts as RefuseMixedQuotes.
type QuoteRule string

// The rules for quotes.
const (
	DropQuotes        QuoteRule = "drop"
	DropMixedQuotes   QuoteRule = "drop_mixed"
	RefuseMixedQuotes QuoteRule = "refuse_mixed"
)

// Unmapped is what a shuffle takes of each record: its key, and whatever a built-in reads.
type Unmapped struct {
	Key     Key     `json:"key"`
	Builtin Builtin `json:"builtin,omitempty"`
}

// MayBeUnfinished reports whether a file's half-written last record is left out. It is not in a job's
// own parts, which are Verbatim, nor in Hadoop's formats, which have OnlyUTF8Mark.
func (f Format) MayBeUnfinished() bool {
	return f.Kind != PathsFormat && !f.Verbatim && !f.OnlyUTF8Mark
}

// ByContent reports whether files are recognised by their first bytes, and their marks and line ends tidied.
func (f Format) ByContent() bool { return f.MayBeUnfinished() && !f.Raw }

// A FormatKind is a way to find records in a file.
type FormatKind string

// The kinds of format.
const (
	TextFormat  FormatKind = ""
	CSVFormat   FormatKind = "csv"
	PathsFormat FormatKind = "paths" // A record is the path of a whole, untouched file.
	SpansFormat FormatKind = "spans"
)

// Header says what to do with each file's first record.
type Header string

// The treatments of a header.
const (
	NoHeader     Header = ""
	SkipHeader   Header = "skip"
	RepeatHeader Header = "repeat"
)

// Pairing says how an input record becomes a key and a value.
type Pairing string

// The pairings.
const (
	Unpaired           Pairing = ""          // The record is a line.
	KeyIsOffset        Pairing = "offset"    // The key is the record's offset in its file.
	KeyBeforeSeparator Pairing = "separator" // The record is cut at its first separator.
	KeyIsRecord        Pairing = "record"    // The value is empty.
)

// Framing is the form in which records of this format are read.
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
