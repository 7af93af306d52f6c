package parquet

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

const (
	// wholePageBytes is the largest page that is decompressed at once, and twice what most writers aim for. A larger one is
	// streamed: DuckDB writes pages of up to 100 MB.
	wholePageBytes = 2 << 20
	// A header is usually under 100 bytes, but its statistics may hold two whole values.
	usualHeaderBytes, maxHeaderBytes = 256, 16 << 20
)

// A pageHeader holds the fields of Parquet's PageHeader that reading needs.
type pageHeader struct {
	Type        format.PageType    `thrift:"1,required"`
	Bytes       int32              `thrift:"2,required"`
	StoredBytes int32              `thrift:"3,required"`
	Checksum    thrift.Null[int32] `thrift:"4,optional"`
	V1          struct {
		Values             int32           `thrift:"1,required"`
		Encoding           format.Encoding `thrift:"2,required"`
		DefinitionEncoding format.Encoding `thrift:"3,required"`
		RepetitionEncoding format.Encoding `thrift:"4,required"`
	} `thrift:"5,optional"`
	Dictionary format.DictionaryPageHeader `thrift:"7,optional"`
	V2         struct {
		Values          int32             `thrift:"1,required"`
		Encoding        format.Encoding   `thrift:"4,required"`
		DefinitionBytes int32             `thrift:"5,required"`
		RepetitionBytes int32             `thrift:"6,required"`
		Compressed      thrift.Null[bool] `thrift:"7,optional"`
	} `thrift:"8,optional"`
}

var errChecksum = errors.New("a page does not match its checksum")

// A pageReader reads the pages of one column chunk in order.
type pageReader struct {
	*source
	pool  *bufferPool
	codec format.CompressionCodec
	// The pages that have not been read lie from next up to end.
	next, end int64

	// body reads the current page's decompressed bytes, from stream if the page is large.
	body   window
	stream io.ReadCloser
}

// readHeader verifies the next page's checksum, and returns its header and the offset of its stored bytes.
func (p *pageReader) readHeader() (header pageHeader, offset int64, err error) {
	if p.next == p.end {
		return header, 0, errors.New("it has fewer values than the footer says")
	}
	for size := int64(usualHeaderBytes); ; size *= 16 {
		encoded, err := p.bytes(p.pool, p.next, int(min(size, p.end-p.next)), p.end)
		if err != nil {
			return header, 0, err
		}
		r := compact.NewReaderFromBytes(encoded)
		if err = decodeThrift(r, &header); err == nil {
			offset = p.next + int64(r.BytesRead())
			break
		}
		if !errors.Is(err, io.ErrUnexpectedEOF) || size >= min(maxHeaderBytes, p.end-p.next) {
			return header, 0, fmt.Errorf("a page header cannot be decoded: %w", err)
		}
	}
	stored := int64(header.StoredBytes)
	if header.Bytes < 0 || stored < 0 || stored > p.end-offset {
		return header, 0, errors.New("a page has an impossible size")
	}
	p.next = offset + stored
	if !header.Checksum.Valid {
		return header, offset, nil
	}
	var sum uint32
	for at := offset; at < p.next; at += wholePageBytes {
		part, err := p.bytes(p.pool, at, int(min(wholePageBytes, p.next-at)), p.end)
		if err != nil {
			return header, 0, err
		}
		sum = crc32.Update(sum, crc32.IEEETable, part)
	}
	if sum != uint32(header.Checksum.V) {
		return header, 0, errChecksum
	}
	return header, offset, nil
}

// openBody points body at the rest of the current page, which starts at offset and decompresses to size bytes.
func (p *pageReader) openBody(offset int64, size int, codec format.CompressionCodec) (err error) {
	stored := p.next - offset
	if size < 0 || stored < 0 {
		return errors.New("a page has an impossible size")
	}
	if max(int64(size), stored) > wholePageBytes && codec != format.Lz4 {
		p.stream, err = newDecompressor(codec, io.NewSectionReader(p.source, offset, stored), p.pool)
		p.body.open(p.pool, p.stream, size)
		return err
	}
	compressed, err := p.bytes(p.pool, offset, int(stored), p.end)
	if err != nil {
		return err
	}
	if codec == format.Lz4 && int64(size) > maxLZ4Ratio*stored {
		return errPageSize
	}
	page, err := p.body.load(p.pool, size)
	if err != nil || size == 0 {
		return err
	}
	return decompress(codec, page, compressed)
}

// finishBody reads the rest of a streamed page, so that the codec verifies its own checksum and the size.
func (p *pageReader) finishBody() error {
	if p.stream == nil {
		return nil
	}
	unread := int64(p.body.unbuffered)
	n, err := io.Copy(io.Discard, io.LimitReader(p.stream, unread+1))
	if err == nil && n != unread {
		err = errPageSize
	}
	p.closeStream()
	return err
}

func (p *pageReader) closeStream() {
	if p.stream != nil {
		_ = p.stream.Close() // Close only frees memory.
		p.stream = nil
	}
}
