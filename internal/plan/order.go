package plan

// An Order sorts records. With no Keys it sorts by the key's bytes. Ties keep input order.
type Order struct {
	Keys []SortKey `json:"keys,omitempty"`
	// Separator delimits the fields that Keys refer to.
	Separator string `json:"separator,omitempty"`
	// WithinKey makes Keys refer to fields of the key instead of the whole line, as Hadoop's
	// KeyFieldBasedComparator does. A range that starts past the key's end then sorts before an empty range, and
	// the key's bytes break ties.
	WithinKey bool `json:"within_key,omitempty"`
}

// A SortKey is one range to compare and the way to compare it, like one -k option of sort.
type SortKey struct {
	Range
	Numeric bool `json:"numeric,omitempty"` // A decimal of any length, as for sort -n.
	General bool `json:"general,omitempty"` // A floating-point number, as for sort -g.
	Reverse bool `json:"reverse,omitempty"`
	Fold    bool `json:"fold,omitempty"`
}

// A Range selects bytes by field and character, both counted from 1. A zero StartChar or EndChar means the start
// or end of the field, and a zero EndField means the end of the text.
type Range struct {
	StartField int `json:"start_field"`
	StartChar  int `json:"start_char,omitempty"`
	EndField   int `json:"end_field,omitempty"`
	EndChar    int `json:"end_char,omitempty"`
}

// A Partitioner chooses a key's reducer.
type Partitioner struct {
	Hash Hash `json:"hash,omitempty"`
	// Ranges are the fields of the key, delimited by Separator, that RangesHash covers.
	Ranges    []Range `json:"ranges,omitempty"`
	Separator string  `json:"separator,omitempty"`
}

// A Hash is a function from a key to a number.
type Hash string

// The hashes. All except XXH3 are Java's h = 31*h + x in 32 bits, with the initial h and the units x given below.
const (
	XXH3       Hash = ""
	BytesHash  Hash = "bytes31"  // h = 1; the key's signed bytes. A Long key hashes to its low 32 bits.
	RangesHash Hash = "ranges31" // h = 0; the signed bytes of the Partitioner's Ranges, as valid UTF-8.
	UTF16Hash  Hash = "utf16-31" // h = 0; the key's UTF-16 code units.
)
