package parquet

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/parquet-go/parquet-go/encoding/alp"
	"github.com/parquet-go/parquet-go/format"
)

// formattedDictionaryBytes is the largest dictionary that is kept as text, so that each entry is formatted only once. Most
// writers stop adding to a dictionary at this size.
const formattedDictionaryBytes = 1 << 20

// A valueDecoder reads the values of a column's pages, in any encoding, and formats them.
type valueDecoder struct {
	valueType
	body     *window
	encoding format.Encoding
	// err, if set, says why the current page's values cannot be read. A page of nulls may have no valid values at all.
	err error

	// indexes reads dictionary indexes and booleans.
	indexes hybridDecoder
	deltas  *deltaDecoder
	// prefixes and lengths hold the lengths of delta-encoded byte arrays.
	prefixes, lengths window
	// position is the number of values read from a BYTE_STREAM_SPLIT page.
	position int
	// value is the latest value, in the encodings that do not store it in one piece.
	value []byte

	// Entry i of the dictionary is entries[offsets[i]:offsets[i+1]]. It is text already if isFormatted is set.
	entries, offsetBytes []byte
	offsets              []uint32
	isFormatted          bool
}

func (d *valueDecoder) release(pool *bufferPool) {
	d.prefixes.release()
	d.lengths.release()
	pool.put(&d.entries)
	pool.put(&d.offsetBytes)
	d.offsets, d.indexes = nil, hybridDecoder{}
}

// readDictionary reads a dictionary page of count values.
func (d *valueDecoder) readDictionary(body *window, count int) error {
	size := body.remaining()
	if d.physical == format.Boolean {
		size *= 8
	}
	if count < 0 || count > size {
		return errors.New("a dictionary has an impossible size")
	}
	if err := body.pool.resize(&d.entries, size); err != nil {
		return err
	}
	if err := body.pool.resize(&d.offsetBytes, 4*(count+1)); err != nil {
		return err
	}
	d.startPage(body, format.Plain, count)
	d.entries, d.offsets, d.isFormatted = d.entries[:0], unsafecast.Slice[uint32](d.offsetBytes), false
	d.offsets[0] = 0
	for i := range count {
		value, err := d.next()
		if err != nil {
			return err
		}
		d.entries = append(d.entries, value...)
		d.offsets[i+1] = uint32(len(d.entries))
	}
	if size > formattedDictionaryBytes {
		return nil
	}
	return d.formatDictionary(body.pool)
}

// formatDictionary replaces the entries with their text, unless that is much larger.
func (d *valueDecoder) formatDictionary(pool *bufferPool) error {
	text, ends := pool.text[:0], pool.textEnds[:0]
	for i := 1; i < len(d.offsets) && len(text) <= 2*formattedDictionaryBytes; i++ {
		text = d.format(text, d.entries[d.offsets[i-1]:d.offsets[i]])
		ends = append(ends, uint32(len(text)))
	}
	pool.text, pool.textEnds = text, ends
	if len(ends) < len(d.offsets)-1 {
		return nil
	}
	err := pool.resize(&d.entries, len(text))
	copy(d.entries, text)
	copy(d.offsets[1:], ends)
	d.isFormatted = true
	return err
}

// startPage prepares to read up to count values from body.
func (d *valueDecoder) startPage(body *window, encoding format.Encoding, count int) {
	d.body, d.encoding, d.err = body, encoding, nil
	isBoolean, isInteger := d.physical == format.Boolean, d.physical == format.Int32 || d.physical == format.Int64
	switch {
	case encoding == format.PlainDictionary || encoding == format.RLEDictionary: //nolint:staticcheck // Old files use the deprecated name.
		var width byte
		width, d.err = body.ReadByte()
		if width > 32 {
			d.err = errBadIntegers
		}
		d.encoding, d.indexes = format.RLEDictionary, newHybridDecoder(body, int(width))
	case encoding == format.Plain && isBoolean: // Plain booleans are one bit-packed run with no header.
		d.encoding, d.indexes = format.RLE, hybridDecoder{src: body, width: 1, groups: math.MaxInt}
	case encoding == format.Plain:
	case encoding == format.RLE && isBoolean:
		_, d.err = body.length()
		d.indexes = newHybridDecoder(body, 1)
	case encoding == format.DeltaBinaryPacked && isInteger:
		d.err = d.startDeltas(count)
	case encoding == format.DeltaLengthByteArray && d.physical == format.ByteArray:
		d.err = d.readLengths(&d.lengths, count)
	case encoding == format.DeltaByteArray && (d.physical == format.ByteArray || d.physical == format.FixedLenByteArray):
		if d.err = d.readLengths(&d.prefixes, count); d.err == nil {
			d.value, d.err = d.value[:0], d.readLengths(&d.lengths, count)
		}
	case encoding == format.ByteStreamSplit && d.width > 0 && body.remaining()%d.width == 0:
		d.position = 0
		if body.unbuffered > 0 {
			d.err = body.fill(body.remaining())
		}
	case encoding == format.ALP && (d.physical == format.Float || d.physical == format.Double):
		d.err = d.decodeALP(count)
	default:
		d.err = fmt.Errorf("a page of %v values has the encoding %d", d.physical, encoding)
	}
}

