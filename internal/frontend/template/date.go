package template

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"sluice/internal/frontend/calendar"
)

// maxRange limits the number of entries in one range.
const maxRange = 10_000

// A date is a template such as date-1d, date-7d..-1d or date-1h:%Y/%m/%d/%H.
type date struct {
	span
	format string
}

// A span is a range of offsets from the run's time, from first to last inclusive. A single date has first == last.
type span struct {
	first, last int
	unit        unit
	isRange     bool
}

// A unit is either a calendar step (months or days) or a fixed duration.
type unit struct {
	months, days int
	clock        time.Duration
}

var units = map[string]struct {
	unit
	size int
}{
	"m": {unit{clock: time.Minute}, 1}, "min": {unit{clock: time.Minute}, 1}, "h": {unit{clock: time.Hour}, 1},
	"d": {unit{days: 1}, 1}, "w": {unit{days: 1}, 7}, "mo": {unit{months: 1}, 1}, "y": {unit{months: 1}, 12},
}

const offsetForm = `(?:([+-]\d{1,4}|0)([a-z]*))?`

var (
	datePattern = regexp.MustCompile(`^date` + offsetForm + `(?:(\.\.)(?:date)?` + offsetForm + `)?$`)
	errDate     = errors.New("write a date as {{date}}, {{date-1d}}, {{date-1h:%Y/%m/%d/%H}} or {{date-7d..-1d}}; the units are min, h, d, w, mo and y")
)

func parseDate(text string) (d date, err error) {
	offsets, format, hasFormat := strings.Cut(text, ":")
	parts := datePattern.FindStringSubmatch(strings.Join(strings.Fields(offsets), ""))
	d.format = cmp.Or(strings.TrimSpace(format), "%Y-%m-%d")
	if parts == nil || hasFormat && strings.TrimSpace(format) == "" {
		return d, errDate
	}
	if err := checkFormat(d.format); err != nil {
		return d, err
	}
	if d.first, err = d.readOffset(parts[1], parts[2]); err != nil {
		return d, err
	}
	d.last, d.isRange = d.first, parts[3] != ""
	if d.isRange {
		d.last, err = d.readOffset(parts[4], parts[5])
	}
	switch {
	case err != nil:
		return d, err
	case d.last < d.first:
		return d, errors.New("the range runs backwards; put the earlier end first, as in {{date-7d..-1d}}")
	case d.last-d.first >= maxRange:
		return d, fmt.Errorf("a range may have at most %d entries", maxRange)
	}
	return d, nil
}

// readOffset parses an offset, and sets the span's unit.
func (d *date) readOffset(number, name string) (int, error) {
	n, _ := strconv.Atoi(number) // The pattern matched a few digits, or nothing.
	if n == 0 && name == "" {
		return 0, nil
	}
	named, known := units[name]
	switch {
	case !known:
		return 0, errDate
	case name == "m" && !showsClock(d.format):
		return 0, fmt.Errorf("m is minutes, which the format does not show; write %smo for months", number)
	case d.unit != unit{} && d.unit != named.unit:
		return 0, errors.New("both ends of a range need the same unit, as in {{date-7d..-1d}}")
	}
	d.unit = named.unit
	return n * named.size, nil
}

// move returns at plus n units.
func (u unit) move(at time.Time, n int) time.Time {
	return calendar.Add(at, n*u.months, n*u.days).Add(time.Duration(n) * u.clock)
}

// moments returns the time of each entry of a span, for the run at the given time. Where daylight saving shifts by
// half an hour, a step of one hour can skip a clock hour entirely, as from 01:45 to 03:15. If everyHour is set, the
// skipped hour gets an entry too.
func (s span) moments(at time.Time, everyHour bool) []time.Time {
	var moments []time.Time
	for n := s.first; n <= s.last; n++ {
		moment := s.unit.move(at, n)
		if everyHour && n > s.first && s.unit.clock == time.Hour {
			change, _ := moment.ZoneBounds()
			if change.After(moment.Add(-time.Hour)) {
				moments = append(moments, change)
			}
		}
		moments = append(moments, moment)
	}
	return moments
}
