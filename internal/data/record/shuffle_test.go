package record

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/zeebo/xxh3"

	"sluice/internal/plan"
)

func TestPartitionsArePinned(t *testing.T) {
	field := func(n int) plan.Range { return plan.Range{StartField: n, EndField: n} }
	bytes31, utf16 := plan.Partitioner{Hash: plan.BytesHash}, plan.Partitioner{Hash: plan.UTF16Hash}
	ranges := plan.Partitioner{Hash: plan.RangesHash, Separator: ".", Ranges: []plan.Range{field(2), field(9), field(1)}}
	const reducers = 9973
	for _, c := range []struct {
		partitioner plan.Partitioner
		keyType     plan.DataType
		key         string
		hash        uint64
	}{
		{key: "", hash: 0x2d06800538d394c2},
		{key: "a", hash: 0xe6c632b61e964e1f},
		{key: "hello", hash: 0x9555e8555c62dcfd},
		{key: "user-0001234", hash: 0xf76ba0a1a585f482},
		{key: strings.Repeat("key", 10), hash: 0x9cf08a2938271721},
		{key: strings.Repeat("key", 60), hash: 0x19f89e4b2084398e},
		{key: strings.Repeat("key", 500), hash: 0x3ee3c41fb990457d},
		{bytes31, plan.Text, "", 1},
		{bytes31, plan.Text, "a\xff", (31+'a')*31 - 1},
		{bytes31, plan.Text, "\x80", 1<<31 + 31 - 128},
		{bytes31, plan.Long, be64(5<<32 + 77), 77},
		{ranges, plan.Text, "", 0},
		{ranges, plan.Text, "a.b.c", 'b'*31 + 'a'},
		{ranges, plan.Text, "\xe2\x82", 1<<31 + (-0x11*31-0x41)*31 - 0x43},
		{ranges, plan.Long, be64(12), '1'*31 + '2'},
		{utf16, plan.Text, "é😀", (0xe9*31+0xd83d)*31 + 0xde00},
		{utf16, plan.Text, "\xff", 0xfffd},
		{utf16, plan.Bytes, "\xab", 'a'*31 + 'b'},
	} {
		p, err := newPartitioner(c.partitioner, c.keyType, reducers)
		if err != nil {
			t.Fatal(err)
		}
		if got, want := p.of([]byte(c.key)), int(c.hash%reducers); got != want {
			t.Errorf("%q hash of %.20q: partition %d, want %d", c.partitioner.Hash, c.key, got, want)
		}
	}
}

func TestAPartitionIsTheHashModuloTheReducers(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 0))
	for range 100_000 {
		reducers, key := 1+r.IntN(plan.MaxReducers)>>r.IntN(16), []byte(be64(r.Int64()))
		p, err := newPartitioner(plan.Partitioner{Hash: plan.XXH3}, plan.Text, reducers)
		if want := int(xxh3.Hash(key) % uint64(reducers)); err != nil || p.of(key) != want {
			t.Fatalf("%x goes to %d of %d, want %d: %v", key, p.of(key), reducers, want, err)
		}
	}
}

// Each part must be what sort makes of the lines that the default order sends there.
func TestAnOrderNeverMovesAKeyToAnotherPartition(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 0))
	input := randomText(r, 4000, "a", "A", "0", "1", "\t", "\n") + "\n"
	for _, reducers := range []int{3, 300} {
		owner, unsorted := map[string]int{}, make([]string, reducers)
		for i, part := range shuffled(t, stageOf(lines, lines, plan.Shuffle{}), reducers, input) {
			for _, line := range referenceSplit(part, fields) {
				owner[line.key] = i
			}
		}
		for _, line := range referenceSplit(input, fields) {
			unsorted[owner[line.key]] += line.key + line.value
		}
		for _, spec := range []string{"-k1,1n", "-k1,1f -k2,2r", "-k2,2"} {
			order := orderOf(t, spec, "\t")
			for i, part := range shuffled(t, stageOf(lines, lines, plan.Shuffle{Order: order}), reducers, input) {
				sameLines(t, spec, part, sortedBy(t, unsorted[i], order))
			}
		}
	}
}

