package record

import (
	"errors"
	"fmt"

	"sluice/internal/data/record/writable"
	"sluice/internal/plan"
)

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
		if err == nil || errors.Is(err, writable.ErrShort) && !last {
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
		if p.key, rest, err = writable.Cut(data, from.Kind, from.KeyType); err != nil {
			break
		}
		if p.value, rest, err = writable.Cut(rest, from.Kind, from.ValueType); err != nil {
			break
		}
		pairs, data = append(pairs, p), rest
	}
	return pairs, data, err
}
