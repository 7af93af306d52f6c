package record

import (
	"encoding/binary"
	"errors"
	"fmt"

	"sluice/internal/fault"
	"sluice/internal/plan"
)

// errShort says that data ends before the item that it starts.
var errShort = errors.New("the data ends too soon")

// parseBinary reads Counted or Tagged.
func parseBinary(from plan.Framing, emit func([]pair) error) parser {
	var pairs []pair
	var seen int64
	return func(block []byte, last bool) (used, records int, err error) {
		rest := block
		for len(rest) > 0 && err == nil {
			pairs, rest, err = cutPairs(pairs[:0], rest, from)
			if len(pairs) == 0 {
				break
			}
			if err := emit(pairs); err != nil {
				return 0, records, err
			}
			records += len(pairs)
		}
		seen += int64(records)
		if err == nil || errors.Is(err, errShort) && !last {
			return len(block) - len(rest), records, nil
		}
		const quoted = 32
		return 0, records, fmt.Errorf("binary record %d, which starts %q: %w", seen+1, rest[:min(len(rest), quoted)], err)
	}
}

// cutPairs appends up to a batch of pairs. The rest starts with the record that it did not take.
func cutPairs(pairs []pair, data []byte, from plan.Framing) (_ []pair, rest []byte, err error) {
	for len(data) > 0 && len(pairs) < batchRecords {
		var p pair
		if p.key, rest, err = cutItem(data, from.Kind, from.KeyType); err != nil {
			break
		}
		if p.value, rest, err = cutItem(rest, from.Kind, from.ValueType); err != nil {
			break
		}
		pairs, data = append(pairs, p), rest
	}
	return pairs, data, err
}

// cutItem takes a key or a value, and checks that it is well formed.
func cutItem(data []byte, kind plan.FramingKind, holds plan.DataType) (item, rest []byte, err error) {
	if kind == plan.Tagged {
		return cutTagged(data, 0)
	}
	if item, rest, err = cutCounted(data); err != nil {
		return nil, nil, err
	}
	switch holds {
	case plan.Long:
		if len(item) != 8 {
			err = fmt.Errorf("found a number of %d bytes, not 8", len(item))
		}
	case plan.TaggedValue:
		if _, extra, bad := cutTagged(item, 0); bad != nil || len(extra) > 0 {
			err = errors.New("found bytes that are not one tagged value")
		}
	case plan.Absent:
		item = nil
	default:
	}
	return item, rest, err
}

// cutCounted takes the bytes behind a length.
func cutCounted(data []byte) (item, rest []byte, err error) {
	n, rest, err := cutLength(data)
	if err != nil {
		return nil, nil, err
	}
	return cutBytes(rest, n)
}

func cutLength(data []byte) (n int, rest []byte, err error) {
	if len(data) < 4 {
		return 0, nil, errShort
	}
	n = int(int32(binary.BigEndian.Uint32(data)))
	if n < 0 || n > plan.MaxRecordBytes {
		return 0, nil, fault.New(fault.Final, "found a length of %d, outside the limit of 0 to %d MiB", n, plan.MaxRecordBytes>>20)
	}
	return n, data[4:], nil
}

func cutBytes(data []byte, n int) (item, rest []byte, err error) {
	if len(data) < n {
		return nil, nil, errShort
	}
	return data[:n], data[n:], nil
}
