package codec

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"math/bits"
	"strings"

	"github.com/dsnet/compress/bzip2"

	"sluice/internal/plan"
)

// A bzip2 stream is "BZh" and a digit, then blocks, then a trailer. Each block and the trailer start with a 48-bit
// magic number and a checksum, at any bit offset. Block lengths are not stored, and the magic number can occur by
// chance in compressed data. So the reader assumes that a block ends at the next magic number, and tries the following
// one if the block fails to decode.
const (
	blockMagic, endMagic = 0x314159265359, 0x177245385090
	magicBits, sumBits   = 48, 32
	headerBytes          = 4
	// maxBlockBytes is more than the largest block takes: 900,000 symbols of 20 bits.
	maxBlockBytes = 3 << 20
	// maxFalseMagics limits how many magic numbers are tried as the end of one block.
	maxFalseMagics = 8
)

// A bzip2Reader is the RangeReader of bzip2. It verifies every block's checksum.
type bzip2Reader struct {
	source io.Reader
	// data buffers the file from byte offset base on. Positions within it are in bits.
	data      []byte
	base, end int64
	ended     bool
	// next is the position of the next magic number, once started is set.
	next    int
	started bool
	// streamSum combines the checksums of a stream's blocks. sumIsWhole is set if the stream was read from its start.
	streamSum  uint32
	sumIsWhole bool

	// decoder, unlike the standard library's, reuses its memory from one stream to the next.
	decoder            bzip2.Reader
	stream             []byte
	text               bytes.Buffer
	produced, boundary int64
	err                error
}

func newBzip2Reader(source io.Reader, start, end int64) RangeReader {
	t := new(bzip2Reader)
	t.reset(source, start, end)
	return t
}

func newBzip2Writer(w io.Writer) (io.WriteCloser, error) {
	return bzip2.NewWriter(w, &bzip2.WriterConfig{Level: bzip2.BestCompression})
}

func (r *Reader) bzip2Streams([]byte) (io.Reader, error) {
	r.bzip2.reset(r.stored, 0, math.MaxInt64)
	return &r.bzip2, nil
}

func (t *bzip2Reader) reset(source io.Reader, start, end int64) {
	t.text.Reset()
	*t = bzip2Reader{source: source, base: start, end: end, boundary: math.MaxInt64, decoder: t.decoder, stream: t.stream, text: t.text}
}

func (t *bzip2Reader) Boundary() int64 { return t.boundary }

func (t *bzip2Reader) Read(p []byte) (int, error) {
	for t.text.Len() == 0 && t.err == nil {
		t.data, t.base, t.next = t.data[t.next/8:], t.base+int64(t.next/8), t.next%8
		switch {
		case t.started:
			t.err = t.decodeNext()
		case t.base == 0:
			t.started, t.err = true, t.startStream(0)
		default:
			t.err = t.findFirstBlock()
		}
	}
	if t.err != nil {
		return 0, t.err
	}
	return t.text.Read(p)
}

func damaged(what string) error { return fmt.Errorf("%w %s data: %s", ErrDamaged, plan.Bzip2, what) }

var (
	errNoMagic   = damaged("a block has no end")
	errEndsEarly = fmt.Errorf("%w %s data: %w", ErrDamaged, plan.Bzip2, io.ErrUnexpectedEOF)
)

// fillTo buffers the file up to a bit position, and reports whether the file is that long.
func (t *bzip2Reader) fillTo(position int) (bool, error) {
	for len(t.data)*8 < position && !t.ended {
		held := len(t.data)
		t.data = append(t.data, make([]byte, storedBytes)...)
		n, err := t.source.Read(t.data[held:])
		t.data, t.ended = t.data[:held+n], errors.Is(err, io.EOF)
		if err != nil && !t.ended {
			return false, err
		}
	}
	return len(t.data)*8 >= position, nil
}

// bits returns up to 56 bits, with zeros for any beyond the buffer.
func (t *bzip2Reader) bits(position, count int) uint64 {
	var word [8]byte
	copy(word[:], t.data[min(position/8, len(t.data)):])
	return binary.BigEndian.Uint64(word[:]) << (position % 8) >> (64 - count)
}

// secondMagicBytes holds the values that the second byte of a magic number can have, at any bit offset.
var secondMagicBytes = func() (possible [256]bool) {
	for shift := range 8 {
		possible[byte(uint64(blockMagic)>>(magicBits-16+shift))] = true
		possible[byte(uint64(endMagic)>>(magicBits-16+shift))] = true
	}
	return possible
}()

