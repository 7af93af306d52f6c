package locale

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestScannerIsIndependentOfWriteBoundaries(t *testing.T) {
	pieces := []string{"a", "\n", strings.Repeat("plain ", 9), "é", "€", "😀", "\xe9", "\x80", "\xf0\x9f", "\xed\xa0\x80"}
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 1))
		var text string
		for choices := 3 + random.IntN(len(pieces)-2); random.IntN(8) > 0; {
			text += pieces[random.IntN(choices)]
		}
		text += "\n"
		want := Binary
		if utf8.RuneCountInString(text) == len(text) && utf8.ValidString(text) {
			want = ASCII
		} else if utf8.ValidString(text) {
			want = UTF8
		}
		var scan scanner
		for rest := text; rest != ""; {
			n := 1 + random.IntN(1+random.IntN(len(rest)))
			scan.add([]byte(rest[:n]))
			rest = rest[n:]
		}
		if scan.kind != want {
			t.Fatalf("seed %d: %q is of kind %d, not %d", seed, text, want, scan.kind)
		}
	}
}