func TestShuffleKeepsRecordsWhole(t *testing.T) {
	twoFields := plan.Framing{Kind: plan.KeyValueLines, Separator: "\t", KeyFields: 2}
	for _, c := range []struct {
		name        string
		from, to    plan.Framing
		input, want string
	}{
		{"a prefix sorts first", lines, lines, "a\x00\t1\na\t3\na\n\na\t2", "\na\t3\na\na\t2\na\x00\t1\n"},
		{"a short key gains one separator", twoFields, fields, "a\tb\nb\na\tb\tc\n", "a\tb\t\na\tb\tc\nb\t\n"},
		{"a key holds a separator", twoFields, prefixed, "b\na\tb\tc\n", withLengths("a\tb", "c", "b", "")},
		{"a record holds line ends", prefixed, prefixed, withLengths("b\n", "\r", "b", "\n"), withLengths("b", "\n", "b\n", "\r")},
		{"longs sort as numbers", offsets, fields, withLengths(be64(10), "a", be64(-1), "b", be64(9), "c"), "-1\tb\n9\tc\n10\ta\n"},
		{"bytes sort unsigned", raw, raw, withLengths("\xff", "", "\x01", "", "\x00", "", "", ""), withLengths("", "", "\x00", "", "\x01", "", "\xff", "")},
		{"tagged keys sort as encoded", typedBytes, typedBytes, typedString("aa") + "\x01a" + typedString("b") + "\x01b", typedString("b") + "\x01b" + typedString("aa") + "\x01a"},
		{"keys stay alone", keys, fields, "b\ta\na\n", "a\nb\ta\n"},
	} {
		if got := shuffled(t, stageOf(c.from, c.to, plan.Shuffle{}), 1, c.input)[0]; got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestBothStoredFormsGiveTheSameParts(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 0))
	input := randomText(r, 100_000, "a", "b", "\x00", "1", ".", "\t", "\r", "\n")
	withinKey := orderOf(t, "-k2,2nr", ".")
	withinKey.WithinKey = true
	for _, order := range []plan.Order{{}, withinKey, orderOf(t, "-k2,2r", "\t")} {
		shuffle := plan.Shuffle{Order: order, Partitioner: plan.Partitioner{Hash: plan.BytesHash}}
		asLines := stageOf(fields, fields, shuffle)
		shuffle.Combiner = &plan.Command{Stdin: typedBytes, Stdout: prefixed}
		asPairs := stageOf(fields, fields, shuffle)
		if newShuffle(t, asLines, 1).Stored() != lines || newShuffle(t, asPairs, 1).Stored() != prefixed {
			t.Fatal("the two stages are not stored in the two forms")
		}
		if !slices.Equal(shuffled(t, asLines, 5, input), shuffled(t, asPairs, 5, input)) {
			t.Errorf("the parts differ under %+v", order)
		}
	}
}

func TestProducersMayDiffer(t *testing.T) {
	commas := plan.Framing{Kind: plan.KeyValueLines, Separator: ","}
	for _, c := range []struct {
		mapper, combiner plan.Framing
		outputs          []string
		want             string
	}{
		{fields, commas, []string{"b\t1,2\n", "b,3\na\tx,4\n"}, "a\tx\t4\nb\t1,2\nb\t3\n"},
		{keys, fields, []string{"b\n", "a\t1\n"}, "a\t1\nb\t\n"},
		{lines, prefixed, []string{"b\t1\n", withLengths("a", "2")}, "a\t2\nb\t1\n"},
	} {
		stage := stageOf(c.mapper, fields, plan.Shuffle{Combiner: &plan.Command{Stdin: fields, Stdout: c.combiner}})
		if got := shuffled(t, stage, 1, c.outputs...)[0]; got != c.want {
			t.Errorf("%q: got %q, want %q", c.outputs, got, c.want)
		}
	}
}

func TestNewShuffleRefusesWhatItCannotDo(t *testing.T) {
	if _, err := NewShuffle(stageOf(lines, lines, plan.Shuffle{}), 0); err == nil {
		t.Error("a shuffle with no reducers was accepted")
	}
	_, err := NewShuffle(stageOf(lines, lines, plan.Shuffle{Partitioner: plan.Partitioner{Hash: "md5"}}), 1)
	if err == nil || !strings.Contains(err.Error(), "md5") {
		t.Errorf("an unknown hash gave %v", err)
	}
}