// findMagic returns the position of the first magic number at or after the given bit position. It searches no further
// than the size of the largest block.
func (t *bzip2Reader) findMagic(from int) (int, error) {
	for at := from / 8; at < from/8+maxBlockBytes; at++ {
		if _, err := t.fillTo(8 * (at + 8)); err != nil {
			return 0, err
		}
		if at >= len(t.data) {
			return 0, errEndsEarly
		}
		if at+1 < len(t.data) && !secondMagicBytes[t.data[at+1]] {
			continue
		}
		word := t.bits(8*at, magicBits+7)
		for shift := range 8 {
			if magic := word >> (7 - shift) & (1<<magicBits - 1); (magic == blockMagic || magic == endMagic) && 8*at+shift >= from {
				return 8*at + shift, nil
			}
		}
	}
	return 0, errNoMagic
}

// findFirstBlock tries to decode a block at the next magic number. Skipping corrupt data is safe here, because the
// reader of the previous range continues into this range's first block and reports it.
func (t *bzip2Reader) findFirstBlock() (err error) {
	t.next, err = t.findMagic(t.next)
	if errors.Is(err, ErrDamaged) || err == nil && !t.inRange() {
		return io.EOF
	}
	if err != nil {
		return err
	}
	if t.bits(t.next, magicBits) == blockMagic {
		if err := t.decodeBlock(); !errors.Is(err, ErrDamaged) {
			t.started = true
			return err
		}
	}
	t.next++
	return nil
}

func (t *bzip2Reader) inRange() bool { return t.base+int64(t.next/8) < t.end }

func (t *bzip2Reader) decodeNext() error {
	if whole, err := t.fillTo(t.next + magicBits + sumBits); !whole {
		return cmp.Or(err, errEndsEarly)
	}
	switch t.bits(t.next, magicBits) {
	case blockMagic:
		if !t.inRange() {
			t.boundary = min(t.boundary, t.produced)
		}
		return t.decodeBlock()
	case endMagic:
		if t.sumIsWhole && t.streamSum != uint32(t.bits(t.next+magicBits, sumBits)) {
			return damaged("a stream's checksum is wrong")
		}
		return t.nextStream((t.next + magicBits + sumBits + 7) / 8)
	default:
		return damaged("a block has no mark")
	}
}

// nextStream skips any padding that starts at the given byte offset, and starts the following stream.
func (t *bzip2Reader) nextStream(at int) error {
	for ; ; at = 1 {
		t.data, t.base, t.next = t.data[at:], t.base+int64(at), 0
		if more, err := t.fillTo(8); !more {
			return cmp.Or(err, io.EOF)
		}
		if strings.IndexByte(padding, t.data[0]) < 0 {
			return t.startStream(0)
		}
	}
}

func (t *bzip2Reader) startStream(at int) error {
	t.next, t.streamSum, t.sumIsWhole = 8*(at+headerBytes), 0, true
	whole, err := t.fillTo(t.next)
	if err == nil && (!whole || string(t.data[at:at+3]) != "BZh" || t.data[at+3] < '1' || t.data[at+3] > '9') {
		return damaged("a stream has no header")
	}
	return err
}

// decodeBlock decodes the block at t.next, trying each following magic number as its end.
func (t *bzip2Reader) decodeBlock() (failure error) {
	end := t.next
	for range maxFalseMagics {
		var err error
		end, err = t.findMagic(end + 1)
		if errors.Is(err, ErrDamaged) {
			return cmp.Or(failure, err)
		}
		if err != nil {
			return err
		}
		err = t.decodeUpTo(end)
		if err == nil {
			t.streamSum = bits.RotateLeft32(t.streamSum, 1) ^ uint32(t.bits(t.next+magicBits, sumBits))
			t.next, t.produced = end, t.produced+int64(t.text.Len())
			return nil
		}
		t.text.Reset()
		failure = cmp.Or(failure, damaged(err.Error()))
	}
	return failure
}

// decodeUpTo decodes the next block into the empty t.text, assuming that the block ends at bit position end.
func (t *bzip2Reader) decodeUpTo(end int) error {
	if isRandomised := t.bits(t.next+magicBits+sumBits, 1) == 1; isRandomised {
		return decodeRandomised(&t.text, &bitReader{source: t, position: t.next + magicBits, end: end})
	}
	if err := t.decoder.Reset(bytes.NewReader(t.asStream(t.next, end))); err != nil {
		return err
	}
	_, err := t.text.ReadFrom(&t.decoder)
	return err
}

// asStream wraps one block as a complete stream, so that a stream decoder can read it.
func (t *bzip2Reader) asStream(start, end int) []byte {
	stream := append(t.stream[:0], "BZh9"...)
	var pending uint64
	var pendingBits int
	add := func(value uint64, count int) {
		pending, pendingBits = pending<<count|value, pendingBits+count
		for ; pendingBits >= 8; pendingBits -= 8 {
			stream = append(stream, byte(pending>>(pendingBits-8)))
		}
	}
	for at := start; at < end; at += magicBits {
		count := min(magicBits, end-at)
		add(t.bits(at, count), count)
	}
	add(endMagic, magicBits)
	add(t.bits(start+magicBits, sumBits), sumBits)
	add(0, 7)
	t.stream = stream
	return stream
}
