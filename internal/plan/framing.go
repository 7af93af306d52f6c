package plan

// A Framing is how records are encoded in a byte stream, such as a command's stdin. The zero value is Lines.
type Framing struct {
	Kind FramingKind `json:"kind,omitempty"`
	// Separator goes between the key and the value of KeyValueLines. When reading, the key ends at its
	// KeyFields-th occurrence.
	Separator string `json:"separator,omitempty"`
	KeyFields int    `json:"key_fields,omitempty"`
	// CREndsLine makes CR and CRLF also end a record when reading KeyValueLines or KeyLines.
	CREndsLine bool `json:"cr_ends_line,omitempty"`
	// Placeholder is written for an Absent value in KeyValueLines. If it is empty, an Absent key or value is
	// omitted together with the separator.
	Placeholder string `json:"placeholder,omitempty"`
	// KeyType and ValueType are the types of LengthPrefixed records. Writing converts to them.
	KeyType   DataType `json:"key_type,omitempty"`
	ValueType DataType `json:"value_type,omitempty"`
}

// A FramingKind is a way to mark where keys, values and records end.
type FramingKind string

// The kinds of framing. When a key and value are written as Lines, only the value is written.
const (
	Lines          FramingKind = ""        // Lines that end in LF and pass byte for byte.
	KeyValueLines  FramingKind = "fields"  // Key, separator, value, LF. An empty value keeps its separator.
	KeyLines       FramingKind = "keys"    // Key, LF. There is no value.
	LengthPrefixed FramingKind = "counted" // Key and value, each after a 4-byte big-endian length.
	TypedBytes     FramingKind = "tagged"  // Key and value in Hadoop's typed bytes: a type code, then the payload.
)

// A DataType says what the bytes of a key or a value mean.
type DataType string

// The data types.
const (
	Text            DataType = ""
	Long            DataType = "long"   // Eight bytes, big-endian, signed.
	Bytes           DataType = "bytes"  // Text that is converted to Bytes gets a length prefix.
	TypedBytesValue DataType = "tagged" // A type byte and its payload.
	Absent          DataType = "absent"
)
