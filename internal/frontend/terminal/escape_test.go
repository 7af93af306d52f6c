package terminal

import "testing"

func TestEscape(t *testing.T) {
	for text, want := range map[string]string{
		"naïve\t日本 \\n �":    "naïve\t日本 \\n �",
		"\x1b]0;title\a\r\n": `\x1b]0;title\a\r\n`,
		"\u009b2J\x9b\x7f":   `\u009b2J\x9b\x7f`,
		"a\u202eb":           `a\u202eb`,
	} {
		if got := Escape(text); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
