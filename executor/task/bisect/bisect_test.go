package bisect

import (
	"errors"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"
)

// command makes a Probe of a function of the units that it reads.
func command(fails func(read []int64) bool) Probe {
	return func(spans ...Span) (bool, error) {
		var read []int64
		for _, span := range spans {
			for i := span.Start; i < span.End; i++ {
				read = append(read, i)
			}
		}
		return fails(read), nil
	}
}

func anyOf(read, bad []int64) bool {
	return slices.ContainsFunc(read, func(i int64) bool { return slices.Contains(bad, i) })
}

// someBad picks at most five units from first on, and leaves at least one good.
func someBad(random *rand.Rand, first, units int64) []int64 {
	var bad []int64
	for range 1 + random.Int64N(min(5, units-first-1)) {
		bad = append(bad, first+random.Int64N(units-first))
	}
	slices.Sort(bad)
	return slices.Compact(bad)
}

func TestFindsExactlyTheBadUnits(t *testing.T) {
	kinds := map[string]struct {
		firstBad int64
		fails    func(read, bad []int64) bool
	}{
		"line by line":         {0, anyOf},
		"fails on empty input": {0, func(read, bad []int64) bool { return len(read) == 0 || anyOf(read, bad) }},
		"drops its first line": {1, func(read, bad []int64) bool { return len(read) == 0 || anyOf(read[1:], bad) }},
		"insists on a header":  {2, func(read, bad []int64) bool { return len(read) == 0 || read[0] != 0 || anyOf(read, bad) }},
	}
	for name, kind := range kinds {
		for seed := range uint64(500) {
			random := rand.New(rand.NewPCG(seed, 0))
			units := 4 + random.Int64N(1<<random.IntN(11))
			bad := someBad(random, kind.firstBad, units)
			if kind.firstBad == 1 && len(bad) > 1 && bad[0] == 1 && bad[1] == 2 {
				continue // Nothing tells these from a command that fails on any two lines.
			}
			found, err := Search(units, command(func(read []int64) bool { return kind.fails(read, bad) }), Options{MaxBad: 10, Rounds: 3})
			if err != nil || found.Verdict != Found || !slices.Equal(found.Bad, bad) {
				t.Fatalf("%s, seed %d, %d units: found %+v, %v; want %v", name, seed, units, found, err, bad)
			}
		}
	}
}

func TestNeverBlamesAGoodUnitOfAFlakyCommand(t *testing.T) {
	for seed := range uint64(5000) {
		random := rand.New(rand.NewPCG(seed, 1))
		units, rate := 2+random.Int64N(200), random.Float64()
		var bad []int64
		if seed%2 == 0 {
			bad = someBad(random, 0, units)
		}
		flaky := command(func(read []int64) bool { return anyOf(read, bad) || random.Float64() < rate })
		found, _ := Search(units, flaky, Options{MaxBad: 10, Rounds: 10, AllMayBeBad: true})
		for _, blamed := range found.Bad {
			if !slices.Contains(bad, blamed) {
				t.Fatalf("seed %d, failing at a rate of %.2f: blamed %v of %v", seed, rate, found.Bad, bad)
			}
		}
	}
}

func TestVerdicts(t *testing.T) {
	probes := 0
	for name, test := range map[string]struct {
		fails    func(read []int64) bool
		verdict  Verdict
		bad      []int64
		suspects Span
	}{
		"always":     {func([]int64) bool { return true }, AnyInput, nil, Span{0, 100}},
		"every line": {func(read []int64) bool { return len(read) > 0 }, EveryUnit, nil, Span{0, 100}},
		"never":      {func([]int64) bool { return false }, Unrepeatable, nil, Span{99, 100}},
		"too much":   {func(read []int64) bool { return len(read) > 20 }, Cumulative, nil, Span{20, 21}},
		"a pair":     {func(read []int64) bool { return slices.Contains(read, 40) && slices.Contains(read, 70) }, Cumulative, nil, Span{70, 71}},
		"an outage":  {func(read []int64) bool { probes++; return probes > 16 || slices.Contains(read, 5) }, Unrepeatable, []int64{5}, Span{12, 13}},
	} {
		found, err := Search(100, command(test.fails), Options{MaxBad: 10, Rounds: 3})
		if err != nil || found.Verdict != test.verdict || !slices.Equal(found.Bad, test.bad) || found.Suspects != test.suspects {
			t.Errorf("%s: %+v, %v", name, found, err)
		}
	}
}

func TestAnErrorKeepsWhatWasNarrowed(t *testing.T) {
	late, probes := errors.New("out of time"), 0
	found, err := Search(1000, func(spans ...Span) (bool, error) {
		if probes++; probes > 4 {
			return false, late
		}
		return command(func(read []int64) bool { return slices.Contains(read, 700) })(spans...)
	}, Options{MaxBad: 1, Rounds: 3})
	if !errors.Is(err, late) || found.Verdict != Unfinished || found.Suspects != (Span{625, 750}) || probes != 5 {
		t.Errorf("%+v, %v after %d probes", found, err, probes)
	}
}

func TestWorkGrowsWithTheBadUnitsNotTheInput(t *testing.T) {
	const units, gap = 1 << 30, 1<<30/100 + 1
	var probes int
	var read int64
	found, _ := Search(units, func(spans ...Span) (bool, error) {
		probes++
		last := spans[len(spans)-1]
		bad := last.Start/gap*gap + gap - 1
		read += min(bad+1, last.End) - last.Start
		return bad < last.End, nil
	}, Options{MaxBad: 1000, Rounds: 10})
	if n := len(found.Bad); n != 99 || probes > n*(bits.Len(gap)+10) || read > 4*units {
		t.Errorf("%d bad units took %d probes and %.1f passes", n, probes, float64(read)/units)
	}
}
