package record

import (
	"bytes"
	"slices"
	"unicode/utf8"
)

// sampleBytes is how much of each end of a stream is examined to decide whether it is binary.
const sampleBytes = 4 << 10

// A streamSample holds the start of a stream, and the end of its last line if that is unterminated.
type streamSample struct{ head, tail []byte }

// add records the next block. The open parameter is the length of the line at the block's end that has no LF yet.
func (s *streamSample) add(block []byte, open int) {
	s.head = append(s.head, block[:min(len(block), sampleBytes-len(s.head))]...)
	keep := min(open, sampleBytes)
	fresh := min(keep, len(block))
	s.tail = append(s.tail[:copy(s.tail, s.tail[len(s.tail)-(keep-fresh):])], block[len(block)-fresh:]...)
}

// isBinary reports whether the stream is binary, so that a final newline would damage it. No one sign is enough: text
// may be in an 8-bit encoding, use control characters as separators, or hold NULs from a truncated log.
func (s *streamSample) isBinary() bool {
	if bytes.HasSuffix(s.tail, []byte{0}) {
		return true
	}
	sample := slices.Concat(s.head, []byte{'\n'}, s.tail)
	hasControls := slices.ContainsFunc(sample, func(c byte) bool { return c > 0 && c < '\a' || c > '\r' && c < '\x1b' })
	hasNUL, isUTF8 := bytes.IndexByte(sample, 0) >= 0, isUTF8Within(s.head) && isUTF8Within(s.tail)
	return hasControls && (hasNUL || !isUTF8) || hasNUL && !isUTF8
}

// isUTF8Within is utf8.Valid, but tolerates a character that was cut at either end of a full sample.
func isUTF8Within(sample []byte) bool {
	if len(sample) == sampleBytes {
		sample = bytes.TrimFunc(sample, func(r rune) bool { return r == utf8.RuneError })
	}
	return utf8.Valid(sample)
}
