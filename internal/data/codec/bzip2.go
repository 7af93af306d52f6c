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

// A bzip2 stream is "BZh" and a digit, blocks, and an end. A block or the end starts with a mark and
// a checksum, at any bit. Nothing gives a block's length, and its data can look like a mark.
const (
	blockMark, endMark = 0x314159265359, 0x177245385090
	markBits, sumBits  = 48, 32
	headerBytes        = 4
	// maxBlockBytes is above what 900,000 symbols of 20 bits take.
	maxBlockBytes = 3 << 20
	// maxFalseMarks bounds the tries at one block.
	maxFalseMarks = 8
)

// A Bzip2Tail decompresses a file from the first block that starts within a range of its bytes, on to
// the file's end. Every block's checksum is checked. An error is the source's, or matches ErrDamaged.
type Bzip2Tail struct {
	source io.Reader
	// data holds the file from the byte base on. Positions within it are in bits.
	data      []byte
	base, end int64
	ended     bool
	// next is the position of the next mark, once started.
	next    int
	started bool
	// streamSum combines the checksums of a stream's blocks. It is whole if the stream's start was seen.
	streamSum  uint32
	sumIsWhole bool

	// decoder, unlike the standard library's, keeps its memory from one stream to the next.
	decoder            bzip2.Reader
	stream             []byte
	text               bytes.Buffer
	produced, boundary int64
	err                error
}

// NewBzip2Tail reads from a source that gives the file from the byte start on. It has no text if
// no block starts before end.
func NewBzip2Tail(source io.Reader, start, end int64) *Bzip2Tail {
	t := new(Bzip2Tail)
	t.reset(source, start, end)
	return t
}

func (t *Bzip2Tail) reset(source io.Reader, start, end int64) {
	t.text.Reset()
	*t = Bzip2Tail{source: source, base: start, end: end, boundary: math.MaxInt64, decoder: t.decoder, stream: t.stream, text: t.text}
}

// Boundary is how much text the range's own blocks hold. It is math.MaxInt64 until a Read has gone
// on to a later block.
func (t *Bzip2Tail) Boundary() int64 { return t.boundary }

func (t *Bzip2Tail) Read(p []byte) (int, error) {
	for t.text.Len() == 0 && t.err == nil {
		t.data, t.base, t.next = t.data[t.next/8:], t.base+int64(t.next/8), t.next%8
		switch {
		case t.started:
			t.err = t.step()
		case t.base == 0:
			t.started, t.err = true, t.startStream(0)
		default:
			t.err = t.seek()
		}
	}
	if t.err != nil {
		return 0, t.err
	}
	return t.text.Read(p)
}

func damaged(what string) error { return fmt.Errorf("%w %s data: %s", ErrDamaged, plan.Bzip2, what) }

var (
	errNoMark    = damaged("a block has no end")
	errEndsEarly = fmt.Errorf("%w %s data: %w", ErrDamaged, plan.Bzip2, io.ErrUnexpectedEOF)
)

// has reports whether the file reaches a position.
func (t *Bzip2Tail) has(position int) (bool, error) {
	for len(t.data)*8 < position && !t.ended {
		held := len(t.data)
		t.data = append(t.data, make([]byte, storedBytes)...)
		n, err := t.source.Read(t.data[held:])
		if t.data, t.ended = t.data[:held+n], errors.Is(err, io.EOF); err != nil && !t.ended {
			return false, err
		}
	}
	return len(t.data)*8 >= position, nil
}

// bits gives up to 56 bits, with zeros for any that are not held.
func (t *Bzip2Tail) bits(position, count int) uint64 {
	var word [8]byte
	copy(word[:], t.data[min(position/8, len(t.data)):])
	return binary.BigEndian.Uint64(word[:]) << (position % 8) >> (64 - count)
}

// secondMarkBytes says which bytes can follow the one in which a mark starts.
var secondMarkBytes = func() (possible [256]bool) {
	for shift := range 8 {
		possible[byte(uint64(blockMark)>>(markBits-16+shift))] = true
		possible[byte(uint64(endMark)>>(markBits-16+shift))] = true
	}
	return possible
}()

// findMark gives the position of the first mark at or after from, within a block's reach.
func (t *Bzip2Tail) findMark(from int) (int, error) {
	for at := from / 8; at < from/8+maxBlockBytes; at++ {
		if _, err := t.has(8 * (at + 8)); err != nil {
			return 0, err
		}
		if at >= len(t.data) {
			return 0, errEndsEarly
		}
		if at+1 < len(t.data) && !secondMarkBytes[t.data[at+1]] {
			continue
		}
		word := t.bits(8*at, markBits+7)
		for shift := range 8 {
			if mark := word >> (7 - shift) & (1<<markBits - 1); (mark == blockMark || mark == endMark) && 8*at+shift >= from {
				return 8*at + shift, nil
			}
		}
	}
	return 0, errNoMark
}

