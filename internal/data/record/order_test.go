package record

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"sluice/internal/plan"
)

func gnuSort(t *testing.T, input, separator, spec string) string {
	t.Helper()
	sort := exec.CommandContext(t.Context(), "sort", append([]string{"-s", "-t", separator}, strings.Fields(spec)...)...)
	sort.Env, sort.Stdin = []string{"LC_ALL=C"}, strings.NewReader(input)
	output, err := sort.Output()
	if err != nil {
		t.Fatalf("sort %s: %v", spec, err)
	}
	return string(output)
}

func sortedBy(t *testing.T, input string, order plan.Order) string {
	t.Helper()
	return shuffled(t, stageOf(lines, lines, plan.Shuffle{Order: order}), 1, input)[0]
}

func sameLines(t *testing.T, about, got, want string) {
	t.Helper()
	gotLines, wantLines := strings.Split(got, "\n"), strings.Split(want, "\n")
	for i := range min(len(gotLines), len(wantLines)) {
		if gotLines[i] != wantLines[i] {
			t.Fatalf("%s: line %d is %q, want %q", about, i+1, gotLines[i], wantLines[i])
		}
	}
	if got != want {
		t.Fatalf("%s: got %d lines, want %d", about, len(gotLines), len(wantLines))
	}
}

func randomSpec(r *rand.Rand) string {
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	modifiers := func() string { return pick("", "", "", "n", "g", "r", "f", "nr", "gr", "rf", "fn") }
	var words []string
	for i := range r.IntN(4) {
		start := 1 + r.IntN(3)
		switch r.IntN(5) {
		case 0:
			words = append(words, fmt.Sprintf("-k%d%s%s", start, pick("", ".2"), modifiers()))
		case 1:
			words = append(words, fmt.Sprintf("-k%d.%d,%d.%d%s", start, 1+r.IntN(4), 1+r.IntN(3), 1+r.IntN(9), modifiers()))
		case 2:
			words = append(words, fmt.Sprintf("-k %d%s,%d%s", start, modifiers(), start+r.IntN(2), pick("", ".0")))
		default:
			words = append(words, fmt.Sprintf("-k%[1]d,%[1]d%s", i+1, modifiers()))
		}
	}
	if global := modifiers(); global != "" || len(words) == 0 {
		words = slices.Insert(words, r.IntN(len(words)+1), "-s"+global)
	}
	return strings.Join(words, " ")
}

// Versions of sort differ over the order of NaNs among themselves, so none is drawn here.
var fieldTokens = [][]string{
	{"a", "A", "b", "Z", "_", "\x00", "\x01", "\x02", "\x03", "\xff", "é", " ", "common-prefix"},
	{"0", "0", "1", "5", "9", "00", ".", "-", " ", "+", "x", "1234", "\r"},
	{"1", "2", "0", "e", "E", "e-", "e+", ".", "-", "inf", "INFINITY", "0x", "f", "p", "\v"},
}

func TestOrdersMatchGNUSort(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		separator, spec := []string{"\t", ",", " "}[r.IntN(3)], randomSpec(r)
		var input strings.Builder
		for range 150 {
			var line []string
			for range r.IntN(5) {
				line = append(line, randomText(r, 4, fieldTokens[r.IntN(len(fieldTokens))]...))
			}
			input.WriteString(strings.Join(line, separator) + "\n")
		}
		about, want := fmt.Sprintf("seed %d, -t %q %s", seed, separator, spec), gnuSort(t, input.String(), separator, spec)
		sameLines(t, about, sortedBy(t, input.String(), orderOf(t, spec, separator)), want)
	}
}

// GNU sort only takes a one-byte separator, so its input has a comma in place of the long one.
func TestOrdersWithLongSeparatorMatchGNUSort(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	input := randomText(r, 5000, "a", "b", ":", "1", "20", "-", ",", ",", "\n") + "\n"
	widen := strings.NewReplacer(",", "→|").Replace
	for _, spec := range []string{"-k2,2", "-k1,1r -k2,2n", "-k3,3g -k1,1", "-k1,1 -k3,3nr -k2,2f"} {
		sameLines(t, spec, sortedBy(t, widen(input), orderOf(t, spec, "→|")), widen(gnuSort(t, input, ",", spec)))
	}
}

func TestLongDecimalsMatchGNUSort(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 0))
	var input strings.Builder
	for range 3000 {
		stem := strings.Repeat("1234567890", 30)[:[]int{0, 5, 14, 122, 254}[r.IntN(5)]]
		input.WriteString(randomText(r, 1, "-", "0", "0.") + stem + randomText(r, 5, "0", "9", "1", ".", "00000000", "/", ":") + "\n")
	}
	sameLines(t, "-n", sortedBy(t, input.String(), orderOf(t, "-n", "")), gnuSort(t, input.String(), "\t", "-n"))
}

func TestOrderWithinKey(t *testing.T) {
	from := plan.Framing{Kind: plan.KeyValueLines, Separator: "="}
	for spec, want := range map[string]string{
		"-k2,2":  "a=1 b.=2 c..x=3 a.07=5 a.7=4 a.7=0.9",
		"-k2,2r": "a.7=4 a.7=0.9 a.07=5 c..x=3 a=1 b.=2",
		"-k2,2n": "a=1 b.=2 c..x=3 a.07=5 a.7=4 a.7=0.9",
	} {
		order := orderOf(t, spec, ".")
		order.WithinKey = true
		got := shuffled(t, stageOf(from, from, plan.Shuffle{Order: order}), 1, "c..x=3\na.7=4\nb.=2\na.07=5\na=1\na.7=0.9\n")
		sameLines(t, spec, got[0], strings.ReplaceAll(want, " ", "\n")+"\n")
	}
}
