package record

import (
	"fmt"
	"strings"
	"testing"

	"sluice/internal/data/record/sortkey"
	"sluice/internal/plan"
)

// GNU sort accepts every order that Parse does, and sorts lines the same way.
func FuzzOrderMatchesGNUSort(f *testing.F) {
	f.Add("-k1,1 -k2,2nr", "b,1\na,-1.5\na,10\n,\na, 2x")
	f.Add("-gk 2.2,3.1 -r", "a,x1e3,b\nb,x0x1p4\nc,x-inf\nd")
	f.Add("--key=2f --stable", "1,a\n2,B\n3,_\n4,A\x00\n5,\xff")
	f.Fuzz(func(t *testing.T, spec, text string) {
		keys, err := sortkey.Parse(spec)
		// Versions of sort differ over the order of NaNs among themselves.
		if err != nil || strings.Contains(strings.ToLower(text), "nan") {
			return
		}
		text += "\n"
		got := sortedBy(t, text, plan.Order{Keys: keys, Separator: ","})
		sameLines(t, fmt.Sprintf("%q of %q", spec, text), got, gnuSort(t, text, ",", spec))
	})
}