// seek tries the next thing that looks like a block. It may pass over damage, because whoever reads
// the range before goes on into this one's first block.
func (t *Bzip2Tail) seek() (err error) {
	if t.next, err = t.findMark(t.next); errors.Is(err, ErrDamaged) || err == nil && !t.inRange() {
		return io.EOF
	}
	if err != nil {
		return err
	}
	if t.bits(t.next, markBits) == blockMark {
		if err = t.decodeBlock(); !errors.Is(err, ErrDamaged) {
			t.started = true
			return err
		}
	}
	t.next++
	return nil
}

func (t *Bzip2Tail) inRange() bool { return t.base+int64(t.next/8) < t.end }

func (t *Bzip2Tail) step() error {
	if whole, err := t.has(t.next + markBits + sumBits); !whole {
		return cmp.Or(err, errEndsEarly)
	}
	switch t.bits(t.next, markBits) {
	case blockMark:
		if !t.inRange() {
			t.boundary = min(t.boundary, t.produced)
		}
		return t.decodeBlock()
	case endMark:
		if t.sumIsWhole && t.streamSum != uint32(t.bits(t.next+markBits, sumBits)) {
			return damaged("a stream's checksum is wrong")
		}
		return t.nextStream((t.next + markBits + sumBits + 7) / 8)
	default:
		return damaged("a block has no mark")
	}
}

// nextStream passes over any padding from the byte at on.
func (t *Bzip2Tail) nextStream(at int) error {
	for ; ; at = 1 {
		t.data, t.base, t.next = t.data[at:], t.base+int64(at), 0
		if more, err := t.has(8); !more {
			return cmp.Or(err, io.EOF)
		}
		if strings.IndexByte(padding, t.data[0]) < 0 {
			return t.startStream(0)
		}
	}
}

func (t *Bzip2Tail) startStream(at int) error {
	t.next, t.streamSum, t.sumIsWhole = 8*(at+headerBytes), 0, true
	whole, err := t.has(t.next)
	if err == nil && (!whole || string(t.data[at:at+3]) != "BZh" || t.data[at+3] < '1' || t.data[at+3] > '9') {
		return damaged("a stream has no header")
	}
	return err
}

// decodeBlock takes the block to end at the next mark, and if that fails at the one after.
func (t *Bzip2Tail) decodeBlock() (failure error) {
	end := t.next
	for range maxFalseMarks {
		var err error
		end, err = t.findMark(end + 1)
		if errors.Is(err, ErrDamaged) {
			return cmp.Or(failure, err)
		}
		if err != nil {
			return err
		}
		err = t.decodeUpTo(end)
		if err == nil {
			t.streamSum = bits.RotateLeft32(t.streamSum, 1) ^ uint32(t.bits(t.next+markBits, sumBits))
			t.next, t.produced = end, t.produced+int64(t.text.Len())
			return nil
		}
		t.text.Reset()
		failure = cmp.Or(failure, damaged(err.Error()))
	}
	return failure
}

// decodeUpTo puts the text of the next block, taken to end at a position, into the empty t.text.
func (t *Bzip2Tail) decodeUpTo(end int) error {
	if isRandomised := t.bits(t.next+markBits+sumBits, 1) == 1; isRandomised {
		return decodeRandomised(&t.text, &bitReader{tail: t, position: t.next + markBits, end: end})
	}
	if err := t.decoder.Reset(bytes.NewReader(t.asStream(t.next, end))); err != nil {
		return err
	}
	_, err := t.text.ReadFrom(&t.decoder)
	return err
}

// asStream makes one block into a whole stream, whose checksum is then the block's.
func (t *Bzip2Tail) asStream(start, end int) []byte {
	stream := append(t.stream[:0], "BZh9"...)
	var pending uint64
	var pendingBits int
	add := func(value uint64, count int) {
		pending, pendingBits = pending<<count|value, pendingBits+count
		for ; pendingBits >= 8; pendingBits -= 8 {
			stream = append(stream, byte(pending>>(pendingBits-8)))
		}
	}
	for at := start; at < end; at += markBits {
		count := min(markBits, end-at)
		add(t.bits(at, count), count)
	}
	add(endMark, markBits)
	add(t.bits(start+markBits, sumBits), sumBits)
	add(0, 7)
	t.stream = stream
	return stream
}
