package codec

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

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
	return &Bzip2Tail{source: source, base: start, end: end, boundary: math.MaxInt64}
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

var errNoMark = damaged("a block has no end")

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

// findMark gives the position of the first mark at or after from, within a block's reach.
func (t *Bzip2Tail) findMark(from int) (int, error) {
	for at := from / 8; at < from/8+maxBlockBytes; at++ {
		if _, err := t.has(8 * (at + 8)); err != nil {
			return 0, err
		}
		if at >= len(t.data) {
			break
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
		return cmp.Or(err, damaged("it ends early"))
	}
	switch t.bits(t.next, markBits) {
	case blockMark:
		if !t.inRange() {
			t.boundary = min(t.boundary, t.produced)
		}
		return t.decodeBlock()
	case endMark:
		after := (t.next + markBits + sumBits + 7) / 8
		if more, err := t.has(8*after + 8); !more {
			return cmp.Or(err, io.EOF)
		}
		return t.startStream(after)
	default:
		return damaged("a block has no mark")
	}
}

func (t *Bzip2Tail) startStream(at int) error {
	t.next = 8 * (at + headerBytes)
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
		if end, err = t.findMark(end + 1); err != nil {
			t.text.Reset()
			return err
		}
		t.text.Reset()
		if err := t.decoder.Reset(bytes.NewReader(t.asStream(t.next, end))); err != nil {
			return err
		}
		n, err := t.text.ReadFrom(&t.decoder)
		if err == nil {
			t.next, t.produced = end, t.produced+n
			return nil
		}
		failure = cmp.Or(failure, damaged(err.Error()))
	}
	t.text.Reset()
	return failure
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
