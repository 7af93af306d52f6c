package template

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"sluice/internal/plan"
)

// monday is the day after Berlin's clocks went forward.
func monday(t *testing.T) time.Time {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	return time.Date(2026, 3, 30, 0, 30, 0, 0, berlin)
}

func testParams(t *testing.T) *Params {
	p := NewParams()
	for _, err := range []error{p.Declare("day", "{{date-1d}}"), p.Declare("none", ""), p.Declare("date_column", "3"), p.Set("raw", "{{date}}")} {
		if err != nil {
			t.Fatal(err)
		}
	}
	return p
}

func TestFilling(t *testing.T) {
	for text, want := range map[string]string{
		"a/{{date}}/*":                             "a/2026-03-30/*",
		"{{ date - 1d }}":                          "2026-03-29",
		"{{date-24h}}":                             "2026-03-28",
		"{{date-1h:%Y/%m/%d/%H}}":                  "2026/03/29/23",
		"{{date-45m:%H:%M}}":                       "23:45",
		"{{date-1mo}} {{date+1w}} {{date-1y}}":     "2026-02-28 2026-04-06 2025-03-30",
		"{{date:%-d %b %y %j %G-W%V-%u %z 100%%}}": "30 Mar 26 089 2026-W14-1 +0200 100%",
		"{{date:Jan 2 %d*}}":                       `Jan 2 30\*`,
		"{{date-3d..-1d}}":                         "2026-03-27|2026-03-28|2026-03-29",
		"{{date-1d..date}}":                        "2026-03-29|2026-03-30",
		"{{date..+1d}}":                            "2026-03-30|2026-03-31",
		"{{date-2h..-1h:%d/%H}}":                   "29/22|29/23",
		"{{date-40d..-1d:%Y-%m}}":                  "2026-02|2026-03",
		"{{date+1d..+2d:%m}}/{{date+1d..+2d:%d}}":  "03/31|04/01",
		"{{day}}{{none}}-{{date_column}}":          "2026-03-29-3",
		"{{raw}}":                                  `\{\{date\}\}`,
		"{{a,b},c}/{{{day}},old}":                  "{{a,b},c}/{2026-03-29,old}",
		"{date,time}.log":                          "{date,time}.log",
	} {
		expanded, err := testParams(t).Expand(text, Input)
		if got := strings.Join(BindText(expanded, Input, monday(t)), "|"); err != nil || got != want {
			t.Errorf("%s: got %s, %v, want %s", text, got, err, want)
		}
	}
	expanded, err := testParams(t).Expand(`{"a":{"b":"{{raw}}"}} {{"{{"}} x }} {{none}}`, Variable)
	if want := `{"a":{"b":"{{date}}"}} {{ x }} `; expanded != want || err != nil {
		t.Errorf("got %s, %v, want %s", expanded, err, want)
	}
}

func TestMistakes(t *testing.T) {
	for text, want := range map[string]string{
		"{{dat}}": "its params are date_column, day, none", "{{}}": "no such parameter", "{{date-1}}": "the units are",
		"{{date-1x}}": "the units are", "{{date:}}": "write a date as", "{{date-1m:%Y-%m}}": "write -1mo",
		"{{date:YYYY-MM-DD}}": "strftime", "{{date:%Q}}": "%Q is not", "{{date:%Y%}}": "% is not",
		"{{date-1d..-7d}}": "backwards", "{{date-7d..-1h}}": "same unit", "{{date-9999w..}}": "at most 10000",
		"{{date-2d..-1d}}/{{date-3d..-1d}}": "two different ranges",
		"a/{{date}/b":                       "two braces", "a/{date-1d}": "two braces", "a/{date}}": "two braces", "a/{{day": "two braces",
		"{{none}}/out": "value is empty", "logs/{{none}}": "value is empty",
	} {
		if _, err := testParams(t).Expand(text, Input); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
	if _, err := testParams(t).Expand("{{date-2d..-1d}}", Path); err == nil {
		t.Error("an output took a range")
	}
}

func TestValueMatchesOnlyItself(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func() (text string) {
		for range 1 + random.IntN(3) {
			text += string(`ab*?[]{},\!`[random.IntN(11)])
		}
		return text
	}
	for range 5000 {
		p, value, other := NewParams(), word(), word()
		if err := p.Set("v", value); err != nil {
			t.Fatal(err)
		}
		pattern, err := p.Expand("{x{{v}},y}.*", Input)
		if err != nil || !doublestar.MatchUnvalidated(pattern, "x"+value+".gz") || doublestar.MatchUnvalidated(pattern, "x"+other+".gz") != (other == value) {
			t.Fatalf("%q gave %q, %v; tried against %q", value, pattern, err, other)
		}
	}
}

func TestBindDoesNotModifyThePlan(t *testing.T) {
	unbound, err := testParams(t).Expand("/d/{{date:%Y/%m/%d}}", Path)
	if err != nil {
		t.Fatal(err)
	}
	inputs, env := []plan.Input{{Pattern: unbound}, {Stage: "earlier"}}, map[string]string{"D": unbound}
	job := &plan.Job{
		Timezone: "Europe/Berlin", Output: plan.Output{Location: unbound}, Environment: plan.Environment{Values: env},
		Stages: []plan.Stage{{Env: env, Sources: []plan.Source{{Inputs: inputs}}, Sides: []plan.Side{{Inputs: inputs}}}},
	}
	for days, want := range []string{"/d/2026/03/30", "/d/2026/03/31"} {
		bound, err := Bind(job, monday(t).UTC().AddDate(0, 0, days))
		if err != nil {
			t.Fatal(err)
		}
		stage := bound.Stages[0]
		for _, got := range []string{bound.Output.Location, bound.Environment.Values["D"], stage.Env["D"], stage.Sources[0].Inputs[0].Pattern, stage.Sides[0].Inputs[0].Pattern} {
			if got != want || stage.Sources[0].Inputs[1].Stage != "earlier" {
				t.Errorf("got %q, want %q, in %+v", got, want, bound)
			}
		}
	}
	if glob := DateGlob(unbound); Show(unbound) != "/d/{{date:%Y/%m/%d}}" || !doublestar.MatchUnvalidated(glob, "/d/1999/01/02") || doublestar.MatchUnvalidated(glob, "/d/lib/a/b") {
		t.Errorf("shown as %s, and matched by %s", Show(unbound), glob)
	}
}

func TestHourRangesWhenClocksChange(t *testing.T) {
	for _, c := range [][4]string{
		{"Europe/Berlin", "2026-10-25T03:15:00Z", "{{date-4h..-1h:%H}}", "01 02 03"},
		{"Europe/Berlin", "2026-10-25T03:15:00Z", "{{date-4h..-1h:%H%z}}", "01+0200 02+0200 02+0100 03+0100"},
		{"Europe/Berlin", "2026-03-29T02:15:00Z", "{{date-2h..-1h:%R}}", "01:15 03:15"},
		{"Australia/Lord_Howe", "2026-10-03T17:15:00Z", "{{date-2h..-1h:%H}}", "01 02 03"},
	} {
		zone, zoneErr := time.LoadLocation(c[0])
		at, timeErr := time.Parse(time.RFC3339, c[1])
		unbound, err := NewParams().Expand(c[2], Input)
		if zoneErr != nil || timeErr != nil || err != nil {
			t.Fatal(zoneErr, timeErr, err)
		}
		if got := strings.Join(BindText(unbound, Path, at.In(zone)), " "); got != c[3] {
			t.Errorf("%v: got %s", c, got)
		}
	}
}
