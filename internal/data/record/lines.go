package record

import (
	"bytes"
	"io"

	"sluice/internal/data/record/scan"
	"sluice/internal/plan"
	"sluice/spill"
)

// An emitter receives a batch, which is valid only during the call. In a batch of lines the records are adjacent, and a
// record's value is everything after its key, including the separator and the LF.
type emitter func(spill.Batch) error

// copyLines copies data to dst as it arrives, counting lines. It adds a missing final newline, unless mayBeBinary is
// set and the stream is not text.
func copyLines(dst io.Writer, mayBeBinary bool) parser {
	open := 0 // The length so far of the line that has no LF yet.
	var sample streamSample
	return func(block []byte, last bool) (int, int, error) {
		used := len(block)
		if last && open > 0 {
			if mayBeBinary && sample.isBinary() {
				return used, 1, nil
			}
			block = append(block, '\n')
		}
		if len(block) == 0 {
			return 0, 0, nil
		}
		longest, lines := open+len(block), bytes.Count(block, []byte{'\n'})
		if lines == 0 {
			open = longest
		} else {
			longest = open + bytes.IndexByte(block, '\n')
			open = len(block) - 1 - bytes.LastIndexByte(block, '\n')
		}
		if mayBeBinary {
			sample.add(block, open)
		}
		if longest > plan.MaxRecordBytes && (!mayBeBinary || !sample.isBinary()) {
			return 0, 0, errTooLong()
		}
		_, err := dst.Write(block)
		return used, lines, err
	}
}

// parseLines emits batches of lines that point into the block itself.
func parseLines(keys scan.KeyFinder, crEndsLine bool, emit emitter) parser {
	var index []spill.Record
	var normalized []byte
	return func(block []byte, last bool) (used, records int, err error) {
		used = len(block)
		if !last {
			used = wholeLines(block, crEndsLine)
		}
		data := block[:used]
		if crEndsLine && bytes.IndexByte(data, '\r') >= 0 {
			normalized = appendWithoutCRs(normalized[:0], data)
			data = normalized
		}
		if len(data) > 0 && data[len(data)-1] != '\n' {
			data = append(data, '\n')
		}
		if size := min(len(data), batchRecords); len(index) < size {
			index = make([]spill.Record, min(2*size, batchRecords))
		}
		for len(data) > 0 && err == nil {
			n := keys.Index(data, index)
			end := index[n-1].End
			err = emit(spill.Batch{Data: data[:end], Records: index[:n]})
			data, records = data[end:], records+n
		}
		return used, records, err
	}
}

// wholeLines returns the length of the complete lines in block. A final CR does not count, since an LF may follow.
func wholeLines(block []byte, crEndsLine bool) int {
	end := bytes.LastIndexByte(block, '\n') + 1
	if crEndsLine && end < len(block) {
		end += bytes.LastIndexByte(block[end:len(block)-1], '\r') + 1
	}
	return end
}

// appendWithoutCRs turns each CR and CRLF into LF.
func appendWithoutCRs(dst, data []byte) []byte {
	for {
		before, after, found := bytes.Cut(data, []byte{'\r'})
		if !found {
			return append(dst, data...)
		}
		dst, data = append(append(dst, before...), '\n'), bytes.TrimPrefix(after, []byte{'\n'})
	}
}

// dropKeys writes what follows each line's key and separator.
func dropKeys(dst io.Writer, key plan.Key) parser {
	keys := scan.NewKeyFinder(key.Separator, key.Fields)
	var out []byte
	return parseLines(keys, false, func(lines spill.Batch) error {
		out = out[:0]
		for _, line := range lines.Records {
			out = append(out, lines.Data[keys.ValueStart(line):line.End]...)
		}
		_, err := dst.Write(out)
		return err
	})
}

// KeyOf returns a function that extracts the key from a line that has no LF.
func KeyOf(key plan.Key) func(line []byte) []byte {
	keys := scan.NewKeyFinder(key.Separator, key.Fields)
	return func(line []byte) []byte { return line[:keys.KeyLen(line)] }
}

// SplitLines returns a Writer that passes its lines to emit in batches, each line cut after its key.
func SplitLines(keys scan.KeyFinder, emit func(spill.Batch) error) Writer {
	return &blockWriter{parse: parseLines(keys, false, emit)}
}
