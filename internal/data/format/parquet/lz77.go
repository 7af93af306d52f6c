package parquet

import (
	"encoding/binary"
	"errors"
	"io"
)

// usualHistoryBytes is the furthest back that LZ4 can refer. The reference Snappy encoder keeps to it too.
const usualHistoryBytes = 64 << 10

var errBadMatch = errors.New("a compressed page refers to bytes before its start")

// An lz77Reader streams one Snappy or LZ4 block. The libraries for these decode only whole blocks, and a page is one
// block however large it is. Both formats alternate literal bytes with matches, which copy earlier output, so only
// the most recent output has to be kept.
type lz77Reader struct {
	isSnappy bool
	stored   *io.SectionReader
	pool     *bufferPool
	in       window

	// out holds the recent output. It starts at offset dropped of the whole, and keeps at least history bytes for
	// matches to copy from.
	out              []byte
	dropped, history int
	// delivered is the offset of the next byte for Read.
	delivered int
	// These are what is left to decode of the current literal or match: literal bytes to copy from the input, and then
	// match bytes to copy from distance bytes back in the output.
	literal, match, distance int
	// lz4Match is the match length from an LZ4 token whose literals are being copied, or 0.
	lz4Match int
}

// start begins to decode from the first byte.
func (r *lz77Reader) start(history int) error {
	r.in.open(r.pool, io.NewSectionReader(r.stored, 0, r.stored.Size()), int(r.stored.Size()))
	r.history, r.dropped, r.literal, r.match = history, 0, 0, 0
	if err := r.pool.resize(&r.out, 2*history+windowBytes); err != nil {
		return err
	}
	r.out = r.out[:0]
	if !r.isSnappy {
		return nil
	}
	_, err := binary.ReadUvarint(&r.in) // Skip the decoded length, which the page header has too.
	return err
}

func (r *lz77Reader) Read(p []byte) (int, error) {
	for r.delivered >= r.dropped+len(r.out) {
		if r.in.remaining() == 0 && r.literal+r.match == 0 {
			return 0, io.EOF
		}
		if excess := len(r.out) - r.history; excess > 0 {
			r.out, r.dropped = r.out[:copy(r.out, r.out[excess:])], r.dropped+excess
		}
		if err := r.decode(); err != nil {
			return 0, err
		}
	}
	n := copy(p, r.out[r.delivered-r.dropped:])
	r.delivered += n
	return n, nil
}

// decode appends to out until it is full or the input ends.
func (r *lz77Reader) decode() (err error) {
	for room := cap(r.out) - len(r.out); room > 0 && err == nil; room = cap(r.out) - len(r.out) {
		var part []byte
		switch {
		case r.literal > 0:
			part, err = r.in.take(min(r.literal, room, windowBytes))
			r.literal -= len(part)
		case r.match > 0 && (r.distance == 0 || r.distance > r.dropped+len(r.out)):
			return errBadMatch
		case r.match > 0 && r.distance > len(r.out): // The match refers to output that is no longer kept, which Snappy allows. Start over, and keep more.
			return r.start(max(r.distance, 2*r.history))
		case r.match > 0:
			part = r.out[len(r.out)-r.distance:]
			part = part[:min(len(part), r.match, room)]
			r.match -= len(part)
			if len(part) == r.distance && 2*r.distance <= r.history { // The match repeats a short pattern, so double the amount copied each time.
				r.distance *= 2
			}
		case r.in.remaining() == 0:
			return nil
		case r.isSnappy:
			err = r.nextSnappy()
		default:
			err = r.nextLZ4()
		}
		r.out = append(r.out, part...)
	}
	return err
}

// littleEndian reads a number of up to four bytes.
func (r *lz77Reader) littleEndian(size int) (int, error) {
	b, err := r.in.take(size)
	if err != nil {
		return 0, err
	}
	return int(binary.LittleEndian.Uint64(b[:8]) & (1<<(8*size) - 1)), nil
}

// nextSnappy reads a tag, whose low two bits say whether a literal or one of three sizes of match follows.
func (r *lz77Reader) nextSnappy() error {
	tag, err := r.littleEndian(1)
	if err != nil {
		return err
	}
	switch upper := tag >> 2; {
	case tag&3 == 0 && upper < 60:
		r.literal = upper + 1
	case tag&3 == 0:
		r.literal, err = r.littleEndian(upper - 59)
		r.literal++
	case tag&3 == 1:
		r.distance, err = r.littleEndian(1)
		r.match, r.distance = 4+upper&7, upper>>3<<8|r.distance
	default:
		r.match = upper + 1
		r.distance, err = r.littleEndian(2 * (tag&3 - 1))
	}
	return err
}

// nextLZ4 reads half of a sequence: the token with the literals' length, or the match after the literals.
func (r *lz77Reader) nextLZ4() (err error) {
	const minMatch = 4
	if r.lz4Match == 0 {
		token, err := r.littleEndian(1)
		if err != nil {
			return err
		}
		r.lz4Match = token&15 + minMatch
		r.literal, err = r.lz4Length(token >> 4)
		return err
	}
	if r.distance, err = r.littleEndian(2); err != nil {
		return err
	}
	r.match, err = r.lz4Length(r.lz4Match - minMatch)
	r.match, r.lz4Match = r.match+minMatch, 0
	return err
}

// lz4Length extends a four-bit length of 15 with the bytes that follow, up to the first that is not 255.
func (r *lz77Reader) lz4Length(length int) (int, error) {
	for more := length == 15; more; {
		b, err := r.in.ReadByte()
		if err != nil {
			return 0, err
		}
		length, more = length+int(b), b == 255
	}
	return length, nil
}

func (r *lz77Reader) Close() error {
	r.in.release()
	r.pool.put(&r.out)
	return nil
}
