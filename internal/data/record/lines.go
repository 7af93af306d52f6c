package record

import (
	"bytes"
	"io"

	"sluice/internal/data/record/scan"
	"sluice/internal/plan"
	"sluice/spill"
)

// An emitter takes a batch, which is valid only during the call. In a batch of lines, the records
// are adjacent, and a record's value is all that follows its key, the LF included.
type emitter func(spill.Batch) error

// copyLines passes lines on as they come, without waiting for their ends. It ends the last line,
// unless mayBeBinary is set and the stream is not text.
func copyLines(dst io.Writer, mayBeBinary bool) parser {
	open := 0 // The length so far of a line that has not ended.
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
	var mended []byte
	return func(block []byte, last bool) (used, records int, err error) {
		used = len(block)
		if !last {
			used = wholeLines(block, crEndsLine)
		}
		data := block[:used]
		if crEndsLine && bytes.IndexByte(data, '\r') >= 0 {
			mended = appendWithoutCRs(mended[:0], data)
			data = mended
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

// wholeLines measures the lines that have surely ended. A final CR may yet be half of a CRLF.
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
		dst = append(dst, before...)
		if !found {
			return dst
		}
		if data = after; len(data) == 0 || data[0] != '\n' {
			dst = append(dst, '\n')
		}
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

// KeyOf returns a function that gives the key of a line without its LF.
func KeyOf(key plan.Key) func(line []byte) []byte {
	keys := scan.NewKeyFinder(key.Separator, key.Fields)
	return func(line []byte) []byte { return line[:keys.KeyLen(line)] }
}

// SplitLines returns a Writer that passes its lines to emit in batches, each line cut after its key.
func SplitLines(keys scan.KeyFinder, emit func(spill.Batch) error) Writer {
	return &blockWriter{parse: parseLines(keys, false, emit)}
}
