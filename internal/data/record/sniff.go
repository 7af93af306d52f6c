package record

import (
	"bytes"
	"slices"
	"unicode/utf8"
)

// sampleBytes of each end of a stream tell binary data from text.
const sampleBytes = 4 << 10

// A streamSample keeps the start of a stream, and the end of a line that has not ended.
type streamSample struct{ head, tail []byte }

// add takes the next block, and the length of the unended line after it.
func (s *streamSample) add(block []byte, open int) {
	s.head = append(s.head, block[:min(len(block), sampleBytes-len(s.head))]...)
	keep := min(open, sampleBytes)
	fresh := min(keep, len(block))
	s.tail = append(s.tail[:copy(s.tail, s.tail[len(s.tail)-(keep-fresh):])], block[len(block)-fresh:]...)
}

// isBinary reports whether a newline at the end would damage the stream. Text may be in any 8-bit
// encoding, hold control characters as separators, or have a run of NULs from a truncated log, so
// none of these decides alone.
func (s *streamSample) isBinary() bool {
	if bytes.HasSuffix(s.tail, []byte{0}) {
		return true
	}
	sample := slices.Concat(s.head, []byte{'\n'}, s.tail)
	hasControls := slices.ContainsFunc(sample, func(c byte) bool { return c > 0 && c < '\a' || c > '\r' && c < '\x1b' })
	hasNUL, isUTF8 := bytes.IndexByte(sample, 0) >= 0, isUTF8Within(s.head) && isUTF8Within(s.tail)
	return hasControls && (hasNUL || !isUTF8) || hasNUL && !isUTF8
}

// isUTF8Within is utf8.Valid for a sample, whose ends may cut a character if it is full.
func isUTF8Within(sample []byte) bool {
	if len(sample) == sampleBytes {
		sample = bytes.TrimFunc(sample, func(r rune) bool { return r == utf8.RuneError })
	}
	return utf8.Valid(sample)
}
