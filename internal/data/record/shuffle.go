package record

import (
	"encoding/binary"
	"slices"

	"sluice/internal/data/record/scan"
	"sluice/internal/data/record/sortkey"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/spill"
)

// A Shuffle turns one stage's records into the keys and values that package spill sorts. It is safe for concurrent use,
// but each of its Batchers is not.
//
// Records are stored as the lines that the combiner and reducer will read if that loses nothing, and otherwise in the
// LengthPrefixed framing. A line in the default order is split into its key and the rest. Any other record is stored
// whole as the value of an encoded key: its sort key (see package sortkey) followed by its partition number.
type Shuffle struct {
	key         plan.Key
	order       sortkey.Encoder
	partitioner partitioner
	// ranges, for a total order, replaces the partitioner. Encoded keys then have no partition number.
	ranges *ranges
	stored plan.Framing
	// keyValueLines, if set, is the framing that key-value lines are rewritten into before they are stored.
	keyValueLines *plan.Framing
}

// NewShuffle prepares a stage's shuffle. stage.Shuffle must not be nil.
func NewShuffle(stage *plan.Stage, reducers int) (*Shuffle, error) {
	if reducers < 1 || reducers > plan.MaxReducers {
		return nil, fault.New(fault.Final, "a step needs from 1 to %d reducers, not %d", plan.MaxReducers, reducers)
	}
	s := &Shuffle{key: stage.Shuffle.Key, order: sortkey.NewEncoder(stage.Shuffle.Order)}
	s.chooseStored(producers(stage), consumers(stage))
	if stage.Shuffle.Total != nil {
		s.ranges, reducers = &ranges{}, 1
	}
	var err error
	s.partitioner, err = newPartitioner(stage.Shuffle.Partitioner, s.stored.KeyType, reducers)
	return s, err
}

// producers returns the framings in which records enter a stage's shuffle.
func producers(stage *plan.Stage) (framings []plan.Framing) {
	for _, source := range stage.Sources {
		if source.Mapper == nil {
			framings = append(framings, source.Format.Framing())
		} else {
			framings = append(framings, source.Mapper.Stdout)
		}
	}
	if combiner := stage.Shuffle.Combiner; combiner != nil {
		framings = append(framings, combiner.Stdout)
	}
	return framings
}

// consumers returns the framings in which records leave a stage's shuffle.
func consumers(stage *plan.Stage) []plan.Framing {
	framings := []plan.Framing{stage.Sink.Framing}
	if reducer := stage.Shuffle.Reducer; reducer != nil {
		framings[0] = reducer.Stdin
	}
	if combiner := stage.Shuffle.Combiner; combiner != nil {
		framings = append(framings, combiner.Stdin)
	}
	return framings
}

func (s *Shuffle) chooseStored(producers, consumers []plan.Framing) {
	sameSeparator := func(f plan.Framing) bool { return isOneLine(f) && f.Separator == consumers[0].Separator }
	switch {
	case all(producers, func(f plan.Framing) bool { return f.Kind == plan.Lines }):
	case all(producers, func(f plan.Framing) bool { return f.Kind == plan.KeyValueLines }) && all(consumers, sameSeparator):
		s.keyValueLines = &consumers[0]
	default:
		s.stored = plan.Framing{Kind: plan.LengthPrefixed, KeyType: plan.Absent, ValueType: plan.Absent}
		for _, f := range producers {
			types := typesOf(s.asPairs(f))
			if s.stored.KeyType == plan.Absent {
				s.stored.KeyType = types.key
			}
			if s.stored.ValueType == plan.Absent {
				s.stored.ValueType = types.value
			}
		}
	}
}

func all(framings []plan.Framing, holds func(plan.Framing) bool) bool {
	return !slices.ContainsFunc(framings, func(f plan.Framing) bool { return !holds(f) })
}

// asPairs returns the framing in which to parse plain lines that share a shuffle with key-value records.
func (s *Shuffle) asPairs(f plan.Framing) plan.Framing {
	if f.Kind == plan.Lines {
		return plan.Framing{Kind: plan.KeyValueLines, Separator: s.key.Separator, KeyFields: s.key.Fields}
	}
	return f
}

// Stored is the framing of the records that come out of the shuffle.
func (s *Shuffle) Stored() plan.Framing { return s.stored }

// EncodesKeys reports whether records are stored under encoded keys, which consumers must not see.
func (s *Shuffle) EncodesKeys() bool { return s.stored.Kind != plan.Lines || len(s.order.Keys) > 0 }

// Partition returns the reducer for a record that a Batcher emitted. It depends only on the key.
func (s *Shuffle) Partition(key, _ []byte) int {
	switch {
	case s.ranges != nil:
		return s.ranges.of(key)
	case s.partitioner.reducers == 1:
		return 0
	case s.EncodesKeys():
		return int(binary.BigEndian.Uint16(key[len(key)-2:]))
	default:
		return s.partitioner.of(key)
	}
}

// Batcher returns a Writer that parses the output of a mapper or combiner, and passes it to emit in batches. A batch is
// valid only during the call of emit, which must not change its Data.
func (s *Shuffle) Batcher(from plan.Framing, emit func(spill.Batch) error) Writer {
	encoder := &keyEncoder{Shuffle: s, emit: emit}
	if s.stored.Kind != plan.Lines {
		from = s.asPairs(from)
		encoder.framer = framer{from: typesOf(from), to: s.stored}
		return &blockWriter{parse: parsePairs(from, encoder.pairs)}
	}
	if s.EncodesKeys() {
		emit = encoder.lines
	}
	if s.keyValueLines != nil {
		return &blockWriter{parse: parseKeyValueLines(from, s.keyValueLines.Separator, emit)}
	}
	return &blockWriter{parse: parseLines(scan.NewKeyFinder(s.key.Separator, s.key.Fields), false, emit)}
}
