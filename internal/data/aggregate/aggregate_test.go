package aggregate

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/big"
	"math/rand"
	"slices"
	"strconv"
	"strings"
	"testing"

	"sluice/internal/data/record"
	"sluice/internal/data/record/scan"
	"sluice/internal/data/record/sortkey"
	"sluice/internal/plan"
)

func aggregated(t testing.TB, text string, open func(record.Writer) (record.Writer, error)) (string, error) {
	var out bytes.Buffer
	w, err := open(record.Convert(&out, plan.Framing{}, plan.Framing{}))
	if err != nil {
		t.Fatal(err)
	}
	if _, err = w.ReadFrom(strings.NewReader(text)); err == nil {
		err = w.Close()
	}
	return out.String(), err
}

// throughShuffle aggregates each map's lines, sorts the partial lines, and reduces them.
func throughShuffle(t *testing.T, builtin plan.Builtin, shuffle *plan.Shuffle, memory int64, maps ...string) (string, error) {
	var partial []string
	table := NewTable(memory)
	for _, text := range maps {
		out, err := aggregated(t, text, func(dst record.Writer) (record.Writer, error) { return Combine(dst, builtin, shuffle, table) })
		if err != nil {
			return "", err
		}
		partial = slices.AppendSeq(partial, strings.Lines(out))
	}
	keys, order := scan.NewKeyFinder(shuffle.Key.Separator, shuffle.Key.Fields), sortkey.NewEncoder(shuffle.Order)
	encoded := map[string][]byte{}
	for _, text := range partial {
		line := []byte(text[:len(text)-1])
		encoded[text] = order.Append(nil, line[:keys.KeyLen(line)], line)
	}
	slices.SortStableFunc(partial, func(a, b string) int { return bytes.Compare(encoded[a], encoded[b]) })
	return aggregated(t, strings.Join(partial, ""), func(dst record.Writer) (record.Writer, error) { return Reduce(dst, builtin, shuffle, true) })
}

var (
	byKey        = plan.SortKey{Range: plan.Range{StartField: 1, EndField: 1}}
	highestFirst = plan.Order{Keys: []plan.SortKey{byKey, {Range: plan.Range{StartField: 2, EndField: 2}, Numeric: true, Reverse: true}}}
	thenByLine   = plan.Order{Keys: []plan.SortKey{byKey, {Range: plan.Range{StartField: 1}}}}
)

func TestBuiltinsOnChosenLines(t *testing.T) {
	for _, c := range []struct {
		builtin  plan.Builtin
		shuffle  plan.Shuffle
		in, want string
	}{
		{plan.Sum, plan.Shuffle{}, "a\t0.1\na\t0.2\nb\t1.50\nb\t-1.5\nc\t-.05", "a\t0.3\nb\t0.00\nc\t-0.05\n"},
		{plan.Sum, plan.Shuffle{}, "a\t9223372036854775807\na\t1\nb\t1e-20\nb\t1E+2\n", "a\t9223372036854775808\nb\t100.00000000000000000001\n"},
		{plan.Sum, plan.Shuffle{}, "a\t 1\t+2\r\n\nb\t5\na\t1\na\t1\t2\t007\n", "a\t3\t4\t7\nb\t5\n"},
		{plan.Sum, plan.Shuffle{}, "a\t1\t\n  \n\t\n \t \t\r\n\r\na\t2\t \t\n\t4\n", "\t4\na\t3\n"},
		{plan.Min, plan.Shuffle{Key: plan.Key{Separator: ",", Fields: 2}}, ",\n,,,\na,b,2,\n\u00a0\na,b,1,5,,\n", "a,b,1,5\n"},
		{plan.Max, plan.Shuffle{Key: plan.Key{Separator: "::"}}, "::::\na::1::\n :: \n", "a::1\n"},
		{plan.Sum, plan.Shuffle{Key: plan.Key{Separator: " "}}, "a 1 \n   \na 2\t\n", "a 3\n"},
		{plan.Min, plan.Shuffle{}, "a\t10\t1e-5\na\t9.0\t2\na\t9\t3\n", "a\t9\t1e-5\n"},
		{plan.Max, plan.Shuffle{}, "a\t-10\t0.10000000000000000001\na\t-9\t0.1\n", "a\t-9\t0.10000000000000000001\n"},
		{plan.Count, plan.Shuffle{}, "a\tx\n\nb\na\t7\n\n", "\t2\na\t2\nb\t1\n"},
		{plan.Count, plan.Shuffle{Key: plan.Key{Fields: 2}}, "a\na\na\t2\na\t2\tx\na\n", "a\t3\na\t2\t2\n"},
		{plan.Count, plan.Shuffle{Key: plan.Key{Separator: "::"}}, "a:\na:\na::x\n", "a::1\na:::2\n"},
		{plan.First, plan.Shuffle{}, "b\t2\nb\t1\na\na\t1\n", "a\nb\t2\n"},
		{plan.First, plan.Shuffle{Order: highestFirst}, "a\t9\tx\na\t10\ty\na\t10\tz\n", "a\t10\ty\n"},
		{plan.Distinct, plan.Shuffle{Order: thenByLine}, "a\t2\n\na\t1\na\t2\n\n", "\na\t1\na\t2\n"},
	} {
		whole, err := throughShuffle(t, c.builtin, &c.shuffle, 1<<20, c.in)
		apart, err2 := throughShuffle(t, c.builtin, &c.shuffle, 1<<20, slices.Collect(strings.Lines(c.in))...)
		if whole != c.want || apart != c.want {
			t.Errorf("%s of %q is %q, and line by line %q; want %q (%v, %v)", c.builtin, c.in, whole, apart, c.want, err, err2)
		}
	}
}

