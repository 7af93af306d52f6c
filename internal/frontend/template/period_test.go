package template

import (
	"testing"
	"time"
)

func TestLastTimeOfOutput(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	since := time.Date(2026, 3, 29, 0, 20, 30, 5, berlin) // This day has 23 hours.
	for written, want := range map[string]string{
		"{{date}}": "03-29 23:59:59", "{{date-1d}}": "03-29 23:59:59", "{{date:%H}}": "03-29 00:59:59", "{{date:%H%M}}": "03-29 00:20:59",
		"{{date:%s}}": "03-29 00:20:30", "{{date:%Y-%m}}": "03-31 23:59:59", "{{date:%Y}}": "", "fixed": "",
	} {
		location, err := NewParams().Expand("/out/"+written, Path)
		if err != nil {
			t.Fatal(err)
		}
		got := ""
		if last, ended := LastTimeOfOutput(location, since, since.AddDate(0, 0, 7)); ended {
			got = last.Format("01-02 15:04:05")
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", written, got, want)
		}
	}
}
