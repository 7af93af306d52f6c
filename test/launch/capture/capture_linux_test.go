package capture

import (
	"encoding/base64"
	"slices"
	"testing"
)

func TestAShortSecretIsFoundInBase64ButNotByChance(t *testing.T) {
	const secret = "Bearer "
	for _, before := range []string{"", "\xff", "\xff\xff", "abc"} {
		for _, after := range []string{"", "\xff", "\x00\xff"} {
			for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
				if text := encoding.EncodeToString([]byte(before + secret + after)); !holds([]byte(text), secret) {
					t.Errorf("missed it in %s", text)
				}
			}
		}
	}
	if texts := spellings(secret); slices.ContainsFunc(texts, func(text string) bool { return len(text) < len(secret) }) {
		t.Errorf("one of %q is shorter than the secret", texts)
	}
}
