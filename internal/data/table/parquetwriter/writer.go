// Package parquetwriter writes the typed rows of package table as a Parquet file, in bounded memory. Call [New], write
// the rows and close it. Every column is flat and optional, and every page has a checksum. Package format/parquet reads
// Parquet, and describes the layout.
package parquetwriter

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"math"

	"github.com/klauspost/compress/gzip"
	"github.com/parquet-go/parquet-go/compress"
	gzipcodec "github.com/parquet-go/parquet-go/compress/gzip"
	snappycodec "github.com/parquet-go/parquet-go/compress/snappy"
	zstdcodec "github.com/parquet-go/parquet-go/compress/zstd"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"sluice/internal/data/table"
	"sluice/internal/plan"
)

const magic = "PAR1"

var compact = &thrift.CompactProtocol{}

// A row group ends at these sizes, or sooner if memory is short. They are the defaults of Spark and pyarrow.
const maxRowGroupBytes, maxRowGroupRows = 128 << 20, 1 << 20

// pageCodecs are safe for concurrent use. Like other writers, Sluice uses Snappy if the job names no codec.
var pageCodecs = map[plan.Codec]compress.Codec{
	"":        &snappycodec.Codec{},
	plan.Gzip: &gzipcodec.Codec{Level: gzip.DefaultCompression},
	plan.Zstd: &zstdcodec.Codec{},
}

// A writer holds one row group in memory, as compressed pages, because the file stores it column by column.
type writer struct {
	dst     *bufio.Writer
	columns []columnWriter
	encoder pageEncoder
	// A row group ends when its compressed pages reach rowGroupBytes.
	rowGroupBytes int
	// rows counts the rows in the current row group, and totalRows those in earlier ones.
	rows, totalRows int64
	// offset is the size of the file so far.
	offset int64
	// rowGroups holds the encoded metadata of the rowGroupCount row groups that have been written.
	rowGroups     []byte
	rowGroupCount int32
}

// New returns a writer of one Parquet file, whose pages are compressed with codec. Its buffers take about memory
// bytes, in addition to one row.
func New(dst io.Writer, columns []plan.Column, codec plan.Codec, memory int64) (table.RowWriter, error) {
	w := &writer{dst: bufio.NewWriter(dst), rowGroupBytes: int(min(memory/2, maxRowGroupBytes))}
	w.encoder.codec = pageCodecs[codec]
	if w.encoder.codec == nil {
		return nil, fmt.Errorf("a Parquet file cannot be compressed as %s", codec)
	}
	// A quarter of the memory is for unfinished pages, and a quarter for dictionaries.
	columnBytes := int(min(memory/4/int64(max(len(columns), 1)), maxPageBytes))
	for _, column := range columns {
		element, ok := schemaElement(column)
		if !ok {
			return nil, fmt.Errorf("this version of Sluice cannot write a column of the type %q", column.Type)
		}
		w.columns = append(w.columns, columnWriter{kind: column.Type, element: element, encoder: &w.encoder, bufferBytes: columnBytes})
	}
	w.write([]byte(magic))
	return w, nil
}

// schemaElement also gives the legacy annotation, for older readers.
func schemaElement(column plan.Column) (element format.SchemaElement, ok bool) {
	element = format.SchemaElement{Name: column.Name, RepetitionType: thrift.New(format.Optional)}
	annotate := func(physical format.Type, logical format.LogicalTypeValue, legacy deprecated.ConvertedType) {
		element.Type, element.LogicalType.Value, element.ConvertedType = thrift.New(physical), logical, thrift.New(legacy)
	}
	switch column.Type {
	case plan.StringColumn:
		annotate(format.ByteArray, &format.StringType{}, deprecated.UTF8)
	case plan.JSONColumn:
		annotate(format.ByteArray, &format.JsonType{}, deprecated.Json)
	case plan.DateColumn:
		annotate(format.Int32, &format.DateType{}, deprecated.Date)
	case plan.TimestampColumn: // Microseconds, because Spark cannot read nanoseconds, and 64 bits of them reach only from 1677 to 2262.
		annotate(format.Int64, &format.TimestampType{IsAdjustedToUTC: true, Unit: format.TimeUnit{Value: &format.MicroSeconds{}}}, deprecated.TimestampMicros)
	case plan.IntColumn:
		element.Type.Set(format.Int64)
	case plan.FloatColumn:
		element.Type.Set(format.Double)
	case plan.BoolColumn:
		element.Type.Set(format.Boolean)
	}
	return element, element.Type.Valid
}

