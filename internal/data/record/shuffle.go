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

// A Shuffle turns one stage's records into keys that sort as plain bytes, and values. It is safe
// for concurrent use; each of its Batchers is not.
//
// Records are stored as the very lines that the combiner and the reducer or sink will read, where
// that loses nothing, and otherwise as Counted. Lines in the default order are their own keys and
// values. Any other record is the value of a hidden key: its encoded order, then its partition. So
// keys that tie in the order are equal only within a partition.
type Shuffle struct {
	key         plan.Key
	order       sortkey.Encoder
	partitioner partitioner
	// ranges, if set, choose the reducer instead, and hidden keys end with no partition.
	ranges *ranges
	stored plan.Framing
	// fields, if set, is the framing in which Fields are written out before they are stored as lines.
	fields *plan.Framing
}

// NewShuffle prepares the shuffle of a stage that has one.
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

// producers are the framings that enter a stage's shuffle.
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

// consumers are the framings that leave a stage's shuffle.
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
	readsAlike := func(f plan.Framing) bool { return isOneLine(f) && f.Separator == consumers[0].Separator }
	switch {
	case all(producers, func(f plan.Framing) bool { return f.Kind == plan.Lines }):
	case all(producers, func(f plan.Framing) bool { return f.Kind == plan.KeyValueLines }) && all(consumers, readsAlike):
		s.fields = &consumers[0]
	default:
		s.stored = plan.Framing{Kind: plan.LengthPrefixed, KeyType: plan.Absent, ValueType: plan.Absent}
		for _, f := range producers {
			types := typesOf(s.asPairs(f))
			s.stored.KeyType = firstPresent(s.stored.KeyType, types.key)
			s.stored.ValueType = firstPresent(s.stored.ValueType, types.value)
		}
	}
}

func all(framings []plan.Framing, holds func(plan.Framing) bool) bool {
	return !slices.ContainsFunc(framings, func(f plan.Framing) bool { return !holds(f) })
}

func firstPresent(a, b plan.DataType) plan.DataType {
	if a == plan.Absent {
		return b
	}
	return a
}

// asPairs makes Lines that are shuffled along with pairs into pairs, cut after their key.
func (s *Shuffle) asPairs(f plan.Framing) plan.Framing {
	if f.Kind == plan.Lines {
		return plan.Framing{Kind: plan.KeyValueLines, Separator: s.key.Separator, KeyFields: s.key.Fields}
	}
	return f
}

// Stored is the framing of the records that come out of the shuffle.
func (s *Shuffle) Stored() plan.Framing { return s.stored }

// EncodesKeys says whether a stored record is its value alone, rather than its key and value.
func (s *Shuffle) EncodesKeys() bool { return s.stored.Kind != plan.Lines || len(s.order.Keys) > 0 }

// Partition is the reducer of a record that a Batcher emitted. It depends on the key alone.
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

// Batcher takes the output of one of the stage's mappers or of its combiner. A batch is valid only
// during the call of emit, which must not change its Data.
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
	if s.fields != nil {
		return &blockWriter{parse: parseFields(from, s.fields.Separator, emit)}
	}
	return &blockWriter{parse: parseLines(scan.NewKeyFinder(s.key.Separator, s.key.Fields), false, emit)}
}
