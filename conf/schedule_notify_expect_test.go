package conf

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestNightlySample(t *testing.T) {
	job, err := Load("nightly.toml")
	if err != nil {
		t.Fatal(err)
	}
	sameSettings(t, &Job{Params: job.Params, Timezone: job.Timezone, Expect: job.Expect, Notify: job.Notify, Schedule: job.Schedule}, &Job{
		Params: []Param{{Name: "site", Value: "shop"}}, Timezone: "Europe/Berlin",
		Expect:   []Condition{{"output.lines", ">=", 1}, {"parse.bad", "<", 100}},
		Notify:   &Notify{URLEnv: "ALERT_URL", On: []string{"failure"}},
		Schedule: &Schedule{Cron: "15 2 * * *", Overlap: "queue", CatchUp: 48 * time.Hour},
	})
}

func TestParamsKeepTheirText(t *testing.T) {
	job := mustLoad(t, "input = '{{ output }}'\n[params]\na = 1.10 # c\nb = 2026-12-24\nc = 2026-12-24 02:15:00\nd = 1_000\ne = true\noutput = 'x'")
	var got []string
	for _, param := range job.Params {
		got = append(got, param.Value)
	}
	if want := []string{"1.10", "2026-12-24", "2026-12-24 02:15:00", "1000", "true", "x"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestConditions(t *testing.T) {
	job := mustLoad(t, "[expect]\noutput.lines = ['>0', ' <= 1_000 ']\n'a b.c' = 0\n[expect.x.y]\nz = '= -1'")
	if got, want := fmt.Sprint(job.Expect), "[{output.lines > 0} {output.lines <= 1000} {a b.c == 0} {x.y.z == -1}]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestUnattendedMistakes(t *testing.T) {
	for content, want := range map[string]string{
		"timezone = 'Berlin'":                        `:1: timezone must be a zone's name such as "Europe/Berlin"`,
		"timezone = 'Local'":                         ":1: timezone must be",
		"tz = 'UTC'":                                 `did you mean "timezone"?`,
		"[params]\na = 1\nmapper = 'cat'":            ":3: mapper is below [params]",
		"params = { a = [1.5] }":                     ":1: params.a entry 1 must be text",
		"[expect]\na.b = '> 1'\nc.d = '=> 1'":        ":3: expect.c.d must be one of",
		"expect = { a.b = '< 1,000' }":               ":1: expect.a.b must be one of",
		"expect = { lines = '> 1' }":                 ":1: expect needs a counter's GROUP.NAME",
		"[expect]\na.b = 0\noutput = 'out'":          ":3: output is below [expect]",
		"notify = 'https://h/secret'":                ":1: notify must be a table",
		"notify = { url = 'h/secret' }":              ":1: url must be an http",
		"notify = { url_env = 'https://h/secret' }":  ":1: url_env must be a variable's name",
		"notify = { url_env = 'SLUICE_TOKEN' }":      "the cluster's secret",
		"notify = { on = 'failure' }":                ":1: notify needs either url",
		"notify = { url_env = 'A', on = 'fail' }":    `did you mean "failure"?`,
		"notify = { command = 'builtin:sum' }":       ":1: command must be a command",
		"wait_for_input = 6":                         ":1: wait_for_input must be a duration",
		"[schedule]\ncron = 'x'\nretries = -1":       ":3: retries must be",
		"schedule = '@daily'":                        ":1: schedule must be a table such as { cron",
		"[schedule]\noverlap = 'skip'":               ":1: schedule needs cron",
		"[schedule]\ncron = 'x'\ncatchup = '1d'":     `:3: unknown key "catchup"; did you mean "catch_up"?`,
		"[schedule]\ncron = 'x'\ntimezone = 'UTC'":   ":3: timezone is not a setting of schedule; move it",
		"[[step]]\nname = 'a'\nexpect = { a.b = 1 }": ":3: expect belongs to the whole job",
	} {
		if _, err := load(t, content); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "/secret") {
			t.Errorf("%q: got %v, want %q", content, err, want)
		}
	}
}