// write ignores errors: the buffered writer keeps the first, and Flush returns it.
func (w *writer) write(data []byte) {
	_, _ = w.dst.Write(data)
	w.offset += int64(len(data))
}

func (w *writer) WriteRow(row []table.Value) error {
	for i := range w.columns {
		if c := &w.columns[i]; c.kind == plan.TimestampColumn && !row[i].Null && row[i].Time.Nanosecond()%1000 != 0 {
			return table.ValueError{
				Problem: fmt.Sprintf("has a time in column %s that is finer than the microseconds that Parquet output stores", c.element.Name),
				Remedy:  "print at most six digits after the seconds, or make the column a string",
			}
		}
	}
	for i := range w.columns {
		w.columns[i].add(&row[i])
	}
	w.rows++
	if w.encoder.bufferedBytes >= w.rowGroupBytes || w.rows == maxRowGroupRows {
		return w.writeRowGroup()
	}
	return nil
}

func (w *writer) writeRowGroup() error {
	group := format.RowGroup{NumRows: w.rows, FileOffset: w.offset, Ordinal: int16(min(w.rowGroupCount, math.MaxInt16))}
	for i := range w.columns {
		pages, chunk := w.columns[i].finishChunk(w.offset)
		for _, page := range pages {
			w.write(page)
		}
		chunk.NumValues = w.rows
		group.Columns = append(group.Columns, format.ColumnChunk{MetaData: chunk})
		group.TotalByteSize += chunk.TotalUncompressedSize
	}
	group.TotalCompressedSize = w.offset - group.FileOffset
	encoded, err := thrift.Marshal(compact, &group)
	w.rowGroups, w.rowGroupCount = append(w.rowGroups, encoded...), w.rowGroupCount+1
	w.totalRows, w.rows, w.encoder.bufferedBytes = w.totalRows+w.rows, 0, 0
	return cmp.Or(w.encoder.err, err, w.dst.Flush())
}

// footer is FileMetaData without its row groups.
type footer struct {
	Version      int32                  `thrift:"1,required"`
	Schema       []format.SchemaElement `thrift:"2,required"`
	Rows         int64                  `thrift:"3,required"`
	CreatedBy    string                 `thrift:"6,optional"`
	ColumnOrders []format.ColumnOrder   `thrift:"7,optional"`
}

func (w *writer) Close() error {
	if w.rows > 0 {
		if err := w.writeRowGroup(); err != nil {
			return err
		}
	}
	// Readers parse CreatedBy to work around other writers' bugs. This is the version of the writer, and not of the release, so
	// that the same rows always give the same bytes.
	f := footer{Version: 1, Rows: w.totalRows, CreatedBy: "sluice version 1.0.0 (build 1)"}
	f.Schema = []format.SchemaElement{{Name: "schema", NumChildren: thrift.New(int32(len(w.columns)))}}
	for i := range w.columns {
		f.Schema = append(f.Schema, w.columns[i].element)
		f.ColumnOrders = append(f.ColumnOrders, format.ColumnOrder{Value: &format.TypeDefinedOrder{}})
	}
	encoded, err := thrift.Marshal(compact, &f)
	if err != nil {
		return err
	}
	// Thrift's fields may come in any order, so the row groups go in front of the struct's final STOP byte.
	const rowGroupsField = 4
	head := bytes.NewBuffer(encoded[:len(encoded)-1])
	fields := compact.NewWriter(head)
	err = cmp.Or(
		fields.WriteField(thrift.Field{ID: rowGroupsField, Type: thrift.LIST}),
		fields.WriteList(thrift.List{Size: w.rowGroupCount, Type: thrift.STRUCT}))
	start := w.offset
	w.write(head.Bytes())
	w.write(append(w.rowGroups, byte(thrift.STOP)))
	w.write(append(binary.LittleEndian.AppendUint32(nil, uint32(w.offset-start)), magic...))
	return cmp.Or(err, w.dst.Flush())
}