func TestANonNumberNamesItsLine(t *testing.T) {
	for _, value := range []string{"", "\t", "\tx", "\t1,5", "\tnan", "\t1e", "\t\t1", "\t1\t\t2", "\t--1", "\t.", "\t1 2", "\t0x1", "\t1e1000", "\t1e99999999999999999999", "\t" + strings.Repeat("1", 1001)} {
		_, err := throughShuffle(t, plan.Sum, &plan.Shuffle{}, 1<<20, "a\t1\n\nb"+value+"\n")
		if bad, ok := errors.AsType[*BadLineError](err); !ok || bad.Number != 3 || !strings.HasPrefix("b"+value, bad.Line) {
			t.Errorf("%.20q: %#v", value, err)
		}
	}
}

func randomNumber(r *rand.Rand) string {
	switch r.Intn(5) {
	case 0:
		return strconv.FormatFloat(r.NormFloat64()*1e-4, 'g', -1, 64)
	case 1:
		return strconv.FormatInt(r.Int63()>>r.Intn(8)*int64(1-2*r.Intn(2)), 10)
	default:
		return strconv.FormatFloat(100*r.NormFloat64(), 'f', r.Intn(3), 64)
	}
}

func rational(text string) *big.Rat {
	value, _ := new(big.Rat).SetString(text)
	return value
}

// matchesReference reports whether got is the correct result of a built-in for the values of one key.
func matchesReference(builtin plan.Builtin, values, got []string) bool {
	byValue := func(a, b string) int { return rational(a).Cmp(rational(b)) }
	switch builtin {
	case plan.Count:
		return slices.Equal(got, []string{strconv.Itoa(len(values))})
	case plan.First:
		return slices.Equal(got, values[:1])
	case plan.Distinct:
		return slices.Equal(got, slices.Compact(slices.Sorted(slices.Values(values))))
	case plan.Min:
		return len(got) == 1 && byValue(got[0], slices.MinFunc(values, byValue)) == 0
	case plan.Max:
		return len(got) == 1 && byValue(got[0], slices.MaxFunc(values, byValue)) == 0
	}
	sum := new(big.Rat)
	for _, value := range values {
		sum.Add(sum, rational(value))
	}
	return len(got) == 1 && sum.Cmp(rational(got[0])) == 0
}

func valuesByKey(text string) map[string][]string {
	values := map[string][]string{}
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(line[:len(line)-1], "\t")
		values[key] = append(values[key], value)
	}
	return values
}

