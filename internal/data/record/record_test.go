package record

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"sluice/internal/data/record/sortkey"
	"sluice/internal/plan"
	"sluice/spill"
)

var (
	lines      = plan.Framing{}
	fields     = plan.Framing{Kind: plan.KeyValueLines, Separator: "\t", KeyFields: 1, CREndsLine: true}
	keys       = plan.Framing{Kind: plan.KeyLines, CREndsLine: true}
	prefixed   = plan.Framing{Kind: plan.LengthPrefixed}
	offsets    = plan.Framing{Kind: plan.LengthPrefixed, KeyType: plan.Long}
	raw        = plan.Framing{Kind: plan.LengthPrefixed, KeyType: plan.Bytes, ValueType: plan.Bytes}
	typedBytes = plan.Framing{Kind: plan.TypedBytes}
)

func be32(n int) string   { return string(binary.BigEndian.AppendUint32(nil, uint32(n))) }
func be64(n int64) string { return string(binary.BigEndian.AppendUint64(nil, uint64(n))) }

// withLengths puts each item's length in front of it.
func withLengths(items ...string) (data string) {
	for _, item := range items {
		data += be32(len(item)) + item
	}
	return data
}

func stageOf(mapper, reducer plan.Framing, shuffle plan.Shuffle) *plan.Stage {
	shuffle.Reducer = &plan.Command{Stdin: reducer}
	return &plan.Stage{Sources: []plan.Source{{Mapper: &plan.Command{Stdout: mapper}}}, Shuffle: &shuffle}
}

func orderOf(t testing.TB, spec, separator string) plan.Order {
	t.Helper()
	keys, err := sortkey.Parse(spec)
	if err != nil {
		t.Fatal(err)
	}
	return plan.Order{Keys: keys, Separator: separator}
}

func newShuffle(t testing.TB, stage *plan.Stage, reducers int) *Shuffle {
	t.Helper()
	s, err := NewShuffle(stage, reducers)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// feed gives w all of data in one piece, and closes it.
func feed(w Writer, data string) error {
	_, err := io.WriteString(w, data)
	return errors.Join(err, w.Close())
}

// feedInPieces cuts data at random, and gives w each piece by either of its methods.
func feedInPieces(w Writer, data string, r *rand.Rand) (err error) {
	longest := 1 << r.IntN(13)
	for data != "" && err == nil {
		n := min(len(data), 1+r.IntN(longest))
		if r.IntN(2) == 0 {
			_, err = io.WriteString(w, data[:n])
		} else {
			_, err = w.ReadFrom(strings.NewReader(data[:n]))
		}
		data = data[n:]
	}
	return errors.Join(err, w.Close())
}

func randomText(r *rand.Rand, most int, tokens ...string) string {
	var text strings.Builder
	for range r.IntN(most + 1) {
		text.WriteString(tokens[r.IntN(len(tokens))])
	}
	return text.String()
}

type keyValue struct{ key, value string }

func collect(records *[]keyValue) func(spill.Batch) error {
	return func(b spill.Batch) error {
		for _, r := range b.Records {
			*records = append(*records, keyValue{string(b.Data[r.Key:r.Value]), string(b.Data[r.Value:r.End])})
		}
		return nil
	}
}

// shuffled does what a job does: it returns each reducer's stdin, given each source's output.
func shuffled(t testing.TB, stage *plan.Stage, reducers int, outputs ...string) []string {
	t.Helper()
	s := newShuffle(t, stage, reducers)
	var records []keyValue
	for i, output := range outputs {
		if err := feed(s.Batcher(producers(stage)[i], collect(&records)), output); err != nil {
			t.Fatal(err)
		}
	}
	slices.SortStableFunc(records, func(a, b keyValue) int { return cmp.Compare(a.key, b.key) })
	stored := make([]bytes.Buffer, reducers)
	for _, r := range records {
		part := &stored[s.Partition([]byte(r.key), nil)]
		if !s.EncodesKeys() {
			part.WriteString(r.key)
		}
		part.WriteString(r.value)
	}
	parts := make([]string, reducers)
	for i := range parts {
		var part strings.Builder
		if err := feed(Convert(&part, s.Stored(), stage.Shuffle.Reducer.Stdin), stored[i].String()); err != nil {
			t.Fatal(err)
		}
		parts[i] = part.String()
	}
	return parts
}
