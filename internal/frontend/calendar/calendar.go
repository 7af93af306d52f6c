// Package calendar turns what clocks on a wall show into moments: dates that users type, calendar
// offsets and cron expressions. It alone knows what daylight saving does to them. It never reads
// the present time.
package calendar

import (
	"errors"
	"regexp"
	"strings"
	"time"
	_ "time/tzdata" // A static binary cannot count on the host's zones.
)

// A wall time is a clock's reading, held as a time in UTC.
func wallOf(t time.Time) time.Time { return t.UTC().Add(offsetOf(t)) }

func offsetOf(t time.Time) time.Duration {
	_, seconds := t.Zone()
	return time.Duration(seconds) * time.Second
}

// reach is more than any zone's offset, and less than the time between two changes of one.
const reach = 26 * time.Hour

// resolve finds when a zone's clocks first show a wall time. For one that they skip, it gives when
// they would have shown it without the change: 03:15 for 02:15.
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

// OtherOccurrence gives the other moment at which the zone's clocks show the same time as at t. There is one
// only in the stretch, usually an hour, that they go through twice when they are set back.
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

// Add moves a time by calendar months and days, and keeps its time of day. The 31st becomes the last
// day of a shorter month. A time of day that the zone skips on that date is kept too: the result then
// has a fixed zone.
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

// Parse reads a date, which means its midnight, or a date and a time. One with no offset of its own
// is in zone, and so is the result.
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
