package conf

import (
	"testing"
	"time"
)

func TestParseSize(t *testing.T) {
	for text, want := range map[string]int64{
		"1": 1, "100B": 100, "64MiB": 64 << 20, "64MB": 64e6, "64 mb": 64e6, "64M": 64 << 20, "64Mi": 64 << 20,
		"1.5GiB": 3 << 29, "1.1kB": 1100, "2T": 2 << 40,
		"": 0, "0": 0, "-1": 0, "1.5": 0, "1,5GB": 0, "1.000": 0, "MB": 0, "64XB": 0, "64iB": 0, "1e3": 0, "9999999999TiB": 0,
	} {
		if got, err := ParseSize(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q gave %d, %v; want %d", text, got, err, want)
		}
	}
}

func TestDuration(t *testing.T) {
	for value, want := range map[any]time.Duration{
		"90s": 90 * time.Second, "250ms": 250 * time.Millisecond, "1h 30m": 90 * time.Minute, "2d": 48 * time.Hour,
		"1.5d": 36 * time.Hour, "1d12h": 36 * time.Hour, "0": 0, int64(0): 0,
	} {
		if got, err := duration(value); got != want || err != nil {
			t.Errorf("%v gave %v, %v", value, got, err)
		}
	}
	for _, value := range []any{"", "90", int64(90), "-1s", "d", "10 minutes", "999999999d", true} {
		if got, err := duration(value); err == nil {
			t.Errorf("%v gave %v", value, got)
		}
	}
}
