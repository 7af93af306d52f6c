package calendar

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/netresearch/go-cron"
)

// A Cron is the times of a cron expression in a zone. A time that daylight saving skips comes after
// the gap, and one that it repeats comes once.
type Cron struct {
	// wall is asked only about wall times, which have no gaps or repeats.
	wall *cron.SpecSchedule
	zone *time.Location
}

// searchYears spans the longest wait for a 29 February that must also fall on a given weekday.
const searchYears = 40

// ParseCron reads the five fields of a crontab line, or a word such as @daily.
func ParseCron(text string, zone *time.Location) (Cron, error) {
	fields := strings.Fields(text)
	isWord := len(fields) > 0 && strings.HasPrefix(fields[0], "@")
	switch {
	case strings.Contains(text, "TZ="):
		return Cron{}, errors.New("cannot name a zone; set timezone at the top of the file")
	case !isWord && len(fields) != 5:
		return Cron{}, fmt.Errorf(`needs five fields (minute, hour, day, month, weekday), as in "15 2 * * *", but has %d`, len(fields))
	}
	parser := cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor)
	parsed, err := parser.WithMaxSearchYears(searchYears).Parse(strings.Join(fields, " "))
	wall, ok := parsed.(*cron.SpecSchedule)
	switch {
	case isWord && !ok:
		return Cron{}, errors.New("must be five fields, or one of @hourly, @daily, @weekly, @monthly and @yearly")
	case err != nil:
		return Cron{}, fmt.Errorf("is not valid: %w; the fields are minute, hour, day, month and weekday", err)
	}
	// As in the system's cron, the day or the weekday is enough unless one of them starts with a star.
	wall.Location, wall.DowOrDom = time.UTC, !isWord && fields[2][0] != '*' && fields[4][0] != '*'
	if wall.Next(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return Cron{}, errors.New("names a day that never comes")
	}
	return Cron{wall, zone}, nil
}

// Next gives the first time after a moment.
func (c Cron) Next(after time.Time) (next time.Time) {
	// Skipped times move in among the ones after the gap, so around it wall times are not in order.
	wall := after.UTC().Add(min(offsetOf(after.In(c.zone)), offsetOf(after.Add(-reach).In(c.zone))))
	for wall = c.wall.Next(wall); !wall.IsZero(); wall = c.wall.Next(wall) {
		t, skipped := resolve(wall, c.zone)
		if !t.After(after) {
			continue
		}
		if next.IsZero() || t.Before(next) {
			next = t
		}
		if !skipped {
			break
		}
	}
	return next
}

// Latest gives, in order, the last n of the times after one moment and up to another. Its cost does
// not grow with how many earlier ones there are.
func (c Cron) Latest(n int, after, until time.Time) []time.Time {
	for minutes := int64(1); ; minutes *= 2 {
		from := time.Unix(until.Unix()-60*minutes, 0)
		whole := !from.After(after)
		if whole {
			from = after
		}
		var times []time.Time
		for t := c.Next(from); !t.IsZero() && !t.After(until); t = c.Next(t) {
			times = append(times, t)
		}
		if whole || len(times) >= n {
			return times[max(0, len(times)-n):]
		}
	}
}
