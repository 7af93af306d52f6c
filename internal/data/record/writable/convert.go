// Package writable handles the keys and values of Hadoop Streaming's binary framings, rawbytes and typedbytes. It
// validates them ([Cut]), converts them between types ([AppendWithLength], [AppendTypedBytes]) and prints them as Java
// would ([AppendString]). Package record reads and writes the streams that hold them.
package writable

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strconv"
	"unicode/utf8"

	"sluice/internal/plan"
)

// appendAs converts well-formed data from one type to another.
func appendAs(dst, data []byte, from, to plan.DataType) ([]byte, error) {
	switch {
	case to == plan.Absent:
		return dst, nil
	case to == plan.Text:
		return AppendText(dst, data, from), nil
	case to == plan.TypedBytesValue:
		return AppendTypedBytes(dst, data, from), nil
	case to == plan.Bytes && from == plan.Text:
		return append(appendVInt(dst, len(data)), data...), nil
	case to == plan.Long && from != plan.Long:
		text := AppendString(nil, data, from)
		n, err := strconv.ParseInt(string(text), 10, 64)
		if err != nil {
			return nil, fmt.Errorf("found %.32q where a 64-bit integer belongs", text)
		}
		return binary.BigEndian.AppendUint64(dst, uint64(n)), nil
	default:
		return append(dst, data...), nil
	}
}

// AppendText appends a Long in decimal, and data of any other type unchanged.
func AppendText(dst, data []byte, from plan.DataType) []byte {
	if from == plan.Long {
		return strconv.AppendInt(dst, int64(binary.BigEndian.Uint64(data)), 10)
	}
	return append(dst, data...)
}

// appendVInt appends Hadoop's variable-length integer, which precedes a serialized Text: one byte for up to 127, and
// otherwise the byte -112-w followed by w big-endian bytes.
func appendVInt(dst []byte, n int) []byte {
	if n <= 127 {
		return append(dst, byte(n))
	}
	digits := bytes.TrimLeft(binary.BigEndian.AppendUint32(make([]byte, 0, 4), uint32(n)), "\x00")
	return append(append(dst, byte(-112-len(digits))), digits...)
}

// AppendValidUTF8 appends text with each malformed sequence replaced by U+FFFD, as Java's decoder does.
func AppendValidUTF8(dst, text []byte) []byte {
	if utf8.Valid(text) {
		return append(dst, text...)
	}
	for len(text) > 0 {
		r, size := decodeRune(text)
		dst, text = utf8.AppendRune(dst, r), text[size:]
	}
	return dst
}

// decodeRune is utf8.DecodeRune, except that a truncated sequence or an encoded surrogate counts as a single error.
func decodeRune(text []byte) (rune, int) {
	r, size := utf8.DecodeRune(text)
	if r != utf8.RuneError || size > 1 {
		return r, size
	}
	const surrogateLead = 0xed
	for ; size < min(len(text), 3) && !utf8.RuneStart(text[size]); size++ {
		if text[0] != surrogateLead && utf8.FullRune(text[:size+1]) {
			break
		}
	}
	return r, size
}
