package record

import (
	"sluice/internal/data/record/scan"
	"sluice/internal/data/record/writable"
	"sluice/internal/plan"
	"sluice/spill"
)

// A pair is a record without its framing. It points into the block that was parsed.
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

// parsePairs reads any framing. The pairs are valid only during the call of emit.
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
	// asText writes a key or a value into a line.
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
