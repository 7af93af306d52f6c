package writable

import (
	"encoding/binary"
	"errors"
	"fmt"

	"sluice/internal/fault"
	"sluice/internal/plan"
)

// ErrShort reports that data ends in the middle of an item.
var ErrShort = errors.New("the data ends too soon")

// Cut splits off a key or value of the given type, and checks that it is well formed.
func Cut(data []byte, kind plan.FramingKind, holds plan.DataType) (item, rest []byte, err error) {
	if kind == plan.TypedBytes {
		return cutTypedBytes(data, 0)
	}
	if item, rest, err = cutWithLength(data); err != nil {
		return nil, nil, err
	}
	switch holds {
	case plan.Long:
		if len(item) != 8 {
			err = fmt.Errorf("found a number of %d bytes, not 8", len(item))
		}
	case plan.TypedBytesValue:
		if _, extra, bad := cutTypedBytes(item, 0); bad != nil || len(extra) > 0 {
			err = errors.New("found bytes that are not one typed bytes value")
		}
	case plan.Absent:
		item = nil
	default:
	}
	return item, rest, err
}

// cutWithLength splits off bytes that are preceded by their length.
func cutWithLength(data []byte) (item, rest []byte, err error) {
	n, rest, err := cutLength(data)
	if err != nil {
		return nil, nil, err
	}
	return cutBytes(rest, n)
}

func cutLength(data []byte) (n int, rest []byte, err error) {
	if len(data) < 4 {
		return 0, nil, ErrShort
	}
	n = int(int32(binary.BigEndian.Uint32(data)))
	if n < 0 || n > plan.MaxRecordBytes {
		return 0, nil, fault.New(fault.Final, "found a length of %d, outside the limit of 0 to %d MiB", n, plan.MaxRecordBytes>>20)
	}
	return n, data[4:], nil
}

func cutBytes(data []byte, n int) (item, rest []byte, err error) {
	if len(data) < n {
		return nil, nil, ErrShort
	}
	return data[:n], data[n:], nil
}

// AppendWithLength converts data to another type, and appends it with its length in front.
func AppendWithLength(dst, data []byte, from, to plan.DataType) ([]byte, error) {
	start := len(dst)
	dst, err := appendAs(append(dst, 0, 0, 0, 0), data, from, to)
	if err != nil {
		return nil, err
	}
	return setLength(dst, start), nil
}

// setLength fills the four bytes at start with the length of what follows them.
func setLength(data []byte, start int) []byte {
	binary.BigEndian.PutUint32(data[start:], uint32(len(data)-start-4))
	return data
}
