package parquetwriter

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"sluice/internal/data/table"
	"sluice/internal/plan"
)

const (
	secondsPerDay = 24 * 60 * 60
	maxPageBytes  = 1 << 20
	// mapEntryBytes estimates what a dictionary entry costs in a Go map, in addition to two copies of its text.
	mapEntryBytes = 48
	// maxStatisticBytes is the longest value that is recorded as a minimum or maximum.
	maxStatisticBytes = 256
)

// A pageHeader is format.PageHeader without page statistics, which that type would always write.
type pageHeader struct {
	Type        format.PageType `thrift:"1,required"`
	Bytes       int32           `thrift:"2,required"`
	StoredBytes int32           `thrift:"3,required"`
	Checksum    int32           `thrift:"4,required"`
	V1          struct {
		Values             int32           `thrift:"1,required"`
		Encoding           format.Encoding `thrift:"2,required"`
		DefinitionEncoding format.Encoding `thrift:"3,required"`
		RepetitionEncoding format.Encoding `thrift:"4,required"`
	} `thrift:"5,optional"`
	Dictionary format.DictionaryPageHeader `thrift:"7,optional"`
}

// A pageEncoder compresses the pages of all of a writer's columns. After an error, its pages are invalid.
type pageEncoder struct {
	codec compress.Codec
	// bufferedBytes counts the pages of the current row group.
	bufferedBytes             int
	body, scratch, compressed []byte
	err                       error
}

// keep records the first error, and returns data.
func (e *pageEncoder) keep(data []byte, err error) []byte {
	e.err = cmp.Or(e.err, err)
	return data
}

// encode returns a page with its header, and the size that it would have uncompressed.
func (e *pageEncoder) encode(header *pageHeader, body []byte) (page []byte, size int64) {
	e.compressed = e.keep(e.codec.Encode(e.compressed[:cap(e.compressed)], body))
	header.Bytes, header.StoredBytes = int32(len(body)), int32(len(e.compressed))
	header.Checksum = int32(crc32.ChecksumIEEE(e.compressed))
	encoded := e.keep(thrift.Marshal(compact, header))
	e.bufferedBytes += len(encoded) + len(e.compressed)
	return slices.Concat(encoded, e.compressed), int64(len(encoded) + len(body))
}

// A columnWriter builds one column's chunk of a row group. A string column starts each chunk with a dictionary, and
// switches to plain pages if that grows beyond bufferBytes.
type columnWriter struct {
	kind        plan.ColumnType
	element     format.SchemaElement
	encoder     *pageEncoder
	bufferBytes int

	// The current page has a definition level for each row, and either plain values or dictionary indexes.
	levels, plain []byte
	indexes       []int32
	booleans      int

	chunkState
}

// chunkState is the part of a columnWriter that starts afresh with each row group.
type chunkState struct {
	pages             [][]byte
	uncompressedBytes int64

	// dictionary is the body of the dictionary page, and indexOf finds its entries until it is full.
	dictionary     []byte
	indexOf        map[string]int32
	entries        int32
	dictionaryFull bool

	nulls int64
	// The minimum and maximum are valid if hasBounds is set and unordered is not. Each column uses only the pair of
	// fields for its type.
	hasBounds, unordered bool
	minInt, maxInt       int64
	minFloat, maxFloat   float64
	minText, maxText     []byte
}

func (c *columnWriter) add(value *table.Value) {
	if value.Null {
		c.levels, c.nulls = append(c.levels, 0), c.nulls+1
	} else {
		c.addValue(value)
		c.levels, c.hasBounds = append(c.levels, 1), true
	}
	if len(c.levels)+len(c.plain)+4*len(c.indexes) >= c.bufferBytes {
		c.finishPage()
	}
}

func (c *columnWriter) addValue(value *table.Value) {
	switch c.kind {
	case plan.StringColumn, plan.JSONColumn:
		c.addText(value.Text)
	case plan.IntColumn:
		c.addInteger(value.Int)
	case plan.DateColumn:
		c.addInteger(value.Time.Unix() / secondsPerDay)
	case plan.TimestampColumn:
		c.addInteger(value.Time.UnixMicro())
	case plan.FloatColumn:
		c.plain = binary.LittleEndian.AppendUint64(c.plain, math.Float64bits(value.Float))
		c.unordered = c.unordered || math.IsNaN(value.Float)
		widen(&c.minFloat, &c.maxFloat, value.Float, c.hasBounds)
	case plan.BoolColumn:
		if c.booleans%8 == 0 {
			c.plain = append(c.plain, 0)
		}
		if value.Bool {
			c.plain[c.booleans/8] |= 1 << (c.booleans % 8)
		}
		c.booleans, c.unordered = c.booleans+1, true
	}
}

// widen extends bounds to include a value.
func widen[T int64 | float64](low, high *T, value T, hasBounds bool) {
	if !hasBounds {
		*low, *high = value, value
	}
	*low, *high = min(*low, value), max(*high, value)
}

func (c *columnWriter) addInteger(n int64) {
	c.plain = c.appendInteger(c.plain, n)
	widen(&c.minInt, &c.maxInt, n, c.hasBounds)
}

