package calendar

import (
	"errors"
	"fmt"
	"math/bits"
	"strings"
	"time"

	"github.com/netresearch/go-cron"
)

// A Cron is a cron expression in a time zone. A time that daylight saving skips runs after the gap. A time that occurs
// twice runs once if the expression names a time of day, such as "15 2 * * *", and twice if it names an interval, such
// as "15 * * * *" or "*/30 2 * * *".
type Cron struct {
	// wall is evaluated on wall times, which have no gaps or repeats.
	wall *cron.SpecSchedule
	zone *time.Location
	// isInterval is set if a repeated time runs twice.
	isInterval bool
	// output, if set, returns the output location of the run at a given time.
	output func(time.Time) string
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
	parsed, err := parser.WithMaxSearchYears(searchYears).Parse(normalize(fields))
	wall, ok := parsed.(*cron.SpecSchedule)
	switch {
	case isWord && !ok:
		return Cron{}, errors.New("must be five fields, or one of @hourly, @daily, @weekly, @monthly and @yearly")
	case err != nil:
		return Cron{}, fmt.Errorf("is not valid: %w; the fields are minute, hour, day, month and weekday", err)
	}
	// As in the system's cron, matching either the day or the weekday is enough, unless one of them starts with *.
	wall.Location, wall.DowOrDom = time.UTC, !isWord && fields[2][0] != '*' && fields[4][0] != '*'
	if wall.Next(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return Cron{}, errors.New("names a day that never comes")
	}
	return Cron{wall: wall, zone: zone, isInterval: isInterval(fields, wall)}, nil
}

func isInterval(fields []string, wall *cron.SpecSchedule) bool {
	minutes, hours := bits.OnesCount64(wall.Minute&(1<<60-1)), bits.OnesCount64(wall.Hour&(1<<24-1))
	if hours == 24 || len(fields) != 5 {
		return hours == 24
	}
	return minutes > 1 && strings.ContainsAny(fields[0], "*-/") || hours > 1 && strings.ContainsAny(fields[1], "*-/")
}

// WithOutput returns a Cron that skips the second occurrence of a repeated time if that run would write the same
// output as an adjacent run. The function returns the output location of the run at a given time.
func (c Cron) WithOutput(output func(time.Time) string) Cron {
	c.output = output
	return c
}

// second returns the second occurrence of a time, and whether there is one that should run.
//
// Say that 02:00 occurs twice. With {{date:%H}} in the output, the second 02:00 would overwrite the first one's
// output. With {{date-1h:%H}} it would write the output of the 03:00 run, from only half of that hour's data.
func (c Cron) second(first time.Time) (time.Time, bool) {
	second, repeats := OtherOccurrence(first)
	if !c.isInterval || !repeats || c.output == nil {
		return second, c.isInterval && repeats
	}
	output, after := c.output(second), second.Add(second.Sub(first))
	sharedWithNext := output == c.output(after) && c.wall.Next(wallOf(after).Add(-time.Second)).Equal(wallOf(after))
	return second, output != c.output(first) && !sharedWithNext
}

// Next returns the first scheduled time after the given one.
func (c Cron) Next(after time.Time) (next time.Time) {
	consider := func(t time.Time) {
		if t.After(after) && (next.IsZero() || t.Before(next)) {
			next = t
		}
	}
	// Around a daylight saving change, clock order differs from real order, because times are skipped or repeated. So
	// start the search at the earliest clock time that could still be due.
	offset := min(offsetOf(after.Add(-reach).In(c.zone)), offsetOf(after.In(c.zone)), offsetOf(after.Add(reach).In(c.zone)))
	for wall := c.wall.Next(after.UTC().Add(offset)); !wall.IsZero(); wall = c.wall.Next(wall) {
		first, skipped := resolve(wall, c.zone)
		consider(first)
		if skipped {
			continue
		}
		if first.After(after) {
			break
		}
		if second, runs := c.second(first); runs {
			consider(second)
		}
	}
	return next
}

// Latest returns, in order, the last n scheduled times in (after, until]. It doubles a window that ends at until,
// so its cost does not depend on how many earlier times there are.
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
