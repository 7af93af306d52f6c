package parquet

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// A file holds, in order: the magic number, the row groups, the footer, the footer's length in four little-endian
// bytes, and the magic number again.
const (
	magic          = "PAR1"
	encryptedMagic = "PARE"
	trailerBytes   = 4 + len(magic)
)

const (
	maxFooterBytes = 256 << 20
	// maxListItems limits the row groups, and the elements of the schema.
	maxListItems = 1 << 20
	// tailBytes are read from the end of a file at once, which is enough for most footers.
	tailBytes = 64 << 10
)

// HasMagic reports whether a file that starts with head is Parquet. Text can start with "PAR1" too, so the next byte
// must be one that Thrift's compact protocol starts a page header or a footer with.
func HasMagic(head []byte) bool {
	return bytes.HasPrefix(head, []byte(magic+"\x15"))
}

// A footer holds the fields of Parquet's FileMetaData that reading needs. Skipping the others, especially statistics,
// cuts its memory to a tenth.
type footer struct {
	Schema     []format.SchemaElement `thrift:"2,required"`
	Rows       int64                  `thrift:"3,required"`
	RowGroups  []rowGroup             `thrift:"4,required"`
	Encryption thrift.Null[struct{}]  `thrift:"8,optional"`
}

type rowGroup struct {
	Columns []struct {
		FilePath string `thrift:"1,optional"`
		Chunk    chunk  `thrift:"3,required"`
	} `thrift:"1,required"`
	Rows int64 `thrift:"3,required"`
}

// A chunk locates the pages of one column in one row group.
type chunk struct {
	Codec            format.CompressionCodec `thrift:"4,required"`
	Values           int64                   `thrift:"5,required"`
	StoredBytes      int64                   `thrift:"7,required"`
	DataOffset       int64                   `thrift:"9,required"`
	DictionaryOffset int64                   `thrift:"11,optional"`
}

// start returns the offset of the chunk's first page. Writers put 0 for a kind of page that is absent.
func (c *chunk) start() int64 {
	if c.DictionaryOffset > 0 && (c.DictionaryOffset < c.DataOffset || c.DataOffset == 0) {
		return c.DictionaryOffset
	}
	return c.DataOffset
}

// metadata is a footer that has been checked against its schema and the file's size.
type metadata struct {
	root      *node
	leaves    []*node
	rowGroups []rowGroup
	// offsets has the position of each row group, in ascending order. It decides which split reads the row group.
	offsets []int64
}

// RowGroupOffsets returns the offsets at which the file can be split, in ascending order.
func RowGroupOffsets(file *io.SectionReader) ([]int64, error) {
	source := &source{file: file}
	m, err := readMetadata(source, file.Size())
	if err != nil {
		return nil, source.classify(err)
	}
	var offsets []int64
	for i := 1; i < len(m.offsets); i++ {
		if m.offsets[i] > m.offsets[i-1] && m.offsets[i-1] > 0 {
			offsets = append(offsets, m.offsets[i])
		}
	}
	return offsets, nil
}

func readMetadata(file io.ReaderAt, size int64) (*metadata, error) {
	tail := make([]byte, min(size, tailBytes))
	if _, err := file.ReadAt(tail, size-int64(len(tail))); err != nil {
		return nil, err
	}
	switch {
	case bytes.HasSuffix(tail, []byte(encryptedMagic)):
		return nil, errEncrypted
	case len(tail) < len(magic)+trailerBytes || !bytes.HasSuffix(tail, []byte(magic)):
		return nil, &Error{
			Problem: "does not end as a Parquet file does, so it is truncated, still being written or not Parquet",
			Remedy:  "copy the whole file again, or leave it out with exclude",
		}
	}
	length := int64(binary.LittleEndian.Uint32(tail[len(tail)-trailerBytes:]))
	tail = tail[:len(tail)-trailerBytes]
	start := size - int64(trailerBytes) - length
	switch {
	case start < int64(len(magic)):
		return nil, fmt.Errorf("its footer of %d bytes is longer than the file", length)
	case length > maxFooterBytes:
		return nil, beyondLimit("has a footer of %d MiB, and the limit is %d MiB", length>>20, maxFooterBytes>>20)
	}
	unread := max(length-int64(len(tail)), 0)
	encoded := io.MultiReader(io.NewSectionReader(file, start, unread), bytes.NewReader(tail[int64(len(tail))-(length-unread):]))
	var f footer
	if err := decodeThrift(compact.NewReader(bufio.NewReaderSize(encoded, int(min(length, 4<<20)))), &f); err != nil {
		return nil, fmt.Errorf("its footer cannot be decoded: %w", err)
	}
	return checkFooter(&f, start)
}