func (c *columnWriter) appendInteger(dst []byte, n int64) []byte {
	if c.element.Type.V == format.Int32 {
		return binary.LittleEndian.AppendUint32(dst, uint32(n))
	}
	return binary.LittleEndian.AppendUint64(dst, uint64(n))
}

func (c *columnWriter) addText(text []byte) {
	if index, ok := c.indexOf[string(text)]; ok {
		c.indexes = append(c.indexes, index)
		return
	}
	c.unordered = c.unordered || len(text) > maxStatisticBytes
	if !c.unordered && (!c.hasBounds || bytes.Compare(text, c.minText) < 0) {
		c.minText = append(c.minText[:0], text...)
	}
	if !c.unordered && bytes.Compare(text, c.maxText) > 0 {
		c.maxText = append(c.maxText[:0], text...)
	}
	if !c.dictionaryFull && 2*(len(c.dictionary)+len(text))+mapEntryBytes*int(c.entries) > c.bufferBytes {
		c.finishPage()
		c.dictionaryFull, c.indexOf = true, nil
	}
	if c.dictionaryFull {
		c.plain = append(binary.LittleEndian.AppendUint32(c.plain, uint32(len(text))), text...)
		return
	}
	if c.indexOf == nil {
		c.indexOf = map[string]int32{}
	}
	c.dictionary = append(binary.LittleEndian.AppendUint32(c.dictionary, uint32(len(text))), text...)
	c.indexOf[string(text)], c.indexes = c.entries, append(c.indexes, c.entries)
	c.entries++
}

// finishPage encodes the current page, if it has any rows, as a page of version 1.
func (c *columnWriter) finishPage() {
	if len(c.levels) == 0 {
		return
	}
	e, header := c.encoder, pageHeader{Type: format.DataPage}
	header.V1.Values, header.V1.DefinitionEncoding, header.V1.RepetitionEncoding = int32(len(c.levels)), format.RLE, format.RLE
	e.scratch = e.keep((&rle.Encoding{BitWidth: 1}).EncodeLevels(e.scratch, c.levels))
	e.body = append(binary.LittleEndian.AppendUint32(e.body[:0], uint32(len(e.scratch))), e.scratch...)
	values := c.plain
	if len(c.indexes) > 0 {
		e.scratch = e.keep(new(rle.DictionaryEncoding).EncodeInt32(e.scratch, c.indexes))
		header.V1.Encoding, values = format.RLEDictionary, e.scratch
	}
	e.body = append(e.body, values...)
	page, size := e.encode(&header, e.body)
	c.pages, c.uncompressedBytes = append(c.pages, page), c.uncompressedBytes+size
	c.levels, c.plain, c.indexes, c.booleans = c.levels[:0], c.plain[:0], c.indexes[:0], 0
	if cap(c.plain) > 4*c.bufferBytes { // One long value must not keep every column's buffer large.
		c.plain = nil
	}
}

// finishChunk returns the pages of a chunk that will be written at offset, and starts the next chunk.
func (c *columnWriter) finishChunk(offset int64) ([][]byte, format.ColumnMetaData) {
	c.finishPage()
	chunk := format.ColumnMetaData{
		Type: c.element.Type.V, PathInSchema: []string{c.element.Name}, Encoding: []format.Encoding{format.Plain, format.RLE},
		Codec: c.encoder.codec.CompressionCodec(), DataPageOffset: offset, TotalUncompressedSize: c.uncompressedBytes,
		Statistics: c.statistics(),
	}
	pages := c.pages
	if c.entries > 0 {
		page, size := c.encoder.encode(&pageHeader{Type: format.DictionaryPage, Dictionary: format.DictionaryPageHeader{NumValues: c.entries}}, c.dictionary)
		pages, chunk.Encoding = slices.Insert(pages, 0, page), append(chunk.Encoding, format.RLEDictionary)
		chunk.DictionaryPageOffset, chunk.DataPageOffset = offset, offset+int64(len(page))
		chunk.TotalUncompressedSize += size
	}
	for _, page := range pages {
		chunk.TotalCompressedSize += int64(len(page))
	}
	c.chunkState = chunkState{}
	return pages, chunk
}

// statistics lets readers skip a row group that cannot match a filter.
func (c *columnWriter) statistics() format.Statistics {
	s := format.Statistics{NullCount: c.nulls}
	switch {
	case !c.hasBounds || c.unordered:
	case c.element.Type.V == format.ByteArray: // Thrift omits a nil slice, but writes an empty one.
		s.MinValue, s.MaxValue = append([]byte{}, c.minText...), append([]byte{}, c.maxText...)
	case c.kind == plan.FloatColumn: // Parquet requires a bound of zero to include both -0 and +0.
		low, high := c.minFloat, c.maxFloat
		if low == 0 {
			low = math.Copysign(0, -1)
		}
		if high == 0 {
			high = math.Abs(high)
		}
		s.MinValue = binary.LittleEndian.AppendUint64(nil, math.Float64bits(low))
		s.MaxValue = binary.LittleEndian.AppendUint64(nil, math.Float64bits(high))
	default:
		s.MinValue, s.MaxValue = c.appendInteger(nil, c.minInt), c.appendInteger(nil, c.maxInt)
	}
	return s
}
