package writable

import (
	"fmt"

	"sluice/internal/fault"
	"sluice/internal/plan"
)

// A typed bytes value is one of these type codes and a payload. All numbers are big-endian, and lengths and counts take
// four bytes.
const (
	typeBytes  = 0   // A length, and that many bytes.
	typeByte   = 1   // One signed byte.
	typeBool   = 2   // One byte.
	typeInt    = 3   // Four bytes.
	typeLong   = 4   // Eight bytes.
	typeFloat  = 5   // Four bytes.
	typeDouble = 6   // Eight bytes.
	typeString = 7   // A length, and that many bytes of UTF-8.
	typeVector = 8   // A count, and that many values.
	typeList   = 9   // Values, then typeEnd.
	typeMap    = 10  // A count, and that many keys, each with its value.
	typeEnd    = 255 // No payload.

	// Codes in this range are defined by applications. Their payload is a length and that many bytes.
	firstCustomType, lastCustomType = 50, 200
)

// maxDepth limits the nesting of values, and so the recursion of the parser.
const maxDepth = 1000

// cutTypedBytes splits off one value, including its type code. depth is the number of containers around it.
func cutTypedBytes(data []byte, depth int) (item, rest []byte, err error) {
	if len(data) == 0 {
		return nil, nil, ErrShort
	}
	switch code, payload := data[0], data[1:]; {
	case code == typeByte, code == typeBool:
		_, rest, err = cutBytes(payload, 1)
	case code == typeInt, code == typeFloat:
		_, rest, err = cutBytes(payload, 4)
	case code == typeLong, code == typeDouble:
		_, rest, err = cutBytes(payload, 8)
	case code == typeBytes, code == typeString, firstCustomType <= code && code <= lastCustomType:
		_, rest, err = cutWithLength(payload)
	case code != typeVector && code != typeList && code != typeMap:
		err = fmt.Errorf("found the unknown type code %d", code)
	case depth == maxDepth:
		err = fault.New(fault.Final, "values are nested deeper than the limit of %d", maxDepth)
	case code == typeList:
		rest, err = skipList(payload, depth+1)
	default:
		rest, err = skipElements(payload, code, depth+1)
	}
	return data[:len(data)-len(rest)], rest, err
}

func skipList(data []byte, depth int) (rest []byte, err error) {
	for len(data) == 0 || data[0] != typeEnd {
		if _, data, err = cutTypedBytes(data, depth); err != nil {
			return nil, err
		}
	}
	return data[1:], nil
}

// skipElements skips the payload of a vector or a map.
func skipElements(data []byte, code byte, depth int) (rest []byte, err error) {
	n, rest, err := cutLength(data)
	if code == typeMap {
		n *= 2
	}
	for ; n > 0 && err == nil; n-- {
		_, rest, err = cutTypedBytes(rest, depth)
	}
	return rest, err
}

// AppendTypedBytes appends data as a typed bytes value. Absent data becomes an empty byte sequence.
func AppendTypedBytes(dst, data []byte, from plan.DataType) []byte {
	length := len(dst) + 1
	switch from {
	case plan.TypedBytesValue:
		return append(dst, data...)
	case plan.Long:
		return append(append(dst, typeLong), data...)
	case plan.Text:
		return setLength(AppendValidUTF8(append(dst, typeString, 0, 0, 0, 0), data), length)
	default:
		return setLength(append(append(dst, typeBytes, 0, 0, 0, 0), data...), length)
	}
}
