package process

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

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
