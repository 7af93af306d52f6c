package counter

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"
)

func TestSumsAreExactInAnyOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		terms := []float64{0, math.SmallestNonzeroFloat64}
		for range random.IntN(20) {
			x := math.Ldexp(random.NormFloat64(), random.IntN(2000)-1070)
			terms = append(terms, x, random.Float64(), -x*float64(random.IntN(2)))
		}
		random.Shuffle(len(terms), func(i, j int) { terms[i], terms[j] = terms[j], terms[i] })
		set, exact := Set{}, new(big.Rat)
		for _, x := range terms {
			set.Add(Digits(UserKey("a.b", "c"), x))
			exact.Add(exact, new(big.Rat).SetFloat64(x))
		}
		want, _ := exact.Float64()
		if got, reported := set.Value("a.b.c"); got != want || !reported || len(set.Flat()) != 0 {
			t.Fatalf("%v add up to %v, not %v; the counters are %v", terms, got, want, set.Flat())
		}
	}
}

func TestASumOfZeroIsReportedAndACounterAddsToIt(t *testing.T) {
	set := Digits("g,n", 0)
	if got, reported := set.Value("g.n"); got != 0 || !reported {
		t.Errorf("got %v, %v", got, reported)
	}
	set.Add(Digits("g,n", 0.5))
	set["g,n"] = 2
	if got := set.Values()["g.n"]; got != 2.5 {
		t.Errorf("got %v", got)
	}
}
