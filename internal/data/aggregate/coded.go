package aggregate

import (
	"sluice/internal/data/format/columns"
	"sluice/internal/data/record"
	"sluice/internal/plan"
)

// A codedCombiner is a combiner that also takes dictionary-encoded rows. It keeps their states in an array indexed by the
// key's code, so that a row costs no hashing, and no parsing if its number is an integer. Each dictionary's states are
// written as partial results of their own.
type codedCombiner struct {
	*combiner
	// numbers is nil for a count.
	numbers *arithmetic
	// states are counts or packed numbers. Zero means that the key has had no row.
	states []uint64
	// slowLines collects the rows whose number cannot be packed, and slow adds them to the hash table.
	slowLines []byte
	slow      record.Writer
	spelling  []byte
	rows      int64
}

// CombineCoded is Combine, but its Writer is also a columns.CodedSink if the built-in and the key allow that. Coded rows
// overtake lines, so a BadLineError's Number then means nothing.
func CombineCoded(dst record.Writer, builtin plan.Builtin, shuffle *plan.Shuffle, table *Table) (record.Writer, error) {
	c, keys, err := newCombiner(dst, builtin, shuffle, table)
	numbers, _ := c.function.(*arithmetic)
	if numbers == nil && builtin != plan.Count || shuffle.Key.Fields > 1 || string(keys.Separator) != "\t" {
		return c, err
	}
	return &codedCombiner{combiner: c, numbers: numbers, slow: record.SplitLines(keys, c.addLines)}, err
}

func (c *codedCombiner) Records() int64 { return c.combiner.Records() + c.rows }

func (c *codedCombiner) AddCoded(rows columns.CodedRows) error {
	if missing := rows.Keys.Len() - len(c.states); missing > 0 {
		c.states = append(c.states, make([]uint64, missing)...)
	}
	c.rows += int64(len(rows.Codes))
	if c.numbers == nil {
		for _, code := range rows.Codes {
			c.states[code]++
		}
		return nil
	}
	c.slowLines = c.slowLines[:0]
	for i := 0; i < len(rows.Codes); i++ {
		if c.numbers.isSum && rows.Integers != nil && rows.Scale <= packedDigits {
			i += sumIntegers(c.states, rows.Codes[i:], rows.Integers[i:], rows.Scale)
		}
		if i < len(rows.Codes) {
			c.addRow(&rows, i)
		}
	}
	_, err := c.slow.Write(c.slowLines)
	return err
}

func (c *codedCombiner) addRow(rows *columns.CodedRows, i int) {
	var value []byte
	switch {
	case rows.Spans != nil:
		value = rows.Text[rows.Spans[i].Start:rows.Spans[i].End]
	case rows.Integers != nil:
		c.spelling = (&decimal{small: rows.Integers[i], scale: int32(rows.Scale)}).append(c.spelling[:0])
		value = c.spelling
	}
	code := rows.Codes[i]
	if state := c.numbers.addPacked(c.states[code], value); state != 0 {
		c.states[code] = state
		return
	}
	c.slowLines = append(append(append(append(c.slowLines, rows.Keys.At(code)...), '\t'), value...), '\n')
}

// sumIntegers adds each integer to its code's state, as long as the sum can be packed at that scale. It returns the number
// of integers that it added.
func sumIntegers(states []uint64, codes []uint32, integers []int64, scale int) int {
	zero, integers := pack(0, scale), integers[:len(codes)]
	for i, code := range codes {
		total, integer := packed(states[code]), packed(integers[i]<<integerShift)
		if total == 0 {
			total = zero
		}
		sum := total + integer
		if int64(integer>>integerShift) != integers[i] || total&scaleBits != zero || (sum^total)&(sum^integer) < 0 {
			return i
		}
		states[code] = uint64(sum)
	}
	return len(codes)
}

func (c *codedCombiner) EndDictionary(keys columns.Dictionary) error {
	for code, state := range c.states[:min(len(c.states), keys.Len())] {
		if state == 0 {
			continue
		}
		c.states[code] = 0
		if err := c.emit(keys.At(uint32(code)), state); err != nil {
			return err
		}
	}
	return nil
}
