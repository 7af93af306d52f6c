package driver

import (
	"strings"
	"testing"
	"time"

	"sluice/internal/plan"
)

func TestResumeCommand(t *testing.T) {
	at := time.Date(2026, 3, 4, 5, 6, 7, 8, time.FixedZone("", 3600))
	for _, c := range []struct {
		typed string
		at    time.Time
		want  string
	}{
		{"sluice|run|job.toml", time.Time{}, "sluice run job.toml --resume"},
		{"sluice|run|--resume|my job.toml|-q|--input|in/*", time.Time{}, "sluice run 'my job.toml' -q --input 'in/*' --resume"},
		{"sluice|run|--|-job.toml", at, "sluice run --at 2026-03-04T05:06:07+01:00 --resume -- -job.toml"},
		{"sluice|run|j|--cluster|nats://me:secret@head:4222", time.Time{}, "sluice run j --cluster nats://head:4222 --resume"},
		{"sluice|run|j|--cluster=nats://secret@head:4222", time.Time{}, "sluice run j '--cluster=nats://head:4222' --resume"},
		{"sluice|run|j|--cluster|", time.Time{}, "sluice run j --cluster '' --resume"},
	} {
		if got := ResumeCommand(strings.Split(c.typed, "|"), c.at, new(plan.Job)); got != c.want {
			t.Errorf("%s gives\n%s, want\n%s", c.typed, got, c.want)
		}
	}
}
