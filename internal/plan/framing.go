package plan

// A Framing is the form that records take in a stream of bytes. The zero value is Lines.
type Framing struct {
	Kind FramingKind `json:"kind,omitempty"`
	// Separator is written between the key and the value of Fields. In reading, its KeyFields-th
	// occurrence ends the key.
	Separator string `json:"separator,omitempty"`
	KeyFields int    `json:"key_fields,omitempty"`
	// CREndsLine makes CR and CRLF end a record too, in reading Fields or Keys.
	CREndsLine bool `json:"cr_ends_line,omitempty"`
	// Placeholder stands for an Absent value, in writing Fields. Without one, an Absent key or value
	// is left out along with the separator.
	Placeholder string `json:"placeholder,omitempty"`
	// KeyType and ValueType are the types that Counted holds. Writing converts to them.
	KeyType   DataType `json:"key_type,omitempty"`
	ValueType DataType `json:"value_type,omitempty"`
}

// A FramingKind is a way to mark where keys, values and records end.
type FramingKind string

// The kinds of framing. Written as Lines, a pair is its value alone.
const (
	Lines          FramingKind = ""        // Lines that end in LF and pass byte for byte.
	KeyValueLines  FramingKind = "fields"  // Key, separator, value, LF. An empty value keeps its separator.
	KeyLines       FramingKind = "keys"    // Key, LF. There is no value.
	LengthPrefixed FramingKind = "counted" // Key and value, each behind a 4-byte big-endian length.
	TypedBytes     FramingKind = "tagged"  // Key and value, each a type byte and its payload.
)

// A DataType says what the bytes of a key or a value mean.
type DataType string

// The data types.
const (
	Text            DataType = ""
	Long            DataType = "long"   // Eight bytes, big-endian, signed.
	Bytes           DataType = "bytes"  // Text that becomes Bytes gains its length in front.
	TypedBytesValue DataType = "tagged" // A type byte and its payload.
	Absent          DataType = "absent"
)

// An Order sorts records. With no Keys it sorts by the key's bytes. Ties keep input order.
type Order struct {
	Keys []SortKey `json:"keys,omitempty"`
	// Separator cuts the fields that Keys count.
	Separator string `json:"separator,omitempty"`
	// WithinKey counts fields in the key rather than the whole line. A range that starts past the
	// key's end then sorts before an empty one, and the key's bytes break ties.
	WithinKey bool `json:"within_key,omitempty"`
}

// A SortKey is one range to compare, and how.
type SortKey struct {
	Range
	Numeric bool `json:"numeric,omitempty"` // A decimal of any length, as for sort -n.
	General bool `json:"general,omitempty"` // A floating-point number, as for sort -g.
	Reverse bool `json:"reverse,omitempty"`
	Fold    bool `json:"fold,omitempty"`
}

// A Range selects bytes by field and character, both counted from 1. A zero character means the
// field's edge, and a zero EndField the end of the text.
type Range struct {
	StartField int `json:"start_field"`
	StartChar  int `json:"start_char,omitempty"`
	EndField   int `json:"end_field,omitempty"`
	EndChar    int `json:"end_char,omitempty"`
}

// A Partitioner chooses a key's reducer.
type Partitioner struct {
	Hash Hash `json:"hash,omitempty"`
	// Ranges are the parts of the key, cut at Separator, that RangesHash covers.
	Ranges    []Range `json:"ranges,omitempty"`
	Separator string  `json:"separator,omitempty"`
}

// A Hash is a function from a key to a number.
type Hash string

// The hashes. All but XXH3 are h = 31*h + x in 32 bits.
const (
	XXH3       Hash = ""
	BytesHash  Hash = "bytes31"  // From 1, over signed bytes. A Long key is its own low half.
	RangesHash Hash = "ranges31" // From 0, over the signed bytes of ranges of the key as valid UTF-8.
	UTF16Hash  Hash = "utf16-31" // From 0, over UTF-16 code units.
)
