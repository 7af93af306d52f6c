package columns

// A Span is a range of some text.
type Span struct{ Start, End uint32 }

// A CodedSink takes rows whose first column is dictionary-encoded, without the cost of turning them into lines. A reader
// may hand it any of a file's rows, and emits the others as lines, so it suits only a consumer to which their order is of
// no account.
type CodedSink interface {
	// AddCoded takes some rows, which are valid only during the call.
	AddCoded(rows CodedRows) error
	// EndDictionary says that no more rows with the current dictionary follow.
	EndDictionary(keys Dictionary) error
}

// A Dictionary holds the different values of a column, as escaped text.
type Dictionary struct {
	Text    []byte
	Offsets []uint32
}

// Len returns the number of entries.
func (d Dictionary) Len() int { return max(len(d.Offsets)-1, 0) }

// At returns an entry.
func (d Dictionary) At(code uint32) []byte { return d.Text[d.Offsets[code]:d.Offsets[code+1]] }

// CodedRows are rows of one or two columns. The first column of row i is Keys.At(Codes[i]). If there is a second, it is
// either Integers[i] divided by 10^Scale, or the range Spans[i] of Text.
type CodedRows struct {
	Keys  Dictionary
	Codes []uint32

	Integers []int64
	Scale    int

	Text  []byte
	Spans []Span
}
