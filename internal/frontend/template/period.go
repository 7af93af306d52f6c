package template

import "time"

// LastTimeOfOutput returns the last whole second at which an output template still expands to the same location as at
// since. It reports false if the location has not changed by until. Both times must be in the job's zone.
func LastTimeOfOutput(location string, since, until time.Time) (time.Time, bool) {
	if !HasDates(location) {
		return time.Time{}, false
	}
	since = since.Truncate(time.Second)
	first := OutputAt(location, since)
	// Take growing steps until the location differs, and then bisect. A single comparison with until would miss a
	// format that repeats, such as %H.
	same, differs := since, time.Time{}
	for step := time.Second; differs.IsZero(); step *= 2 {
		probe := same.Add(min(step, until.Sub(same).Truncate(time.Second)))
		switch {
		case !probe.After(same):
			return time.Time{}, false
		case OutputAt(location, probe) == first:
			same = probe
		default:
			differs = probe
		}
	}
	for differs.Sub(same) > time.Second {
		if middle := same.Add((differs.Sub(same) / 2).Truncate(time.Second)); OutputAt(location, middle) == first {
			same = middle
		} else {
			differs = middle
		}
	}
	return same, true
}
