// Package aggregate implements the built-in reducers: count, sum, min, max, first and distinct.
//
// In a map, [Combine] aggregates unsorted lines in a hash [Table], and writes partial results as lines. After the
// shuffle, [Reduce] merges the sorted partial results of each key. Parsing and sorting are left to packages record and
// spill.
package aggregate

import (
	"bytes"
	"fmt"
	"slices"

	"sluice/internal/data/record"
	"sluice/internal/plan"
	"sluice/spill"
)

const (
	// probeBatch is how many lines are looked up together, so that their cache misses overlap.
	probeBatch = 128
	// flushBytes is how much output is collected before it is written.
	flushBytes = 128 << 10
	// When the table fills, the combiner checks whether aggregating pays off: at least one line in minHitRatio must
	// have found its key there. If not, it writes lines directly for a while: bypassFactor times as many as it took to
	// fill the table.
	minHitRatio, bypassFactor = 8, 15
)

// A writer aggregates lines and writes the results to dst, which it closes in Close. Records counts its input lines.
type writer struct {
	record.Writer
	builtin    plan.Builtin
	function   function
	dst        record.Writer
	out        []byte
	lineNumber int64
	// finish writes the results that are still in memory.
	finish func() error
}

func (w *writer) Close() error {
	if err := w.Writer.Close(); err != nil {
		return err
	}
	if err := w.finish(); err != nil {
		return err
	}
	if _, err := w.dst.Write(w.out); err != nil {
		return err
	}
	return w.dst.Close()
}

// add aggregates one line, which r locates in data, into a key's state.
func (w *writer) add(state uint64, data []byte, r spill.Record) (uint64, error) {
	w.lineNumber++
	line := data[r.Key : r.End-1]
	state, err := w.function.add(state, line, int(r.Value-r.Key))
	if err != nil {
		return 0, &BadLineError{w.lineNumber, string(line[:min(len(line), 500)]), fmt.Errorf("builtin:%s: %w", w.builtin, err)}
	}
	return state, nil
}

func (w *writer) emit(key []byte, state uint64) (err error) {
	w.out = w.function.appendLines(w.out, key, state)
	if len(w.out) >= flushBytes {
		_, err = w.dst.Write(w.out)
		w.out = w.out[:0]
	}
	return err
}

// Reduce returns a Writer that aggregates sorted lines. Set partial if those lines are the output of Combine.
func Reduce(dst record.Writer, builtin plan.Builtin, shuffle *plan.Shuffle, partial bool) (record.Writer, error) {
	function, keys, err := newFunction(builtin, shuffle, phase{takesPartial: partial})
	w := &writer{builtin: builtin, function: function, dst: dst}
	var key []byte
	var state uint64
	w.finish = func() (err error) {
		if state != 0 {
			err = w.emit(key, state)
		}
		w.function.reset()
		state = 0
		return err
	}
	w.Writer = record.SplitLines(keys, func(lines spill.Batch) (err error) {
		for _, r := range lines.Records {
			if next := lines.Data[r.Key:r.Value]; !bytes.Equal(next, key) {
				if err := w.finish(); err != nil {
					return err
				}
				key = append(key[:0], next...)
			}
			if state, err = w.add(state, lines.Data, r); err != nil {
				return err
			}
		}
		return nil
	})
	return w, err
}

// A combiner aggregates unsorted lines in a hash table, and writes out the table whenever it is full.
type combiner struct {
	writer
	table *Table
	// inserted counts the lines added since the table was last empty. bypass is the number of lines still to be written
	// directly, without the table, because too few keys repeated.
	inserted, bypass int
}

// Combine returns a Writer that aggregates a mapper's lines into partial results. It empties table first.
func Combine(dst record.Writer, builtin plan.Builtin, shuffle *plan.Shuffle, table *Table) (record.Writer, error) {
	function, keys, err := newFunction(builtin, shuffle, phase{makesPartial: true})
	c := &combiner{writer: writer{builtin: builtin, function: function, dst: dst}, table: table}
	table.reset()
	c.finish = c.flush
	c.Writer = record.SplitLines(keys, func(lines spill.Batch) error {
		for records := range slices.Chunk(lines.Records, probeBatch) {
			if err := c.addBatch(lines.Data, records); err != nil {
				return err
			}
		}
		return nil
	})
	return c, err
}

func (c *combiner) addBatch(data []byte, records []spill.Record) error {
	if c.table.count > 0 && c.table.bytesFor(len(records))+c.function.heldBytes() > c.table.budget {
		if c.inserted-c.table.count < c.inserted/minHitRatio {
			c.bypass = bypassFactor * c.inserted
		}
		if err := c.flush(); err != nil {
			return err
		}
	}
	if c.bypass > 0 {
		c.bypass -= len(records)
		return c.emitEach(data, records)
	}
	c.inserted += len(records)
	return c.insert(data, records)
}

func (c *combiner) insert(data []byte, records []spill.Record) (err error) {
	var probes [probeBatch]probe
	var slots [probeBatch]uint32
	c.table.reserve(len(records))
	entries := c.table.entries
	for i, r := range records {
		probes[i] = probeOf(data[r.Key:r.Value])
		slots[i] = uint32(probes[i].hash()) & uint32(len(entries)-1)
	}
	spill.Prefetch(entries, slots[:len(records)])

	counts := c.builtin == plan.Count
	numbers, _ := c.function.(*arithmetic)
	for i, r := range records {
		// A key is usually in one of its first two slots, but the CPU cannot predict which, so choose without a
		// branch.
		differs := entries[slots[i]].first ^ probes[i].first
		e := &entries[slots[i]+uint32((differs|-differs)>>63)]
		if e.probe != probes[i] || e.second == longKey {
			e = c.table.find(probes[i], uint64(slots[i]), data[r.Key:r.Value])
		}
		if counts {
			e.state++
			continue
		}
		if numbers != nil { // This is what add tries first, without the calls that lead there.
			if state := numbers.addPacked(e.state, data[min(r.Value+uint32(len(numbers.separator)), r.End-1):r.End-1]); state != 0 {
				e.state = state
				c.lineNumber++
				continue
			}
		}
		e.state, err = c.add(e.state, data, r)
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *combiner) emitEach(data []byte, records []spill.Record) error {
	for _, r := range records {
		state, err := c.add(0, data, r)
		if err == nil {
			err = c.emit(data[r.Key:r.Value], state)
		}
		if err != nil {
			return err
		}
		c.function.reset()
	}
	return nil
}

func (c *combiner) flush() error {
	for key, state := range c.table.all {
		if err := c.emit(key, state); err != nil {
			return err
		}
	}
	c.table.reset()
	c.function.reset()
	c.inserted = 0
	return nil
}
