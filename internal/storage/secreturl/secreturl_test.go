package secreturl

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestPublic(t *testing.T) {
	for written, want := range map[string]string{
		"https://ann:pw@host:8/a/b.gz?x=1#y": "https://host:8/a/b.gz",
		"HTTP://ann:p@w@host/a@b":            "HTTP://host/a@b",
		"https://ann:p/w?@host/a?mail=a@b":   "https://host/a",
		"https://[::1]:8/a@b":                "https://[::1]:8/a@b",
		`https://host/a\?x=1`:                "https://host/a",
		"s3://bucket/a?b@c":                  "s3://bucket/a?b@c",
		"logs/a?.gz":                         "logs/a?.gz",
	} {
		if got := Public(written); got != want {
			t.Errorf("%s: got %s, want %s", written, got, want)
		}
	}
}

func TestMask(t *testing.T) {
	got := Mask(`--input=https://ann:pw@host/a?x=1 --set key=long-secret year=2026 "http://host/b"`, "https://host/?year=2026&k=long-secret")
	if want := `--input=https://[masked]@host/a?[masked] --set key=[masked] year=2026 "http://host/b"`; got != want {
		t.Errorf("got %s", got)
	}
}

func TestSealingHidesAndRestoresAnyURL(t *testing.T) {
	ctx, other := WithClusterToken(t.Context(), "token"), WithClusterToken(t.Context(), "other")
	random := rand.New(rand.NewPCG(3, 4))
	noise := func(pieces ...string) (text string) {
		for range random.IntN(4) {
			text += pieces[random.IntN(len(pieces))]
		}
		return text
	}
	for range 2000 {
		written := "https://" + noise("", "ann:SECRET!@", "a@b:SECRET!@") + "host/" + noise("a", "/", "@", "\x00date\x00") +
			"?" + noise("&", "?", "#", "@", "/", "\x00date\x00", "é") + "SECRET!"
		sealed, err := Seal(ctx, written)
		again, _ := Seal(ctx, written)
		twice, _ := Seal(ctx, sealed)
		if err != nil || strings.Contains(sealed, "SECRET!") || again != sealed || twice != sealed || Public(sealed) != Public(written) {
			t.Fatalf("%q sealed as %q, %v", written, sealed, err)
		}
		bind := strings.NewReplacer("\x00date\x00", "2026-01-02").Replace
		if got, err := Unseal(ctx, bind(sealed)); got != bind(written) || err != nil {
			t.Fatalf("%q came back as %q, %v", written, got, err)
		}
		if _, err := Unseal(other, sealed); err == nil {
			t.Fatalf("another token opened %q", sealed)
		}
	}
	if _, err := Seal(WithClusterToken(t.Context(), ""), "https://host/?x"); err == nil {
		t.Error("a URL was sealed with no token")
	}
}
