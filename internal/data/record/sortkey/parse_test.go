package sortkey

import (
	"slices"
	"strings"
	"testing"

	"sluice/internal/plan"
)

func TestParse(t *testing.T) {
	second := plan.Range{StartField: 2, EndField: 2}
	for spec, want := range map[string][]plan.SortKey{
		"-k2,2nr":             {{Range: second, Numeric: true, Reverse: true}},
		" -rnk 2,2 ":          {{Range: second, Numeric: true, Reverse: true}},
		"--key=2,2 --reverse": {{Range: second, Reverse: true}},
		"-k2,2 -k2g,2 -f -s":  {{Range: second, Fold: true}, {Range: second, General: true}},
		"-r":                  {{Range: plan.Range{StartField: 1}, Reverse: true}},
		"-k1.2,3.4":           {{Range: plan.Range{StartField: 1, StartChar: 2, EndField: 3, EndChar: 4}}},
	} {
		if got, err := Parse(spec); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: got %+v, %v; want %+v", spec, got, err, want)
		}
	}
}

func TestParseErrorsSayHowToFixTheOrder(t *testing.T) {
	for spec, want := range map[string]string{
		" ":           "leave it out",
		"sort -k1,1":  "without the command's name",
		"2,2n":        "written like -k2,2nr",
		"-k":          "-kFIELD",
		"-k1,1,2":     `"-k1,1,2": a key is`,
		"-k 0":        `"-k 0": fields are counted from 1`,
		"-k1,0":       "fields are counted from 1",
		"-k1.0":       "characters are counted from 1",
		"-k2,1":       "-k2,2 -k1,1",
		"-k1,1h":      "'h' is not supported; use n",
		"-u":          "'u' is not supported",
		"--unique":    "not supported",
		"-k1n,1g":     "n and g",
		"-n -g":       "n and g",
		"-t, -k1,1":   "set separator",
		"-k1,1 –k2,2": "not an option",
	} {
		if _, err := Parse(spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q in it", spec, err, want)
		}
	}
}

func FuzzParseSort(f *testing.F) {
	for _, seed := range []string{"-k1,1 -k2,2nr", "-gk 2.3,1.9", "-k99999999999999999999.99999999999999999999", "-k"} {
		f.Add(seed, "a\t-1.5\tb")
	}
	f.Fuzz(func(t *testing.T, spec, line string) {
		keys, err := Parse(spec)
		if err != nil {
			return
		}
		if o := NewEncoder(plan.Order{Keys: keys}); len(o.Append(nil, nil, []byte(line))) < len(keys) || len(keys) == 0 {
			t.Errorf("%q gives the keys %+v, of which some encode to nothing", spec, keys)
		}
	})
}
