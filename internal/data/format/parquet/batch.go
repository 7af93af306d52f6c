package parquet

import (
	"cmp"
	"context"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"sluice/internal/data/format/columns"
	"sluice/internal/data/simd"
	"sluice/internal/plan"
)

// This file is the fast path for a few columns without nesting. It decodes each column a batch of values at a time, in a
// loop that suits its encoding, and then joins the batches into lines.

const (
	maxBatchedFields = 32
	// A batch ends at either limit, so that the batches of all fields fit in the CPU's cache.
	batchValues, batchBytes = 512, 16 << 10
	// emitBytes is how many lines are emitted at once.
	emitBytes = 64 << 10
	// shortText is the most that is copied by one pair of moves, whatever the text's own length.
	shortText = 16
)

// A batch holds the text of a column's next values. A null has an empty span.
type batch struct {
	// text is own or, for a formatted dictionary, its entries. It has shortText bytes of spare capacity.
	text, own []byte
	// spans is the unread part of room.
	spans []columns.Span
	room  [batchValues]columns.Span
}

func canBatch(fields []field) bool {
	return len(fields) <= maxBatchedFields && !slices.ContainsFunc(fields, func(f field) bool { return f.style != plainLeaf && f.style != noValue })
}

// emitBatched emits the rows of fields for which canBatch is true.
func (r *reader) emitBatched(ctx context.Context, fields []field, rows int64, emit func([]byte) error) error {
	if r.batches == nil {
		r.batches = make([]batch, len(fields))
	}
	coded := r.newCodedReader(fields, rows)
	for rows > 0 {
		if ctx.Err() != nil {
			return r.fail(context.Cause(ctx))
		}
		if taken, err := coded.read(rows); err != nil {
			return err
		} else if taken > 0 {
			rows -= int64(taken)
			continue
		}
		wanted := int(min(rows, coded.textRows()))
		ready := wanted
		for i := range fields {
			if len(r.batches[i].spans) == 0 {
				r.batches[i].fill(fields[i].assembler, wanted)
			}
			ready = min(ready, len(r.batches[i].spans))
		}
		if r.failure != nil {
			return r.failure
		}
		lines, joined, err := joinBatches(r.line[:0], fields, r.batches, ready)
		if err != nil {
			return err
		}
		r.line, rows = lines, rows-int64(joined)
		if err := emit(lines[:len(lines)-1]); err != nil {
			return err
		}
	}
	return coded.end()
}

// joinBatches appends at least one of the given number of rows, and consumes their values.
func joinBatches(lines []byte, fields []field, batches []batch, rows int) (_ []byte, joined int, err error) {
	batches = batches[:len(fields)]
	for ; joined < rows && len(lines) < emitBytes; joined++ {
		start := len(lines)
		for i := range fields {
			if prefix := fields[i].prefix; len(prefix) == 1 {
				lines = append(lines, prefix[0])
			} else if len(prefix) > 1 {
				lines = append(lines, prefix...)
			}
			b := &batches[i]
			s, at := b.spans[joined], len(lines)
			if s.End-s.Start <= shortText && cap(lines)-at >= shortText {
				*(*[shortText]byte)(lines[at : at+shortText]) = [shortText]byte(b.text[s.Start : s.Start+shortText])
				lines = lines[:at+int(s.End-s.Start)]
			} else if at-start+int(s.End-s.Start) <= plan.MaxRecordBytes {
				lines = append(lines, b.text[s.Start:s.End]...)
			} else {
				return nil, 0, errRowTooLong
			}
		}
		lines = append(lines, '\n')
	}
	for i := range batches {
		batches[i].spans = batches[i].spans[joined:]
	}
	return lines, joined, nil
}

// fill reads from one up to limit values of a leaf. A field with no leaf gets nulls.
func (b *batch) fill(a *assembler, limit int) {
	text, n := b.own[:0], 0
	if a == nil {
		n = limit
	}
	for n < limit && len(text) < batchBytes {
		c := &a.leaves[0]
		spans := b.room[n:min(limit, n+c.valuesInRun())]
		switch {
		case len(spans) == 0:
			start := len(text)
			text = a.appendField(text)
			b.room[n], n = columns.Span{Start: uint32(start), End: uint32(len(text))}, n+1
		case c.values.encoding == format.RLEDictionary && c.values.isFormatted && n == 0 && len(spans) >= min(limit, batchValues/16):
			c.skipRun(len(spans), c.values.lookUp(spans))
			b.text, b.spans = c.values.entries, spans
			return
		default:
			var read int
			var err error
			text, read, err = c.values.appendRun(text, spans)
			c.skipRun(read, err)
			n += read
		}
	}
	b.own = slices.Grow(text, shortText)
	b.text, b.spans = b.own, b.room[:n]
}

// valuesInRun returns how many entries, from the current one on, are known to have values. It leaves out the last entry
// of their run and page, which skipRun makes the current one without having to read its level.
func (c *column) valuesInRun() int {
	if c.definition != c.leaf.definition || c.definitions.value != c.leaf.definition || c.values.err != nil {
		return 0
	}
	return min(c.pageLeft, c.definitions.copies)
}

// skipRun advances past n of those entries, after reading their values gave err.
func (c *column) skipRun(n int, err error) {
	c.pageLeft, c.definitions.copies = c.pageLeft-n, c.definitions.copies-n
	if err != nil {
		c.fail(err)
	}
}

// lookUp fills spans with the next values' places in the dictionary.
func (d *valueDecoder) lookUp(spans []columns.Span) error {
	var room [batchValues]uint32
	indexes, offsets := room[:len(spans)], d.offsets
	if err := d.readIndexes(indexes); err != nil {
		return err
	}
	for i, index := range indexes {
		spans[i] = columns.Span{Start: offsets[index], End: offsets[index+1]}
	}
	return nil
}

// readIndexes reads the next values' indexes in the dictionary, of which there must be at least one.
func (d *valueDecoder) readIndexes(indexes []uint32) error {
	d.indexes.read(indexes)
	if int(slices.Max(indexes))+1 >= len(d.offsets) {
		return cmp.Or(d.indexes.err, errBadIndex)
	}
	return d.indexes.err
}

// appendRun appends the text of the next values, until it has filled spans or a batch.
func (d *valueDecoder) appendRun(text []byte, spans []columns.Span) (_ []byte, read int, err error) {
	if d.encoding == format.Plain && d.isInteger {
		values, err := d.body.take(len(spans) * d.width)
		if err != nil {
			return text, 0, err
		}
		for i := range spans {
			start := len(text)
			text = simd.AppendInt(text, signed(values[i*d.width:][:d.width]))
			spans[i] = columns.Span{Start: uint32(start), End: uint32(len(text))}
		}
		return text, len(spans), nil
	}
	for ; read < len(spans) && len(text) < batchBytes && err == nil; read++ {
		start := len(text)
		text, err = d.appendNext(text)
		spans[read] = columns.Span{Start: uint32(start), End: uint32(len(text))}
	}
	return text, read, err
}