var errEncrypted = &Error{Problem: "is an encrypted Parquet file", Remedy: "decrypt it first"}

func checkFooter(f *footer, dataEnd int64) (m *metadata, err error) {
	if f.Encryption.Valid {
		return nil, errEncrypted
	}
	m = &metadata{rowGroups: f.RowGroups}
	if m.root, m.leaves, err = parseSchema(f.Schema); err != nil {
		return nil, err
	}
	var rows, offset int64
	for i := range f.RowGroups {
		start, err := checkRowGroup(&f.RowGroups[i], m.leaves, dataEnd)
		if err != nil {
			return nil, inRowGroup(i, err)
		}
		rows, offset = rows+f.RowGroups[i].Rows, max(offset, start)
		m.offsets = append(m.offsets, offset)
	}
	if rows != f.Rows && f.Rows != 0 { // Some early writers left the total at 0.
		return nil, fmt.Errorf("its footer counts %d rows, but its row groups have %d", f.Rows, rows)
	}
	return m, nil
}

// checkRowGroup returns the offset of a row group's first page, or 0 if it has no rows.
func checkRowGroup(group *rowGroup, leaves []*node, dataEnd int64) (start int64, err error) {
	switch {
	case group.Rows == 0:
		return 0, nil
	case group.Rows < 0 || len(group.Columns) != len(leaves) || len(leaves) == 0:
		return 0, fmt.Errorf("it has %d rows and %d columns, and the schema has %d columns", group.Rows, len(group.Columns), len(leaves))
	}
	start = dataEnd
	for i, leaf := range leaves {
		c := &group.Columns[i].Chunk
		switch {
		case group.Columns[i].FilePath != "":
			return 0, &Error{Problem: "only describes other Parquet files", Remedy: "leave it out with exclude"}
		case c.start() < int64(len(magic)) || c.StoredBytes < 0 || c.StoredBytes > dataEnd-c.start():
			return 0, fmt.Errorf("column %q lies outside the file", leaf.path)
		case c.Values < group.Rows || leaf.repetition == 0 && c.Values != group.Rows:
			return 0, fmt.Errorf("column %q has %d values for %d rows", leaf.path, c.Values, group.Rows)
		}
		start = min(start, c.start())
	}
	return start, nil
}

var compact = &thrift.CompactProtocol{}

func decodeThrift(r thrift.Reader, value any) error {
	return thrift.NewDecoder(&boundedThrift{thriftReader: r, unfinished: []int{1}}).Decode(value)
}

// thriftReader renames the embedded field of boundedThrift, since the interface has a method called Reader.
type thriftReader = thrift.Reader

// boundedThrift refuses structures that Parquet's metadata never has, and that would exhaust the decoder's stack or memory.
type boundedThrift struct {
	thriftReader
	// unfinished has the number of structs left to read at each level of nesting.
	unfinished []int
}

var errThriftShape = errors.New("it is not Parquet metadata")

func (b *boundedThrift) enter(structs int) error {
	const maxDepth = 32
	b.unfinished = append(b.unfinished, structs)
	if len(b.unfinished) > maxDepth {
		return errThriftShape
	}
	return nil
}

func (b *boundedThrift) ReadField() (thrift.Field, error) {
	field, err := b.thriftReader.ReadField()
	last := len(b.unfinished) - 1
	switch {
	case err != nil:
	case field.Type == thrift.SET || field.Type == thrift.MAP || last < 0:
		err = errThriftShape
	case field.Type == thrift.STRUCT:
		err = b.enter(1)
	case field.Type == thrift.STOP && b.unfinished[last] == 1:
		b.unfinished = b.unfinished[:last]
	case field.Type == thrift.STOP:
		b.unfinished[last]--
	}
	return field, err
}

func (b *boundedThrift) ReadList() (thrift.List, error) {
	list, err := b.thriftReader.ReadList()
	switch {
	case err != nil || list.Size == 0:
	case list.Size > maxListItems || list.Type == thrift.LIST || list.Type == thrift.SET || list.Type == thrift.MAP:
		err = errThriftShape
	case list.Type == thrift.STRUCT:
		err = b.enter(int(list.Size))
	}
	return list, err
}

// Discard lets the Thrift decoder skip a field. Without this method, the library's own skipping would not advance a
// reader of bytes in memory.
func (b *boundedThrift) Discard(n int) (int, error) {
	type discarder interface{ Discard(int) (int, error) }
	if d, ok := b.thriftReader.(discarder); ok {
		return d.Discard(n)
	}
	return b.Reader().(discarder).Discard(n)
}
