package writable

import (
	"fmt"

	"sluice/internal/fault"
	"sluice/internal/plan"
)

// A tagged value is one of these bytes and a payload. Numbers, lengths and counts are big-endian,
// and the last two take four bytes.
const (
	tagBytes  = 0   // A length, and that many bytes.
	tagByte   = 1   // One signed byte.
	tagBool   = 2   // One byte.
	tagInt    = 3   // Four bytes.
	tagLong   = 4   // Eight bytes.
	tagFloat  = 5   // Four bytes.
	tagDouble = 6   // Eight bytes.
	tagString = 7   // A length, and that many bytes of UTF-8.
	tagVector = 8   // A count, and that many values.
	tagList   = 9   // Values, then tagEnd.
	tagMap    = 10  // A count, and that many keys, each with its value.
	tagEnd    = 255 // No payload.

	// Applications define the tags in this range. Their payload is that of tagBytes.
	firstCustomTag, lastCustomTag = 50, 200
)

// maxDepth bounds the stack that nested values take.
const maxDepth = 1000

// cutTagged takes one value, with its tag, from inside depth others.
func cutTagged(data []byte, depth int) (item, rest []byte, err error) {
	if len(data) == 0 {
		return nil, nil, ErrShort
	}
	switch tag, payload := data[0], data[1:]; {
	case tag == tagByte, tag == tagBool:
		_, rest, err = cutBytes(payload, 1)
	case tag == tagInt, tag == tagFloat:
		_, rest, err = cutBytes(payload, 4)
	case tag == tagLong, tag == tagDouble:
		_, rest, err = cutBytes(payload, 8)
	case tag == tagBytes, tag == tagString, firstCustomTag <= tag && tag <= lastCustomTag:
		_, rest, err = cutCounted(payload)
	case tag != tagVector && tag != tagList && tag != tagMap:
		err = fmt.Errorf("found the unknown type code %d", tag)
	case depth == maxDepth:
		err = fault.New(fault.Final, "values are nested deeper than the limit of %d", maxDepth)
	case tag == tagList:
		rest, err = skipList(payload, depth+1)
	default:
		rest, err = skipCounted(payload, tag, depth+1)
	}
	return data[:len(data)-len(rest)], rest, err
}

func skipList(data []byte, depth int) (rest []byte, err error) {
	for len(data) == 0 || data[0] != tagEnd {
		if _, data, err = cutTagged(data, depth); err != nil {
			return nil, err
		}
	}
	return data[1:], nil
}

// skipCounted skips the payload of a vector or a map.
func skipCounted(data []byte, tag byte, depth int) (rest []byte, err error) {
	n, rest, err := cutLength(data)
	if tag == tagMap {
		n *= 2
	}
	for ; n > 0 && err == nil; n-- {
		_, rest, err = cutTagged(rest, depth)
	}
	return rest, err
}

// AppendTypedBytes writes data as a tagged value. What is absent becomes empty bytes.
func AppendTypedBytes(dst, data []byte, from plan.DataType) []byte {
	length := len(dst) + 1
	switch from {
	case plan.TypedBytesValue:
		return append(dst, data...)
	case plan.Long:
		return append(append(dst, tagLong), data...)
	case plan.Text:
		return setLength(AppendValidUTF8(append(dst, tagString, 0, 0, 0, 0), data), length)
	default:
		return setLength(append(append(dst, tagBytes, 0, 0, 0, 0), data...), length)
	}
}
