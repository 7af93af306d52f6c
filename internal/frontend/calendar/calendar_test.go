package calendar

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

const shown = "2006-01-02 15:04 -0700"

func TestCronTimes(t *testing.T) {
	for _, c := range []struct{ cron, zone, after, want string }{
		{"15 2 * * *", "Europe/Berlin", "2026-03-28", "2026-03-28 02:15 +0100, 2026-03-29 03:15 +0200, 2026-03-30 02:15 +0200"},
		{"15 2 * * *", "Europe/Berlin", "2026-10-24", "2026-10-24 02:15 +0200, 2026-10-25 02:15 +0200, 2026-10-26 02:15 +0100"},
		{"15 2 * * *", "Europe/Berlin", "2026-03-29T03:05", "2026-03-29 03:15 +0200"},
		{"15 2 * * *", "Europe/Berlin", "2026-10-25T02:05+01:00", "2026-10-26 02:15 +0100"},
		{"15 * * * *", "Europe/Berlin", "2026-03-29T01:30", "2026-03-29 03:15 +0200, 2026-03-29 04:15 +0200"},
		{"@daily", "America/Santiago", "2026-09-05T12:00", "2026-09-06 01:00 -0300, 2026-09-07 00:00 -0300"},
		{"10,35 2 * * *", "Australia/Lord_Howe", "2026-10-04", "2026-10-04 02:35 +1100, 2026-10-04 02:40 +1100"},
		{"0 0 13 * fri", "UTC", "2026-01-08", "2026-01-09 00:00 +0000, 2026-01-13 00:00 +0000"},
		{"0 0 */2 * 7", "UTC", "2026-01-01", "2026-01-11 00:00 +0000, 2026-01-25 00:00 +0000"},
		{" 0\t0 29 FEB * ", "UTC", "2096-03-01", "2104-02-29 00:00 +0000"},
		{"15 * * * *", "Europe/Berlin", "2026-10-25T02:00", "2026-10-25 02:15 +0200, 2026-10-25 02:15 +0100, 2026-10-25 03:15 +0100"},
		{"*/30 2 * * *", "Europe/Berlin", "2026-10-25", "2026-10-25 02:00 +0200, 2026-10-25 02:30 +0200, 2026-10-25 02:00 +0100, 2026-10-25 02:30 +0100, 2026-10-26 02:00 +0100"},
		{"@hourly", "America/New_York", "2026-11-01T01:00", "2026-11-01 01:00 -0500, 2026-11-01 02:00 -0500"},
		{"0 2,14 * * *", "Europe/Berlin", "2026-10-25", "2026-10-25 02:00 +0200, 2026-10-25 14:00 +0100"},
		{"45 * * * *", "Australia/Lord_Howe", "2026-04-05T01:00", "2026-04-05 01:45 +1100, 2026-04-05 01:45 +1030, 2026-04-05 02:45 +1030"},
		{"0 */24 * * *", "America/Havana", "2026-10-31T12:00", "2026-11-01 00:00 -0400, 2026-11-02 00:00 -0500"},
		{"*/60 * * * *", "UTC", "2026-01-01", "2026-01-01 01:00 +0000, 2026-01-01 02:00 +0000"},
		{"5-10/30,*/90 0 */31 */12 *", "UTC", "2026-01-02", "2027-01-01 00:00 +0000, 2027-01-01 00:05 +0000, 2028-01-01 00:00 +0000"},
		{"0 0 * * */7", "UTC", "2026-01-01", "2026-01-04 00:00 +0000, 2026-01-11 00:00 +0000"},
		{"00 00 * January Sat-Sunday", "UTC", "2026-01-01", "2026-01-03 00:00 +0000, 2026-01-04 00:00 +0000, 2026-01-10 00:00 +0000"},
		{"0 0 * * 6-7,tues", "UTC", "2026-01-01", "2026-01-03 00:00 +0000, 2026-01-04 00:00 +0000, 2026-01-06 00:00 +0000"},
		{"0 0 * * 0-7", "UTC", "2026-01-02", "2026-01-03 00:00 +0000, 2026-01-04 00:00 +0000, 2026-01-05 00:00 +0000"},
		{"@midnight", "UTC", "2026-01-01", "2026-01-02 00:00 +0000"},
		{"@annually", "UTC", "2026-01-01", "2027-01-01 00:00 +0000"},
		{"@weekly", "UTC", "2026-01-01", "2026-01-04 00:00 +0000"},
	} {
		zone := must(time.LoadLocation(c.zone))
		cron, at := must(ParseCron(c.cron, zone)), must(Parse(c.after, zone))
		var got []string
		for range strings.SplitSeq(c.want, ",") {
			at = cron.Next(at)
			got = append(got, at.Format(shown))
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s in %s after %s: got %v, want %s", c.cron, c.zone, c.after, got, c.want)
		}
	}
}

