// Package calendar converts local times to instants: dates that users type (Parse), calendar offsets (Add) and
// cron expressions (ParseCron). It is the only package that handles the times that daylight saving skips or
// repeats. It never reads the current time.
package calendar

import (
	"errors"
	"regexp"
	"strings"
	"time"
	_ "time/tzdata" // The host may have no time zone database.
)

// wallOf returns t's wall time: what a local clock shows, represented as a time in UTC.
func wallOf(t time.Time) time.Time { return t.UTC().Add(offsetOf(t)) }

func offsetOf(t time.Time) time.Duration {
	_, seconds := t.Zone()
	return time.Duration(seconds) * time.Second
}

// reach is longer than any zone's UTC offset, and shorter than the time between two changes of that offset.
const reach = 26 * time.Hour

// resolve returns the first instant at which a zone's clocks show a wall time. For a time that daylight saving
// skips, it uses the offset from before the transition, so 02:15 becomes 03:15.
func resolve(wall time.Time, zone *time.Location) (t time.Time, skipped bool) {
	before := wall.Add(-offsetOf(wall.Add(-reach).In(zone))).In(zone)
	after := wall.Add(-offsetOf(wall.Add(reach).In(zone))).In(zone)
	switch {
	case wallOf(before).Equal(wall):
		return before, false
	case wallOf(after).Equal(wall):
		return after, false
	}
	return before, true
}

// OtherOccurrence returns the other instant that has the same wall time as t. One exists only in the period,
// usually an hour, that repeats when clocks are set back.
func OtherOccurrence(t time.Time) (other time.Time, ok bool) {
	wall := wallOf(t)
	for _, side := range []time.Duration{-reach, reach} {
		other = wall.Add(-offsetOf(t.Add(side))).In(t.Location())
		if !other.Equal(t) && wallOf(other).Equal(wall) {
			return other, true
		}
	}
	return time.Time{}, false
}

// Add adds calendar months and days to t, keeping the time of day. The 31st becomes the last day of a shorter month.
// If daylight saving skips that time on the new date, the result uses a fixed zone with the earlier offset, so that
// its clock time is unchanged.
func Add(t time.Time, months, days int) time.Time {
	if months == 0 && days == 0 {
		return t
	}
	wall := wallOf(t)
	moved := wall.AddDate(0, months, 0)
	if moved.Day() != wall.Day() {
		moved = moved.AddDate(0, 0, -moved.Day())
	}
	moved = moved.AddDate(0, 0, days)
	result, skipped := resolve(moved, t.Location())
	if skipped {
		return result.In(time.FixedZone(result.Add(-reach).Zone()))
	}
	return result
}

var (
	timePattern = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)(?:[T ](\d\d?)(?::(\d\d)(?::(\d\d)(?:\.\d+)?)?)? ?(Z|[+-]\d\d:?\d\d)?)?$`)
	errTime     = errors.New("expected a date or time such as 2026-12-24, 2026-12-24T02:15 or 2026-12-24T02:15:00Z")
)

// Parse reads a date, which means its midnight, or a date and time. Text without a UTC offset is read in zone. The
// result is always in zone.
func Parse(text string, zone *time.Location) (time.Time, error) {
	parts := timePattern.FindStringSubmatch(strings.ToUpper(strings.TrimSpace(text)))
	if parts == nil {
		return time.Time{}, errTime
	}
	written := parts[1]
	for _, digits := range parts[2:5] {
		written += " " + "00"[len(digits):] + digits
	}
	layout, offset := "2006-01-02 15 04 05", strings.ReplaceAll(parts[5], ":", "")
	if offset != "" {
		layout += "Z0700"
	}
	t, err := time.Parse(layout, written+offset)
	if err != nil || t.Year() < 1900 {
		return time.Time{}, errors.New("there is no such date or time; the order is year, month, day, from 1900 on")
	}
	if offset == "" {
		t, _ = resolve(t, zone)
	}
	return t.In(zone), nil
}
