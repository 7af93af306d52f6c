package aggregate

import (
	"bytes"
	"slices"

	"sluice/internal/data/record"
	"sluice/internal/data/record/scan"
	"sluice/internal/plan"
	"sluice/spill"
)

const (
	// probeBatch lines are looked up together, so that their cache misses overlap.
	probeBatch = 128
	// flushBytes of output are collected before they are written.
	flushBytes = 128 << 10
	// A table that saved less than one line in fewRepeats is left alone for restFactor times as many.
	fewRepeats, restFactor = 8, 15
)

// A Reducer is a record.Writer of lines that passes fewer on to another, which it closes in turn.
// Its Records are those that it took.
type Reducer struct {
	record.Writer
	builtin   plan.Builtin
	reduction reduction
	dst       record.Writer
	out       []byte
	taken     int64
	// finish passes on what is held at the end.
	finish func() error
}

func newReducer(dst record.Writer, builtin plan.Builtin, shuffle *plan.Shuffle, r role) (*Reducer, scan.KeyFinder, error) {
	reduction, keys, err := newReduction(builtin, shuffle, r)
	return &Reducer{builtin: builtin, reduction: reduction, dst: dst}, keys, err
}

// Close implements record.Writer.
func (f *Reducer) Close() error {
	if err := f.Writer.Close(); err != nil {
		return err
	}
	if err := f.finish(); err != nil {
		return err
	}
	if _, err := f.dst.Write(f.out); err != nil {
		return err
	}
	return f.dst.Close()
}

// add folds the next line of the stream, r of data, into a state.
func (f *Reducer) add(state uint64, data []byte, r spill.Record) (uint64, error) {
	f.taken++
	line := data[r.Key : r.End-1]
	state, err := f.reduction.add(state, line, int(r.Value-r.Key))
	if err != nil {
		return 0, badLine(f.builtin, f.taken, line, err)
	}
	return state, nil
}

func (f *Reducer) pass(key []byte, state uint64) (err error) {
	if f.out = f.reduction.appendLines(f.out, key, state); len(f.out) >= flushBytes {
		_, err = f.dst.Write(f.out)
		f.out = f.out[:0]
	}
	return err
}

// Reduce runs a built-in over sorted lines: those that Aggregate made if partial, and else a command's.
func Reduce(dst record.Writer, builtin plan.Builtin, shuffle *plan.Shuffle, partial bool) (*Reducer, error) {
	f, keys, err := newReducer(dst, builtin, shuffle, role{takesPartial: partial})
	var key []byte
	var state uint64
	f.finish = func() (err error) {
		if state != 0 {
			err = f.pass(key, state)
		}
		f.reduction.reset()
		state = 0
		return err
	}
	f.Writer = record.SplitLines(keys, func(lines spill.Batch) (err error) {
		for _, r := range lines.Records {
			if next := lines.Data[r.Key:r.Value]; !bytes.Equal(next, key) {
				if err := f.finish(); err != nil {
					return err
				}
				key = append(key[:0], next...)
			}
			if state, err = f.add(state, lines.Data, r); err != nil {
				return err
			}
		}
		return nil
	})
	return f, err
}

// An aggregator folds unsorted lines in a hash table, which it passes on whenever that is full.
type aggregator struct {
	*Reducer
	table *Table
	// tabled lines have gone into the table since it was empty. The next resting ones go round it.
	tabled, resting int
}

// Aggregate is the map side of a built-in. It drops whatever an earlier one has left in table.
func Combine(dst record.Writer, builtin plan.Builtin, shuffle *plan.Shuffle, table *Table) (*Reducer, error) {
	f, keys, err := newReducer(dst, builtin, shuffle, role{makesPartial: true})
	a := &aggregator{Reducer: f, table: table}
	table.reset()
	f.finish = a.flush
	f.Writer = record.SplitLines(keys, func(lines spill.Batch) error {
		for records := range slices.Chunk(lines.Records, probeBatch) {
			if err := a.addBatch(lines.Data, records); err != nil {
				return err
			}
		}
		return nil
	})
	return f, err
}

func (a *aggregator) addBatch(data []byte, records []spill.Record) error {
	if a.table.count > 0 && a.table.bytesFor(len(records))+a.reduction.heldBytes() > a.table.budget {
		if a.tabled-a.table.count < a.tabled/fewRepeats {
			a.resting = restFactor * a.tabled
		}
		if err := a.flush(); err != nil {
			return err
		}
	}
	if a.resting > 0 {
		a.resting -= len(records)
		return a.passEach(data, records)
	}
	a.tabled += len(records)
	return a.tabulate(data, records)
}

func (a *aggregator) tabulate(data []byte, records []spill.Record) (err error) {
	var probes [probeBatch]probe
	var places [probeBatch]uint32
	a.table.reserve(len(records))
	entries := a.table.entries
	for i, r := range records {
		probes[i] = probeOf(data[r.Key:r.Value])
		places[i] = uint32(probes[i].hash()) & uint32(len(entries)-1)
	}
	spill.Prefetch(entries, places[:len(records)])

	counts := a.builtin == plan.Count
	for i, r := range records {
		// Which of its first two places holds a key is a coin toss, so that is found without a branch.
		differs := entries[places[i]].first ^ probes[i].first
		e := &entries[places[i]+uint32((differs|-differs)>>63)]
		if e.probe != probes[i] || e.second == longKey {
			e = a.table.find(probes[i], uint64(places[i]), data[r.Key:r.Value])
		}
		if counts {
			e.state++
		} else if e.state, err = a.add(e.state, data, r); err != nil {
			return err
		}
	}
	return nil
}

func (a *aggregator) passEach(data []byte, records []spill.Record) error {
	for _, r := range records {
		state, err := a.add(0, data, r)
		if err == nil {
			err = a.pass(data[r.Key:r.Value], state)
		}
		if err != nil {
			return err
		}
		a.reduction.reset()
	}
	return nil
}

func (a *aggregator) flush() error {
	for key, state := range a.table.all {
		if err := a.pass(key, state); err != nil {
			return err
		}
	}
	a.table.reset()
	a.reduction.reset()
	a.tabled = 0
	return nil
}
