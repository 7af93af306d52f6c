package secret

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestSecretsAreMaskedInTheFormsThatTracebacksGiveThem(t *testing.T) {
	t.Setenv("KEY", `k3y/0123\456'789`)
	t.Setenv("DATABASE", "postgres://ann:hunter2hunter2@db/shop")
	t.Setenv("PEM", "first-line-of-it\nsecond-line-of-it\n")
	t.Setenv("SHORT", "north")
	t.Setenv("WORD", "Pass/wört+123")
	all := Collect([]string{"KEY", "DATABASE", "PEM", "SHORT", "WORD"}, "the-clusters-token")
	for text, want := range map[string]string{
		`a k3y/0123\456'789 b`:              "a [masked] b",
		`'k3y/0123\\456\'789'`:              "'[masked]'",
		`?key=k3y%2F0123%5C456%27789&`:      "?key=[masked]&",
		"bad password hunter2hunter2.":      "bad password [masked].",
		"> second-line-of-it":               "> [masked]",
		"Bearer the-clusters-token, ok":     "Bearer [masked], ok",
		"usters-token was cut at the-cl...": "[masked] was cut at [masked]...",
		`Pass/w%C3%B6rt%2B123 "Pass/w\u00f6rt+123" b'Pass/w\xc3\xb6rt+123'`: `[masked] "[masked]" b'[masked]'`,
		`'k3y/0123\456'\''789'`: "'[masked]'",
		"north":                 "north",
	} {
		if got := all.Mask(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestALogIsMaskedHoweverItIsCut(t *testing.T) {
	all := Set{"abcabcabc-and-more", "abcabcabc", "0123456789"}
	pieces := []string{"abc", "abcabcabc", "-and-more", "01234", "56789", " ", "\n"}
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 1))
		var text string
		for range random.IntN(12) {
			text += pieces[random.IntN(len(pieces))]
		}
		text += "\n"
		var log strings.Builder
		masked := maskingWriter{secrets: all, log: &log}
		for rest := text; rest != ""; {
			n := 1 + random.IntN(min(len(rest), 7))
			_, _ = masked.Write([]byte(rest[:n]))
			rest = rest[n:]
		}
		masked.flush()
		want := strings.NewReplacer(all[0], mask, all[1], mask, all[2], mask).Replace(text)
		if got := log.String(); got != want {
			t.Fatalf("seed %d: %q became %q, want %q", seed, text, got, want)
		}
	}
}