func TestBuiltinsEqualAPlainComputationWhateverTheSplitsAndMemory(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	for seed := range int64(12) {
		r := rand.New(rand.NewSource(seed))
		keys, maps := []int{3, 300, 100_000}[seed%3], make([]string, 1+r.Intn(3))
		for i := range maps {
			var lines []byte
			for range r.Intn(1500) {
				key := r.Intn(keys)
				lines = fmt.Appendf(lines, "%s%d\t%s\n", strings.Repeat("\x00", key%20), key, randomNumber(r))
			}
			maps[i] = string(lines)
		}
		input := valuesByKey(strings.Join(maps, ""))
		for _, builtin := range []plan.Builtin{plan.Sum, plan.Min, plan.Max, plan.Count, plan.First, plan.Distinct} {
			shuffle := &plan.Shuffle{}
			if builtin == plan.Distinct {
				shuffle.Order = thenByLine
			}
			small, err := throughShuffle(t, builtin, shuffle, 1<<(10+r.Intn(7)), maps...)
			large, err2 := throughShuffle(t, builtin, shuffle, 1<<30, strings.Join(maps, ""))
			got := valuesByKey(small)
			if err != nil || err2 != nil || small != large || len(got) != len(input) {
				t.Fatalf("seed %d, %s: the splits or the memory changed the answer (%v, %v)", seed, builtin, err, err2)
			}
			for key, values := range input {
				if !matchesReference(builtin, values, got[key]) {
					t.Fatalf("seed %d: %s of %q is %q", seed, builtin, values, got[key])
				}
			}
		}
	}
}

func BenchmarkAggregate(b *testing.B) {
	const lines = 1 << 20
	r := rand.New(rand.NewSource(1))
	words := rand.NewZipf(r, 1.1, 2, 100_000)
	var text []byte
	for range lines {
		text = fmt.Appendf(text, "%x\t%d\n", words.Uint64()*2654435761, r.Intn(1000))
	}
	for _, builtin := range []plan.Builtin{plan.Count, plan.Sum} {
		b.Run(string(builtin), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				w, _ := Combine(record.Convert(io.Discard, plan.Framing{}, plan.Framing{}), builtin, &plan.Shuffle{}, NewTable(64<<20))
				_, err := w.Write(text)
				if err := errors.Join(err, w.Close()); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/lines, "ns/record")
		})
	}
}

// Whichever numbers are packed, the result is that of the general path, in its spelling too.
func TestPackedNumbersChangeNoResult(t *testing.T) {
	r := rand.New(rand.NewSource(1))
	spell := func() string {
		digits := func(most int) string {
			return strings.Repeat("9", r.Intn(2)*r.Intn(most)) + "00115"[r.Intn(5):][:r.Intn(2)]
		}
		return []string{"", "", "-", "+", " "}[r.Intn(5)] + digits(19) + []string{"", "", ".", "." + digits(18), "-", ".."}[r.Intn(6)]
	}
	for range 5000 {
		builtin := []plan.Builtin{plan.Sum, plan.Min, plan.Max}[r.Intn(3)]
		fast, _, _ := newFunction(builtin, &plan.Shuffle{}, phase{})
		general, _, _ := newFunction(builtin, &plan.Shuffle{}, phase{})
		general.(*arithmetic).packs = false
		var fastState, generalState uint64
		for range 1 + r.Intn(12) {
			line := append(make([]byte, 0, r.Intn(40)), "k\t"+spell()...)
			next, err := fast.add(fastState, line, 1)
			want, wantErr := general.add(generalState, line, 1)
			if (err == nil) != (wantErr == nil) {
				t.Fatalf("%s of %q fails with %v, want %v", builtin, line, err, wantErr)
			}
			if err != nil {
				continue
			}
			fastState, generalState = next, want
			if got, want := fast.appendLines(nil, nil, fastState), general.appendLines(nil, nil, generalState); string(got) != string(want) {
				t.Fatalf("%s after %q is %q, want %q", builtin, line, got, want)
			}
		}
	}
}

func TestATableKeepsEveryKeyAsItGrowsWithinItsBudget(t *testing.T) {
	for _, budget := range []int{1 << 10, 100_000, 3 << 20} {
		for _, prefix := range []string{"", "a key that is too long to be inline "} {
			table, keys := NewTable(int64(budget)), 0
			for ; table.reserve(1, 0); keys++ {
				key := []byte(prefix + strconv.Itoa(keys))
				table.find(probeOf(key), probeOf(key).slot(len(table.entries)), key).state = uint64(keys)
			}
			if size := entryBytes*len(table.entries) + len(table.long); size > max(budget, 16<<10)+100 || size < budget/4 {
				t.Errorf("a table with a budget of %d is full at %d bytes", budget, size)
			}
			for key, state := range table.drain {
				keys--
				if string(key) != prefix+strconv.Itoa(int(state)) {
					t.Fatalf("%q has the state %d", key, state)
				}
			}
			if keys != 0 || table.count != 0 {
				t.Errorf("%d keys were lost, and %d are left", keys, table.count)
			}
		}
	}
}