func TestBadCrons(t *testing.T) {
	for text, want := range map[string]string{
		"": "five fields", "* * * *": "five fields", "0 15 2 * * *": "five fields", "15 2 * * * sluice run job.toml": "five fields",
		"TZ=UTC": "set timezone", "CRON_TZ=UTC * * * *": "set timezone", "@reboot": "@daily", "@every 1h": "@daily",
		"60 * * * *": "not valid", "*/0 * * * *": "not valid", "0 0 30 2 *": "never comes", ", * * * *": "",
	} {
		if _, err := ParseCron(text, time.UTC); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

// However a year is cut into intervals, each of its days has one time.
func TestEveryDayComesOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	for _, name := range []string{"Europe/Berlin", "America/New_York", "America/Santiago", "America/Havana", "Australia/Lord_Howe", "Pacific/Chatham"} {
		for _, text := range []string{"0 0 * * *", "30 1 * * *", "0 2 * * *", "15 2 * * *", "0 3 * * *", "30 23 * * *"} {
			zone := must(time.LoadLocation(name))
			cron, start := must(ParseCron(text, zone)), must(Parse("2025-12-31T23:59", zone))
			var days []int
			for after := start; len(days) < 365; {
				// Short steps near a change of the clocks, and long ones between.
				_, change := after.Add(-3 * time.Hour).ZoneBounds()
				until := after.Add(max(change.Sub(after)-3*time.Hour, time.Duration(random.Int64N(int64(time.Hour)))))
				for _, at := range cron.Latest(365, after, until) {
					days = append(days, at.YearDay())
				}
				after = until
			}
			if days[0] != 1 || days[364] != 365 || len(slices.Compact(days[:365])) != 365 {
				t.Errorf("%s in %s: days %v", text, name, days)
			}
		}
	}
}

// An interval that divides the clocks' shift stays the same through every change of them.
func TestIntervalsAreEven(t *testing.T) {
	for _, name := range []string{"Europe/Berlin", "America/Santiago", "America/Havana", "Australia/Lord_Howe", "Pacific/Chatham", "Antarctica/Troll"} {
		zone := must(time.LoadLocation(name))
		cron, change := must(ParseCron("*/15 * * * *", zone)), must(Parse("2026-01-01", zone))
		for range 2 {
			_, change = change.ZoneBounds()
			for at := change.Add(-30 * time.Hour); at.Before(change.Add(30 * time.Hour)); at = at.Add(15 * time.Minute) {
				if got := cron.Next(at.Add(time.Minute)); got.Sub(at) != 15*time.Minute {
					t.Fatalf("%s: %v follows %v", name, got, at)
				}
			}
		}
	}
}

func TestLatestOfMany(t *testing.T) {
	until := must(Parse("2026-12-24T10:00", time.UTC))
	got := must(ParseCron("* * * * *", time.UTC)).Latest(2, time.Time{}, until)
	if !slices.EqualFunc(got, []time.Time{until.Add(-time.Minute), until}, time.Time.Equal) {
		t.Errorf("got %v", got)
	}
}

func TestParse(t *testing.T) {
	berlin := must(time.LoadLocation("Europe/Berlin"))
	for text, want := range map[string]string{
		"2026-12-24": "2026-12-24 00:00 +0100", " 2026-12-24 2:15 ": "2026-12-24 02:15 +0100", "2026-12-24T02": "2026-12-24 02:00 +0100",
		"2026-12-24T23:15:00.5Z": "2026-12-25 00:15 +0100", "2026-12-24 02:15:00 -0500": "2026-12-24 08:15 +0100",
		"2026-03-29T02:15": "2026-03-29 03:15 +0200", "2026-10-25T02:15": "2026-10-25 02:15 +0200",
		"24/12/2026": "", "2026-02-30": "", "2026-24-12": "", "2026-12-24T25:00": "", "0001-01-01": "", "yesterday": "",
	} {
		if got, err := Parse(text, berlin); (err != nil) != (want == "") || err == nil && got.Format(shown) != want {
			t.Errorf("%q: got %v, %v, want %q", text, got, err, want)
		}
	}
}

func TestAdd(t *testing.T) {
	for _, c := range []struct {
		zone, from   string
		months, days int
		want         string
	}{
		{"Europe/Berlin", "2026-03-30", 0, -1, "2026-03-29 00:00 +0100"},
		{"Europe/Berlin", "2026-10-25T23:30", 0, -1, "2026-10-24 23:30 +0200"},
		{"America/Santiago", "2026-09-07", 0, -1, "2026-09-06 00:00 -0400"},
		{"America/Nuuk", "2026-03-29T23:30", 0, -1, "2026-03-28 23:30 -0200"},
		{"UTC", "2026-03-31", -1, 0, "2026-02-28 00:00 +0000"},
	} {
		if got := Add(must(Parse(c.from, must(time.LoadLocation(c.zone)))), c.months, c.days).Format(shown); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
