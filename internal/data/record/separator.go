package record

import (
	"slices"

	"sluice/internal/data/record/scan"
	"sluice/internal/plan"
	"sluice/spill"
)

// parseKeyValueLines emits lines in which separator follows every key, and copies them only if they need changing.
func parseKeyValueLines(from plan.Framing, separator string, emit emitter) parser {
	keys := scan.NewKeyFinder(from.Separator, from.KeyFields)
	var out []byte
	return parseLines(keys, from.CREndsLine, func(lines spill.Batch) error {
		if string(keys.Separator) == separator && !anyWithoutValue(lines.Records) {
			return emit(lines)
		}
		if len(keys.Separator) == 1 && len(separator) == 1 {
			out = insertByteSeparator(out, lines, separator[0])
		} else {
			out = insertSeparator(out, lines, keys, separator)
		}
		return emit(spill.Batch{Data: out, Records: lines.Records})
	})
}

func anyWithoutValue(lines []spill.Record) bool {
	for _, line := range lines {
		if line.End-line.Value == 1 {
			return true
		}
	}
	return false
}

// insertSeparator copies lines into buffer with separator after each key, and points their records at the copies.
func insertSeparator(buffer []byte, lines spill.Batch, keys scan.KeyFinder, separator string) []byte {
	out := buffer[:0]
	for i, line := range lines.Records {
		start := len(out)
		out = append(out, lines.Data[line.Key:line.Value]...)
		value := len(out)
		out = append(append(out, separator...), lines.Data[keys.ValueStart(line):line.End]...)
		lines.Records[i] = spill.Record{Key: uint32(start), Value: uint32(value), End: uint32(len(out))}
	}
	return out
}

// insertByteSeparator is a faster insertSeparator for when the old and new separators are each one byte.
func insertByteSeparator(buffer []byte, lines spill.Batch, separator byte) []byte {
	// A fixed-size copy needs no call or branch. The next line overwrites the excess.
	const short = 16
	data, size := lines.Data, len(lines.Data)+len(lines.Records)+short
	out, at := slices.Grow(buffer[:0], size)[:size], 0
	for i := range lines.Records {
		line := &lines.Records[i]
		from, length := int(line.Key), int(line.End-line.Key)
		if length <= short && from+short <= len(data) {
			*(*[short]byte)(out[at : at+short]) = [short]byte(data[from : from+short])
		} else {
			copy(out[at:], data[from:from+length])
		}
		value := at + int(line.Value-line.Key)
		end := max(at+length, value+2)
		out[value], out[end-1] = separator, '\n'
		*line, at = spill.Record{Key: uint32(at), Value: uint32(value), End: uint32(end)}, end
	}
	return out[:at]
}
