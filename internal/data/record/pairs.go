package record

import (
	"errors"
	"fmt"

	"sluice/internal/data/record/scan"
	"sluice/internal/data/record/writable"
	"sluice/internal/plan"
	"sluice/spill"
)

// A pair is a record's key and value. It points into the block that was parsed.
type pair struct{ key, value []byte }

// pairTypes are the types of every pair in a stream.
type pairTypes struct{ key, value plan.DataType }

func typesOf(f plan.Framing) pairTypes {
	switch f.Kind {
	case plan.Lines:
		return pairTypes{plan.Absent, plan.Text}
	case plan.KeyLines:
		return pairTypes{plan.Text, plan.Absent}
	case plan.LengthPrefixed:
		return pairTypes{f.KeyType, f.ValueType}
	case plan.TypedBytes:
		return pairTypes{plan.TypedBytesValue, plan.TypedBytesValue}
	default:
		return pairTypes{plan.Text, plan.Text}
	}
}

// parsePairs parses any framing into pairs, which are valid only during the call of emit.
func parsePairs(from plan.Framing, emit func([]pair) error) parser {
	if isBinary(from) {
		return parseBinary(from, emit)
	}
	keys := scan.WholeLine()
	if from.Kind == plan.KeyValueLines {
		keys = scan.NewKeyFinder(from.Separator, from.KeyFields)
	}
	var pairs []pair
	return parseLines(keys, from.CREndsLine && from.Kind != plan.Lines, func(lines spill.Batch) error {
		pairs = pairs[:0]
		for _, line := range lines.Records {
			p := pair{lines.Data[line.Key:line.Value], lines.Data[keys.ValueStart(line) : line.End-1]}
			if from.Kind == plan.Lines {
				p = pair{value: p.key}
			}
			pairs = append(pairs, p)
		}
		return emit(pairs)
	})
}

// A textFormatter appends a well-formed key or value as text.
type textFormatter func(dst, data []byte, from plan.DataType) []byte

// A framer writes pairs in a framing.
type framer struct {
	from pairTypes
	to   plan.Framing
	// asText formats a key or value for the text framings.
	asText textFormatter
}

func (f *framer) append(dst []byte, p pair) (_ []byte, err error) {
	switch f.to.Kind {
	case plan.Lines:
		dst = f.asText(dst, p.value, f.from.value)
	case plan.KeyLines:
		dst = f.asText(dst, p.key, f.from.key)
	case plan.LengthPrefixed:
		if dst, err = writable.AppendWithLength(dst, p.key, f.from.key, f.to.KeyType); err != nil {
			return nil, err
		}
		return writable.AppendWithLength(dst, p.value, f.from.value, f.to.ValueType)
	case plan.TypedBytes:
		return writable.AppendTypedBytes(writable.AppendTypedBytes(dst, p.key, f.from.key), p.value, f.from.value), nil
	default:
		dst = f.appendFields(dst, p)
	}
	return append(dst, '\n'), nil
}

func (f *framer) appendFields(dst []byte, p pair) []byte {
	dst = f.asText(dst, p.key, f.from.key)
	switch {
	case f.from.key == plan.Absent:
		return f.asText(dst, p.value, f.from.value)
	case f.from.value != plan.Absent:
		return f.asText(append(dst, f.to.Separator...), p.value, f.from.value)
	case f.to.Placeholder != "":
		return append(append(dst, f.to.Separator...), f.to.Placeholder...)
	default:
		return dst
	}
}

// parseBinary parses the LengthPrefixed and TypedBytes framings.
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

// cutPairs parses up to a batch of pairs. rest starts at the first record that it did not parse.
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