func (d *valueDecoder) startDeltas(count int) error {
	if d.deltas == nil {
		d.deltas = &deltaDecoder{}
	}
	return d.deltas.reset(d.body, count)
}

func (d *valueDecoder) readLengths(into *window, count int) error {
	if err := d.startDeltas(count); err != nil {
		return err
	}
	return d.deltas.readAll(into)
}

// decodeALP decodes a whole page of Adaptive Lossless floating-Point values, and goes on as if it were plain.
func (d *valueDecoder) decodeALP(maxValues int) error {
	const countOffset, headerBytes = 3, 7
	encoded, err := d.body.take(d.body.remaining())
	if err != nil || len(encoded) < headerBytes {
		return cmp.Or(err, errTruncated)
	}
	count := int(binary.LittleEndian.Uint32(encoded[countOffset:]))
	if count > maxValues {
		return errors.New("a page has more values than its header says")
	}
	plain, err := d.lengths.load(d.body.pool, count*d.width)
	d.body, d.encoding = &d.lengths, format.Plain
	if err == nil && d.physical == format.Float {
		_, err = new(alp.Encoding).DecodeFloat(unsafecast.Slice[float32](plain), encoded)
	} else if err == nil {
		_, err = new(alp.Encoding).DecodeDouble(unsafecast.Slice[float64](plain), encoded)
	}
	return err
}

// appendNext appends the text of the next value.
func (d *valueDecoder) appendNext(dst []byte) ([]byte, error) {
	if d.err != nil {
		return dst, d.err
	}
	if d.encoding != format.RLEDictionary {
		value, err := d.next()
		if err != nil {
			return dst, err
		}
		return d.format(dst, value), nil
	}
	i := int(uint32(d.indexes.next()))
	if i+1 >= len(d.offsets) || d.indexes.err != nil {
		return dst, cmp.Or(d.indexes.err, errBadIndex)
	}
	entry := d.entries[d.offsets[i]:d.offsets[i+1]]
	if d.isFormatted {
		return append(dst, entry...), nil
	}
	return d.format(dst, entry), nil
}

var errBadIndex = errors.New("a page refers to a value that is not in the dictionary")

// next returns the next value of a page that has no dictionary. It is valid until the next call.
func (d *valueDecoder) next() ([]byte, error) {
	switch d.encoding {
	case format.Plain:
		if d.width > 0 {
			return d.body.take(d.width)
		}
		return d.takeBytes(d.body, 0)
	case format.RLE:
		d.value = append(d.value[:0], byte(d.indexes.next()))
		return d.value, d.indexes.err
	case format.DeltaBinaryPacked:
		n, err := d.deltas.next()
		d.value = binary.LittleEndian.AppendUint64(d.value[:0], uint64(n))
		return d.value[:d.width], err
	case format.DeltaLengthByteArray:
		return d.takeBytes(&d.lengths, 0)
	case format.DeltaByteArray: // Each value shares a prefix with the one before.
		prefix, err := d.prefixes.length()
		if err != nil || prefix > len(d.value) {
			return nil, errBadIntegers
		}
		suffix, err := d.takeBytes(&d.lengths, prefix)
		d.value = append(d.value[:prefix], suffix...)
		if err == nil && d.width > 0 && len(d.value) != d.width {
			err = errBadIntegers
		}
		return d.value, err
	default: // BYTE_STREAM_SPLIT stores the first byte of every value, then the second, and so on.
		streams := d.body.data
		count := len(streams) / d.width
		if d.position == count {
			return nil, errTruncated
		}
		d.value = d.value[:0]
		for at := d.position; at < len(streams); at += count {
			d.value = append(d.value, streams[at])
		}
		d.position++
		return d.value, nil
	}
}

// takeBytes returns the next byte array of a delta-encoded page: it reads a length from lengths, and then that many
// bytes. prefix is how many bytes the value shares with the previous one.
func (d *valueDecoder) takeBytes(lengths *window, prefix int) ([]byte, error) {
	n, err := lengths.length()
	if err != nil {
		return nil, err
	}
	if prefix+n > d.maxBytes && n <= d.body.remaining() {
		return nil, beyondLimit("has a value of %d bytes, and the limit for its type is %d", prefix+n, d.maxBytes)
	}
	return d.body.take(n)
}
