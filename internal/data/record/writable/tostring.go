package writable

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strconv"
	"unicode/utf16"

	"sluice/internal/plan"
)

// AppendString appends data as Java's toString would print it: Bytes as spaced hex, and typed bytes decoded.
func AppendString(dst, data []byte, from plan.DataType) []byte {
	switch from {
	case plan.Bytes:
		return fmt.Appendf(dst, "% x", data)
	case plan.TypedBytesValue:
		dst, _ = formatTypedBytes(dst, data)
		return dst
	default:
		return AppendText(dst, data, from)
	}
}

// formatTypedBytes prints the well-formed value that data starts with.
func formatTypedBytes(dst, data []byte) (_, rest []byte) {
	switch code, payload := data[0], data[1:]; code {
	case typeByte:
		return strconv.AppendInt(dst, integerOf(data), 10), payload[1:]
	case typeBool:
		return strconv.AppendBool(dst, payload[0] != 0), payload[1:]
	case typeInt:
		return strconv.AppendInt(dst, integerOf(data), 10), payload[4:]
	case typeLong:
		return strconv.AppendInt(dst, integerOf(data), 10), payload[8:]
	case typeFloat:
		return AppendFloat(dst, floatOf(data), 32), payload[4:]
	case typeDouble:
		return AppendFloat(dst, floatOf(data), 64), payload[8:]
	case typeVector:
		return formatSequence(dst, payload[4:], int(binary.BigEndian.Uint32(payload)))
	case typeList:
		dst, rest = formatSequence(dst, payload, math.MaxInt)
		return dst, rest[1:]
	case typeMap:
		return formatMap(dst, payload[4:], int(binary.BigEndian.Uint32(payload)))
	default:
		end := 4 + binary.BigEndian.Uint32(payload)
		if code == typeString {
			return AppendValidUTF8(dst, payload[4:end]), payload[end:]
		}
		return hex.AppendEncode(dst, payload[4:end]), payload[end:]
	}
}

// formatSequence prints values as [a, b], until it reaches count or typeEnd.
func formatSequence(dst, data []byte, count int) (_, rest []byte) {
	dst = append(dst, '[')
	for i := 0; i < count && data[0] != typeEnd; i++ {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		dst, data = formatTypedBytes(dst, data)
	}
	return append(dst, ']'), data
}

// formatMap prints entries as {a=1, b=2}, ordered by key. If a key is repeated, the last value wins.
func formatMap(dst, data []byte, count int) (_, rest []byte) {
	type entry struct{ key, text []byte }
	entries := make([]entry, count)
	for i := count - 1; i >= 0; i-- {
		text, value := formatTypedBytes(nil, data)
		entries[i].key = data[:len(data)-len(value)]
		entries[i].text, data = formatTypedBytes(append(text, '='), value)
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return compareTypedBytes(a.key, b.key) })
	dst = append(dst, '{')
	for i, e := range slices.CompactFunc(entries, func(a, b entry) bool { return compareTypedBytes(a.key, b.key) == 0 }) {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		dst = append(dst, e.text...)
	}
	return append(dst, '}'), data
}

// compareTypedBytes orders values by type code, and then numbers by value and strings by UTF-16 code unit.
func compareTypedBytes(a, b []byte) int {
	if a[0] != b[0] {
		return cmp.Compare(a[0], b[0])
	}
	switch a[0] {
	case typeByte, typeInt, typeLong:
		return cmp.Compare(integerOf(a), integerOf(b))
	case typeFloat, typeDouble:
		// Go's Compare puts NaN first and Java last, so compare the negated values in reverse. The sign bit breaks the
		// tie between -0 and 0.
		return cmp.Or(cmp.Compare(-floatOf(b), -floatOf(a)), cmp.Compare(b[1], a[1]))
	case typeString:
		return slices.Compare(utf16.Encode(bytes.Runes(a[5:])), utf16.Encode(bytes.Runes(b[5:])))
	case typeBool, typeVector, typeList, typeMap:
		return bytes.Compare(a, b)
	default:
		return bytes.Compare(a[5:], b[5:])
	}
}

func integerOf(value []byte) int64 {
	switch value[0] {
	case typeByte:
		return int64(int8(value[1]))
	case typeInt:
		return int64(int32(binary.BigEndian.Uint32(value[1:])))
	default:
		return int64(binary.BigEndian.Uint64(value[1:]))
	}
}

func floatOf(value []byte) float64 {
	if value[0] == typeFloat {
		return float64(math.Float32frombits(binary.BigEndian.Uint32(value[1:])))
	}
	return math.Float64frombits(binary.BigEndian.Uint64(value[1:]))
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
	dst = append(append(dst, digits...), 'E')
	if exponent[0] == '-' {
		dst = append(dst, '-')
	}
	return append(dst, bytes.TrimLeft(exponent[1:], "0")...)
}
