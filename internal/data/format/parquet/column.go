package parquet

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"

	"github.com/parquet-go/parquet-go/encoding/bitpacked"
	"github.com/parquet-go/parquet-go/format"
)

// ended is stored as a column's definition level once it has no more entries, or has failed.
const ended = -1

// A column is a cursor over one leaf column of a row group. Each entry has two levels, which say where it belongs in
// its row (see assemble.go), and has a value if its definition level is the leaf's maximum.
type column struct {
	// definition and repetition are the levels of the current entry.
	definition, repetition int32
	// pageLeft and chunkLeft count the entries after the current one in its page, and in the later pages.
	pageLeft  int
	chunkLeft int64

	definitions, repetitions       hybridDecoder
	definitionData, repetitionData window
	values                         valueDecoder

	leaf  *node
	pages pageReader
	// failure receives the first error of any column of the reader.
	failure *error
}

// open moves to the first entry of a chunk.
func (c *column) open(chunk *chunk) {
	c.pages.codec, c.pages.next, c.pages.end = chunk.Codec, chunk.start(), chunk.start()+chunk.StoredBytes
	c.pageLeft, c.chunkLeft = 0, chunk.Values
	c.advance()
}

// close returns the column's buffers to the pool.
func (c *column) close() {
	c.pages.closeStream()
	c.pages.body.release()
	c.definitionData.release()
	c.repetitionData.release()
	c.values.release(c.pages.pool)
}

func (c *column) fail(err error) {
	if known, ok := errors.AsType[*Error](err); ok {
		*c.failure = cmp.Or(*c.failure, error(known))
	} else if *c.failure == nil {
		*c.failure = fmt.Errorf("column %q: %w", c.leaf.path, err)
	}
	c.definition, c.repetition, c.pageLeft, c.chunkLeft = ended, 0, 0, 0
}

// appendValue appends the text of the current entry's value, and advances.
func (c *column) appendValue(dst []byte) []byte {
	dst, err := c.values.appendNext(dst)
	if err != nil {
		c.fail(err)
		return dst
	}
	c.advance()
	return dst
}

// advance moves to the next entry. The current one's value, if it has one, must have been read.
func (c *column) advance() {
	if c.pageLeft == 0 && !c.nextDataPage() {
		return
	}
	c.pageLeft--
	c.definition, c.repetition = c.definitions.next(), c.repetitions.next()
}

// nextDataPage reports false at the end of the chunk, and after an error.
func (c *column) nextDataPage() bool {
	for c.pageLeft == 0 {
		err := cmp.Or(c.definitions.err, c.repetitions.err, c.pages.finishBody())
		if err == nil && c.chunkLeft == 0 {
			c.definition, c.repetition = ended, 0
			return false
		}
		if err == nil {
			err = c.readPage()
		}
		if err != nil {
			c.fail(err)
			return false
		}
	}
	return true
}

func (c *column) readPage() error {
	header, offset, err := c.pages.readHeader()
	if err != nil {
		return err
	}
	var entries int32
	var encoding format.Encoding
	switch header.Type {
	case format.IndexPage:
		return nil
	case format.DictionaryPage:
		if c.values.offsets != nil {
			return errors.New("it has two dictionaries")
		}
		if err := c.pages.openBody(offset, int(header.Bytes), c.pages.codec); err != nil {
			return err
		}
		return c.values.readDictionary(&c.pages.body, int(header.Dictionary.NumValues))
	case format.DataPage:
		entries, encoding, err = header.V1.Values, header.V1.Encoding, c.openV1(&header, offset)
	case format.DataPageV2:
		entries, encoding, err = header.V2.Values, header.V2.Encoding, c.openV2(&header, offset)
	default:
		return errors.New("a page is of an unknown kind")
	}
	if err != nil {
		return err
	}
	if entries < 0 || int64(entries) > c.chunkLeft {
		return errors.New("it has more values than the footer says")
	}
	c.pageLeft, c.chunkLeft = int(entries), c.chunkLeft-int64(entries)
	c.values.startPage(&c.pages.body, encoding, c.pageLeft)
	return nil
}

// openV1 opens a page of version 1, in which the levels are compressed along with the values.
func (c *column) openV1(header *pageHeader, offset int64) (err error) {
	if err := c.pages.openBody(offset, int(header.Bytes), c.pages.codec); err != nil {
		return err
	}
	c.repetitions, err = c.levelsV1(&c.repetitionData, c.leaf.repetition, header.V1.RepetitionEncoding, int(header.V1.Values))
	if err == nil {
		c.definitions, err = c.levelsV1(&c.definitionData, c.leaf.definition, header.V1.DefinitionEncoding, int(header.V1.Values))
	}
	return err
}

func (c *column) levelsV1(data *window, maxLevel int32, encoding format.Encoding, entries int) (hybridDecoder, error) {
	body, width := &c.pages.body, bits.Len32(uint32(maxLevel))
	switch {
	case width == 0:
		return newHybridDecoder(nil, 0), nil
	case encoding == format.RLE:
		length, err := body.length()
		if err != nil {
			return hybridDecoder{}, err
		}
		encoded, err := body.take(length)
		if err != nil {
			return hybridDecoder{}, err
		}
		return c.levels(data, encoded, width)
	case encoding == format.BitPacked && entries <= wholePageBytes:
		// The deprecated BIT_PACKED encoding packs levels from the most significant bit. Convert them to one run of
		// the hybrid encoding, with a byte for each level, so that one decoder serves both.
		encoded, err := body.take((entries*width + 7) / 8)
		if err != nil {
			return hybridDecoder{}, err
		}
		levels, _ := (&bitpacked.Encoding{BitWidth: width}).DecodeLevels(nil, encoded) // This decoding cannot fail.
		return c.levels(data, append(binary.AppendUvarint(nil, uint64(len(levels)+7)/8<<1|1), levels...), 8)
	default:
		return hybridDecoder{}, errors.New("a page's levels have an unknown encoding")
	}
}

// levels returns a decoder for a page's levels. It copies them, because the buffer that they were read from is reused
// for the values.
func (c *column) levels(data *window, encoded []byte, width int) (hybridDecoder, error) {
	space, err := data.load(c.pages.pool, len(encoded))
	copy(space, encoded)
	return newHybridDecoder(data, width), err
}

// openV2 opens a page of version 2, in which the levels come first and are never compressed.
func (c *column) openV2(header *pageHeader, offset int64) error {
	repetitionBytes, definitionBytes := int(header.V2.RepetitionBytes), int(header.V2.DefinitionBytes)
	levelBytes := repetitionBytes + definitionBytes
	if repetitionBytes < 0 || definitionBytes < 0 || levelBytes > int(header.StoredBytes) {
		return errors.New("a page's levels have an impossible size")
	}
	encoded, err := c.pages.bytes(c.pages.pool, offset, levelBytes, c.pages.end)
	if err == nil {
		c.repetitions, err = c.levels(&c.repetitionData, encoded[:repetitionBytes], bits.Len32(uint32(c.leaf.repetition)))
	}
	if err == nil {
		c.definitions, err = c.levels(&c.definitionData, encoded[repetitionBytes:], bits.Len32(uint32(c.leaf.definition)))
	}
	if err != nil {
		return err
	}
	codec := c.pages.codec
	if compressed, ok := header.V2.Compressed.Get(); ok && !compressed {
		codec = format.Uncompressed
	}
	return c.pages.openBody(offset+int64(levelBytes), int(header.Bytes)-levelBytes, codec)
}
