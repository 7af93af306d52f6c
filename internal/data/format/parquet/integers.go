package parquet

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/parquet-go/bitpack"
	"github.com/parquet-go/bitpack/unsafecast"
)

// The decoders in this file produce one value at a time, so that their memory does not depend on a page's size. A few
// bytes of either encoding can expand to billions of values.

var errBadIntegers = errors.New("a page has invalid packed integers")

// A hybridDecoder reads the RLE/bit-packed hybrid encoding of levels, dictionary indexes and booleans. That is a series
// of runs, each after a varint: n<<1 for n copies of one value, or n<<1|1 for n groups of eight bit-packed values.
type hybridDecoder struct {
	src   *window
	width uint
	// copies is how many repeats of value are left in the current RLE run.
	copies int
	value  int32
	// packed holds part of a bit-packed run. Its unread bits are those from position bit up to endBit. groups counts
	// the run's groups that are still in src.
	packed      []byte
	bit, endBit uint
	groups      int
	// After an error, the decoder returns zeros.
	err error
}

func newHybridDecoder(src *window, width int) hybridDecoder {
	if width == 0 {
		return hybridDecoder{copies: math.MaxInt}
	}
	return hybridDecoder{src: src, width: uint(width)}
}

func (d *hybridDecoder) next() int32 {
	if d.copies > 0 {
		d.copies--
		return d.value
	}
	return d.nextPacked()
}

// read is next for each element of values.
func (d *hybridDecoder) read(values []uint32) {
	for len(values) > 0 {
		values[0], values = uint32(d.next()), values[1:]
		if d.copies > 0 || d.bit%8 != 0 || d.bit == d.endBit {
			continue
		}
		run := values[:min(uint(len(values)), (d.endBit-d.bit)/d.width)]
		bitpack.Unpack(unsafecast.Slice[int32](run), d.packed[d.bit/8:cap(d.packed)], d.width)
		values, d.bit = values[len(run):], d.bit+uint(len(run))*d.width
	}
}

func (d *hybridDecoder) nextPacked() int32 {
	for d.bit+d.width > d.endBit {
		if d.err = d.load(); d.err != nil {
			d.copies, d.value = math.MaxInt, 0
		}
		if d.copies > 0 {
			return d.next()
		}
	}
	at := d.bit / 8
	value := binary.LittleEndian.Uint64(d.packed[at:at+8]) >> (d.bit % 8) & (1<<d.width - 1)
	d.bit += d.width
	return int32(value)
}

// load reads more of the current bit-packed run, or starts the next run.
func (d *hybridDecoder) load() (err error) {
	if d.groups > 0 {
		const groupsAtOnce = 512
		groups := min(d.groups, groupsAtOnce)
		// Some writers leave out the padding of the last group.
		d.packed, err = d.src.take(max(min(groups*int(d.width), d.src.remaining()), 1))
		d.groups, d.bit, d.endBit = d.groups-groups, 0, 8*uint(len(d.packed))
		return err
	}
	header, err := binary.ReadUvarint(d.src)
	switch {
	case err != nil:
		return err
	case header > math.MaxUint32:
		return errBadIntegers
	case header&1 == 1:
		d.groups = int(header >> 1)
		return nil
	}
	value, err := d.src.take(int(d.width+7) / 8)
	if err == nil {
		d.copies, d.value = int(header>>1), int32(binary.LittleEndian.Uint64(value[:8])&(1<<(8*len(value))-1))
	}
	return err
}

// A deltaDecoder reads the DELTA_BINARY_PACKED encoding. After a header with the first value come blocks, each with its
// smallest delta, a bit width for each of its miniblocks, and the miniblocks' bit-packed deltas above the smallest.
type deltaDecoder struct {
	src                    *window
	miniblocks, miniValues int
	// left counts the values that have not been returned yet. value is the last one returned.
	left            int
	value, minDelta int64
	// widths holds the bit widths of the block's miniblocks, from the current one on. miniLeft counts the values still
	// packed in the current one.
	widths, widthsBuffer []byte
	miniLeft             int
	// deltas is the unread part of unpacked, which divides a miniblock evenly.
	deltas   []int64
	unpacked [32]int64
}

// reset reads the header, and fails if it announces more than maxValues.
func (d *deltaDecoder) reset(src *window, maxValues int) error {
	const maxBlockValues = 1 << 20
	var header [3]uint64
	for i := range header {
		n, err := binary.ReadUvarint(src)
		if err != nil {
			return err
		}
		header[i] = n
	}
	blockValues, miniblocks, values := header[0], header[1], header[2]
	if blockValues == 0 || blockValues > maxBlockValues || miniblocks == 0 || miniblocks > blockValues ||
		blockValues%(32*miniblocks) != 0 || values > uint64(maxValues) {
		return errBadIntegers
	}
	first, err := binary.ReadVarint(src)
	*d = deltaDecoder{src: src, miniblocks: int(miniblocks), miniValues: int(blockValues / miniblocks), left: int(values), value: first, widthsBuffer: d.widthsBuffer}
	d.deltas = d.unpacked[:1] // The header held the first value, so queue a delta of zero to return it.
	return err
}

func (d *deltaDecoder) next() (int64, error) {
	if d.left == 0 {
		return 0, errTruncated
	}
	if len(d.deltas) == 0 {
		if err := d.unpack(); err != nil {
			return 0, err
		}
	}
	d.value += d.minDelta + d.deltas[0]
	d.deltas, d.left = d.deltas[1:], d.left-1
	return d.value, nil
}

func (d *deltaDecoder) unpack() (err error) {
	if d.miniLeft == 0 {
		d.widths, d.miniLeft = d.widths[min(1, len(d.widths)):], d.miniValues
	}
	if len(d.widths) == 0 {
		if d.minDelta, err = binary.ReadVarint(d.src); err != nil {
			return err
		}
		widths, err := d.src.take(d.miniblocks)
		if err != nil {
			return err
		}
		d.widthsBuffer = append(d.widthsBuffer[:0], widths...)
		d.widths = d.widthsBuffer
	}
	width := int(d.widths[0])
	if width > 64 {
		return errBadIntegers
	}
	packed, err := d.src.take(len(d.unpacked) * width / 8)
	if err != nil {
		return err
	}
	d.deltas, d.miniLeft = d.unpacked[:], d.miniLeft-len(d.unpacked)
	if width == 0 {
		clear(d.deltas)
	} else {
		bitpack.Unpack(d.deltas, packed, uint(width))
	}
	return nil
}

// readAll decodes all the values, which are lengths, into dst as four bytes each. It leaves the source at the byte
// after them.
func (d *deltaDecoder) readAll(dst *window) error {
	lengths, err := dst.load(d.src.pool, 4*d.left)
	for ; err == nil && len(lengths) > 0; lengths = lengths[4:] {
		var length int64
		length, err = d.next()
		binary.LittleEndian.PutUint32(lengths, uint32(length))
	}
	if err == nil && d.miniLeft > 0 {
		_, err = d.src.take(d.miniLeft * int(d.widths[0]) / 8)
	}
	return err
}
