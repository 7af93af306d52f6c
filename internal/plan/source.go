package plan

// A Source says which files reach a mapper, and how.
type Source struct {
	Inputs  []Input `json:"inputs"`
	Listing Listing `json:"listing,omitzero"`
	// Format is that of files from outside the job, and StageFormat that of a stage's parts.
	Format      Format    `json:"format,omitzero"`
	StageFormat Format    `json:"stage_format,omitzero"`
	Splitting   Splitting `json:"splitting,omitzero"`
	// Mapper is nil where records pass through.
	Mapper *Command `json:"mapper,omitempty"`
	// SkipBadLines is how many records that fail the mapper are set aside, in all tasks of a round.
	SkipBadLines int `json:"skip_bad_lines,omitempty"`
	// HeaderOnce keeps a repeated header that the mapper prints out of a shuffle, and out of all parts
	// but the first with that header.
	HeaderOnce bool `json:"header_once,omitempty"`
	// LoopInvariant marks a source in a loop that no round changes: its first round's map output serves them all.
	LoopInvariant bool `json:"steady,omitempty"`
	// Feedback marks a source in a loop that, after the first round, reads the last round's result instead.
	Feedback bool `json:"fed,omitempty"`
}

// FormatOf is the format of one of the source's splits.
func (s *Source) FormatOf(split Split) Format {
	if split.FromStage {
		return s.StageFormat
	}
	return s.Format
}

// An Input is a set of files: a pattern, or an earlier stage's result.
type Input struct {
	// Pattern is a file, folder or glob as the user wrote it. A relative one starts at the
	// location Base, whose characters are never special.
	Pattern string `json:"pattern,omitempty"`
	Base    string `json:"base,omitempty"`
	Stage   string `json:"stage,omitempty"`
}

// Listing says how inputs become files.
type Listing struct {
	// AllowMissing accepts an input that matches nothing.
	AllowMissing bool `json:"allow_missing,omitempty"`
	// Exclude holds patterns of files to leave out.
	Exclude []string `json:"exclude,omitempty"`
	// AllowEmptyFolders accepts a matched folder that holds no visible file.
	AllowEmptyFolders bool       `json:"allow_empty_folders,omitempty"`
	Subfolders        Subfolders `json:"subfolders,omitempty"`
	// AsMatched takes all that each input matches, with Hadoop's patterns: a file that two inputs name is read
	// twice, a name that starts with _ is hidden, and twins, unfinished files and missing alternatives pass.
	AsMatched bool `json:"as_matched,omitempty"`
	// ShallowStars makes ** mean the same as *.
	ShallowStars bool `json:"shallow_stars,omitempty"`
}

// Subfolders says what to do with a folder inside a matched folder.
type Subfolders string

// The treatments of a subfolder.
const (
	ReadSubfolders   Subfolders = ""
	IgnoreSubfolders Subfolders = "ignore"
	RefuseSubfolders Subfolders = "refuse"
)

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
		return Framing{Kind: Counted, KeyType: Long}
	default:
		return Framing{Kind: Counted}
	}
}

// Splitting says how files are shared out among maps.
type Splitting struct {
	// Size is a split's bytes. Zero leaves it to the input's size and the slots.
	Size int64 `json:"size,omitempty"`
	// Lines makes a task of every so many records of each file, in place of Size.
	Lines int `json:"lines,omitempty"`
	// Pack lets small files share a task.
	Pack bool `json:"pack,omitempty"`

	// Goal lowers Size to the input's total over this many tasks, but not below MinSize.
	Goal    int   `json:"goal,omitempty"`
	MinSize int64 `json:"min_size,omitempty"`
	// Slack lets a file's last split be this share larger than Size.
	Slack float64 `json:"slack,omitempty"`
	// BoundaryGoesBack gives a record that starts exactly on a boundary to the earlier split,
	// and likewise a packed file that crosses one. Boundaries then stay put, even around no record.
	BoundaryGoesBack bool `json:"boundary_goes_back,omitempty"`
	// LargestFirst numbers the splits by falling size instead of input order.
	LargestFirst bool `json:"largest_first,omitempty"`
}
