package writable

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"math"
	"slices"
	"strconv"
	"unicode/utf16"

	"sluice/internal/plan"
)

// AppendString writes Bytes as spaced hex, and a tagged value as Java prints its decoded form.
func AppendString(dst, data []byte, from plan.DataType) []byte {
	switch from {
	case plan.Bytes:
		for i := range data {
			if i > 0 {
				dst = append(dst, ' ')
			}
			dst = hex.AppendEncode(dst, data[i:i+1])
		}
		return dst
	case plan.TypedBytesValue:
		dst, _ = showTagged(dst, data)
		return dst
	default:
		return AppendText(dst, data, from)
	}
}

// showTagged shows the well-formed value that data starts with.
func showTagged(dst, data []byte) (_, rest []byte) {
	switch tag, payload := data[0], data[1:]; tag {
	case tagByte:
		return strconv.AppendInt(dst, integerOf(data), 10), payload[1:]
	case tagBool:
		return strconv.AppendBool(dst, payload[0] != 0), payload[1:]
	case tagInt:
		return strconv.AppendInt(dst, integerOf(data), 10), payload[4:]
	case tagLong:
		return strconv.AppendInt(dst, integerOf(data), 10), payload[8:]
	case tagFloat:
		return AppendFloat(dst, floatOf(data), 32), payload[4:]
	case tagDouble:
		return AppendFloat(dst, floatOf(data), 64), payload[8:]
	case tagVector:
		return showSequence(dst, payload[4:], int(binary.BigEndian.Uint32(payload)))
	case tagList:
		dst, rest = showSequence(dst, payload, math.MaxInt)
		return dst, rest[1:]
	case tagMap:
		return showMap(dst, payload[4:], int(binary.BigEndian.Uint32(payload)))
	default:
		end := 4 + binary.BigEndian.Uint32(payload)
		if tag == tagString {
			return AppendValidUTF8(dst, payload[4:end]), payload[end:]
		}
		return hex.AppendEncode(dst, payload[4:end]), payload[end:]
	}
}

// showSequence shows values as [a, b], up to a count or tagEnd.
func showSequence(dst, data []byte, count int) (_, rest []byte) {
	dst = append(dst, '[')
	for i := 0; i < count && data[0] != tagEnd; i++ {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		dst, data = showTagged(dst, data)
	}
	return append(dst, ']'), data
}

// showMap shows entries as {a=1, b=2}, in order of key. Of a repeated key the last counts.
func showMap(dst, data []byte, count int) (_, rest []byte) {
	type entry struct{ key, shown []byte }
	entries := make([]entry, count)
	for i := count - 1; i >= 0; i-- {
		shown, value := showTagged(nil, data)
		entries[i].key = data[:len(data)-len(value)]
		entries[i].shown, data = showTagged(append(shown, '='), value)
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return compareTagged(a.key, b.key) })
	dst = append(dst, '{')
	for i, e := range slices.CompactFunc(entries, func(a, b entry) bool { return compareTagged(a.key, b.key) == 0 }) {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		dst = append(dst, e.shown...)
	}
	return append(dst, '}'), data
}

// compareTagged orders values by tag, then numbers by value and strings by UTF-16 code unit.
func compareTagged(a, b []byte) int {
	if a[0] != b[0] {
		return cmp.Compare(a[0], b[0])
	}
	switch a[0] {
	case tagByte, tagInt, tagLong:
		return cmp.Compare(integerOf(a), integerOf(b))
	case tagFloat, tagDouble:
		// Negating both puts NaN last, and the sign bit then puts -0 before 0.
		return cmp.Or(cmp.Compare(-floatOf(b), -floatOf(a)), cmp.Compare(b[1], a[1]))
	case tagString:
		return slices.Compare(utf16.Encode(bytes.Runes(a[5:])), utf16.Encode(bytes.Runes(b[5:])))
	case tagBool, tagVector, tagList, tagMap:
		return bytes.Compare(a, b)
	default:
		return bytes.Compare(a[5:], b[5:])
	}
}

func integerOf(tagged []byte) int64 {
	switch tagged[0] {
	case tagByte:
		return int64(int8(tagged[1]))
	case tagInt:
		return int64(int32(binary.BigEndian.Uint32(tagged[1:])))
	default:
		return int64(binary.BigEndian.Uint64(tagged[1:]))
	}
}

func floatOf(tagged []byte) float64 {
	if tagged[0] == tagFloat {
		return float64(math.Float32frombits(binary.BigEndian.Uint32(tagged[1:])))
	}
	return math.Float64frombits(binary.BigEndian.Uint64(tagged[1:]))
}

// AppendFloat writes a number of 32 or 64 bits as Java does: in the fewest digits and always with
// a fraction, plainly from 0.001 up to ten million and otherwise like 1.0E7.
func AppendFloat(dst []byte, f float64, bitSize int) []byte {
	switch {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	}
	if size := math.Abs(f); size != 0 && (size < 1e-3 || size >= 1e7) {
		return appendWithExponent(dst, f, bitSize)
	}
	if f == math.Trunc(f) {
		return strconv.AppendFloat(dst, f, 'f', 1, bitSize)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, bitSize)
}

func appendWithExponent(dst []byte, f float64, bitSize int) []byte {
	var space [32]byte
	text := strconv.AppendFloat(space[:0], f, 'E', -1, bitSize)
	if bytes.IndexByte(text, '.') < 0 {
		text = strconv.AppendFloat(space[:0], f, 'E', 1, bitSize)
	}
	digits, exponent, _ := bytes.Cut(text, []byte{'E'})
	if dst = append(append(dst, digits...), 'E'); exponent[0] == '-' {
		dst = append(dst, '-')
	}
	return append(dst, bytes.TrimLeft(exponent[1:], "0")...)
}
