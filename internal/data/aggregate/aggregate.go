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
	"sluice/internal/data/record/scan"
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
	c, _, err := newCombiner(dst, builtin, shuffle, table)
	return c, err
}

func newCombiner(dst record.Writer, builtin plan.Builtin, shuffle *plan.Shuffle, table *Table) (*combiner, scan.KeyFinder, error) {
	function, keys, err := newFunction(builtin, shuffle, phase{makesPartial: true})
	c := &combiner{writer: writer{builtin: builtin, function: function, dst: dst}, table: table}
	table.reset()
	c.finish, c.Writer = c.flush, record.SplitLines(keys, c.addLines)
	return c, keys, err
}

func (c *combiner) addLines(lines spill.Batch) error {
	for records := range slices.Chunk(lines.Records, probeBatch) {
		if err := c.addBatch(lines.Data, records); err != nil {
			return err
		}
	}
	return nil
}

func (c *combiner) addBatch(data []byte, records []spill.Record) error {
	if c.bypass <= 0 && !c.table.reserve(len(records), c.function.heldBytes()) {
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

func (c *combiner) insert(data []byte, records []spill.Record) error {
	var probes [probeBatch]probe
	var slots [probeBatch]uint32
	entries, readable := c.table.entries, data[:cap(data)]
	for i, r := range records {
		var p probe
		if size := uint(r.Value - r.Key); size <= inlineKey && int(r.Key)+16 <= len(readable) {
			p = inlineProbe((*[16]byte)(readable[r.Key:]), size)
		} else {
			p = probeOf(data[r.Key:r.Value])
		}
		probes[i%probeBatch], slots[i%probeBatch] = p, p.slot(len(entries))
	}
	if len(entries) > cachedEntries {
		spill.Prefetch(entries, slots[:len(records)])
	}

	var states [probeBatch]*uint64
	for i, p := range probes[:len(records)] {
		// A key is usually in one of its first two slots, but the CPU cannot predict which, so choose without a
		// branch.
		at := slots[i]
		differs := (entries[at].first ^ p.first) | (entries[at].second ^ p.second)
		e := &entries[at+uint32((differs|-differs)>>63)]
		if e.probe != p || p.second == longKey {
			e = c.table.find(p, at, data[records[i].Key:records[i].Value])
		}
		states[i] = &e.state
	}
	return c.addEach(states[:len(records)], data, records)
}

// addEach aggregates each line into its state. The loops for counts and packed sums spare each line several calls.
func (c *combiner) addEach(states []*uint64, data []byte, records []spill.Record) (err error) {
	if c.builtin == plan.Count {
		for _, state := range states {
			*state++
		}
		return nil
	}
	numbers, _ := c.function.(*arithmetic)
	for i := 0; i < len(records) && err == nil; i++ {
		if numbers != nil && numbers.isSum && numbers.packs {
			added := sumPacked(states[i:], data, records[i:], uint32(len(numbers.separator)))
			i, c.lineNumber = i+added, c.lineNumber+int64(added)
		}
		if i < len(records) {
			*states[i], err = c.add(*states[i], data, records[i])
		}
	}
	return err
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
	for key, state := range c.table.drain {
		if err := c.emit(key, state); err != nil {
			return err
		}
	}
	c.function.reset()
	c.inserted = 0
	return nil
}
