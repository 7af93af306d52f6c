package record

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestFolderNamesAreSafeAndDistinct(t *testing.T) {
	pieces := []string{".", "_", "/", "%", "2E", "empty", "\x00", "\r", "\xff", "é", "\u202e", "\\", strings.Repeat("ü", 110), "a"}
	random, fields := rand.New(rand.NewPCG(1, 2)), map[string]string{}
	for range 20_000 {
		field := ""
		for range random.IntN(5) {
			field += pieces[random.IntN(len(pieces))]
		}
		name := FolderName([]byte(field))
		if name == "" || len(name) > 255 || !utf8.ValidString(name) || strings.ContainsAny(name[:1], "._") || strings.ContainsAny(name, "/\\\x00\r\u202e") {
			t.Fatalf("%q is called %q", field, name)
		}
		if other, taken := fields[name]; taken && other != field {
			t.Fatalf("%q and %q are both called %q", field, other, name)
		}
		fields[name] = field
	}
}
