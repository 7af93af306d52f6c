package task

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

func TestTextScanAgreesWithTheWholeTextHoweverItIsCut(t *testing.T) {
	pieces := []string{"a", "\n", strings.Repeat("plain ", 9), "é", "€", "😀", "\xe9", "\x80", "\xf0\x9f", "\xed\xa0\x80"}
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 1))
		var text string
		for choices := 3 + random.IntN(len(pieces)-2); random.IntN(8) > 0; {
			text += pieces[random.IntN(choices)]
		}
		text += "\n"
		want := anyBytes
		if utf8.RuneCountInString(text) == len(text) && utf8.ValidString(text) {
			want = asciiText
		} else if utf8.ValidString(text) {
			want = utf8Text
		}
		var scan textScan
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

func TestAZoneThatTheHostLacksIsWrittenForCommands(t *testing.T) {
	for _, name := range []string{"Europe/Berlin", "Australia/Lord_Howe", "Asia/Kolkata", "Etc/GMT+5"} {
		variable, err := timezoneVariable(name, t.TempDir(), t.TempDir())
		zone, loadErr := time.LoadLocation(name)
		if err != nil || loadErr != nil || variable == name {
			t.Fatal(variable, err, loadErr)
		}
		const layout = "2006-01-02T15:04-0700"
		var asked, want strings.Builder
		for at := time.Date(1975, 1, 1, 0, 0, 0, 0, time.UTC); at.Year() < 2090; at = at.Add(1999 * time.Hour) {
			asked.WriteString(at.Format(layout) + "\n")
			want.WriteString(at.In(zone).Format(layout) + "\n")
		}
		date := exec.CommandContext(t.Context(), "date", "-f", "-", "+%FT%R%z")
		date.Env, date.Stdin = append(os.Environ(), "TZ="+variable), strings.NewReader(asked.String())
		if got, err := date.Output(); err != nil || string(got) != want.String() {
			t.Errorf("%s: date gives other times: %v", name, err)
		}
	}
}
