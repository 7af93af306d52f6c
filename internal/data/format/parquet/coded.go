package parquet

import (
	"cmp"

	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/parquet-go/parquet-go/format"

	"sluice/internal/data/format/columns"
)

const (
	// minRowsPerCode is how many rows a row group must have for each key in its dictionary. With fewer, too little is
	// combined before the dictionary ends.
	minRowsPerCode = 16
	// minCodedRows is the shortest run that is worth a call of the sink.
	minCodedRows = 32
)

// A codedReader gives the rows of one row group to a columns.CodedSink, wherever the first of one or two fields is a run of
// dictionary codes. A nil codedReader takes no rows.
type codedReader struct {
	*reader
	key *column
	// value is nil if there is only one field.
	value    *assembler
	codes    [batchValues]uint32
	integers [batchValues]int64
	// misses counts the calls of read in a row that took nothing.
	misses int
}

// newCodedReader is given fields that are open, and for which canBatch is true.
func (r *reader) newCodedReader(fields []field, rows int64) *codedReader {
	if r.Coded == nil || len(fields) > 2 || fields[0].style != plainLeaf || fields[len(fields)-1].style != plainLeaf {
		return nil
	}
	c := &codedReader{reader: r, key: &fields[0].leaves[0]}
	if keys := int64(c.keys().Len()); keys == 0 || keys*minRowsPerCode > rows || !c.key.values.isFormatted {
		return nil
	}
	if len(fields) == 2 {
		c.value = fields[1].assembler
	}
	return c
}

func (c *codedReader) keys() columns.Dictionary {
	return columns.Dictionary{Text: c.key.values.entries, Offsets: c.key.values.offsets}
}

// read gives up to limit rows to the sink, and returns how many. If that is none, the caller must emit the next as lines.
func (c *codedReader) read(limit int64) (int, error) {
	if c == nil || c.readAhead() > 0 {
		return 0, nil
	}
	n := min(c.key.valuesInRun(), int(min(limit, batchValues)))
	if n < minCodedRows || c.key.values.encoding != format.RLEDictionary {
		c.misses++
		return 0, nil
	}
	rows := columns.CodedRows{Keys: c.keys()}
	if c.value != nil {
		n = c.readValues(&rows, n)
	}
	rows.Codes, c.misses = c.codes[:n], 0
	c.key.skipRun(n, c.key.values.readIndexes(rows.Codes))
	if c.failure != nil {
		return 0, c.failure
	}
	return n, c.fail(c.Coded.AddCoded(rows))
}

// readValues reads the second field of from one up to limit rows, and returns how many.
func (c *codedReader) readValues(rows *columns.CodedRows, limit int) int {
	column := &c.value.leaves[0]
	values, n := &column.values, min(limit, column.valuesInRun())
	if n < minCodedRows || values.encoding != format.Plain || !values.isNumber {
		b := &c.batches[1]
		b.fill(c.value, limit)
		rows.Text, rows.Spans, b.spans = b.text, b.spans, nil
		return len(rows.Spans)
	}
	stored, err := values.body.take(n * values.width)
	if values.width == 8 {
		copy(unsafecast.Slice[byte](c.integers[:]), stored) // Parquet is little-endian, like every platform that Sluice is built for.
	} else {
		for i := range len(stored) / 4 {
			c.integers[i] = signed(stored[4*i:][:4])
		}
	}
	column.skipRun(n, err)
	rows.Integers, rows.Scale = c.integers[:n], values.scale
	return n
}

// textRows is how many rows to emit as lines before read is tried again. A run usually ends only because its page does,
// so that starts small, and grows where runs stay short.
func (c *codedReader) textRows() int64 {
	if c == nil {
		return batchValues
	}
	return int64(cmp.Or(c.readAhead(), min(minCodedRows*c.misses, batchValues)))
}

// readAhead is how many values one field has in its batch, which must be emitted as lines before read can go on.
func (c *codedReader) readAhead() int {
	return max(len(c.batches[0].spans), len(c.batches[len(c.batches)-1].spans))
}

// end must be called before the key's column is closed.
func (c *codedReader) end() error {
	if c == nil {
		return nil
	}
	return c.fail(c.Coded.EndDictionary(c.keys()))
}
