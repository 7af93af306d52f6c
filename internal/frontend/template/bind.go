package template

import (
	"fmt"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"sluice/internal/plan"
)

// mark stands on each side of an open date.
const mark = "\x00"

// A part is plain text, or an open date with its text as it was written.
type part struct {
	text string
	date *date
}

// split takes an expanded text apart. Marks around anything but a date stay, as plain text.
func split(text string) []part {
	var parts []part
	for i, piece := range strings.Split(text, mark) {
		if i%2 == 0 {
			parts = append(parts, part{text: piece})
			continue
		}
		written, _ := url.PathUnescape(piece) // Empty if damaged, which is no date.
		if d, err := parseDate(written); err == nil {
			parts = append(parts, part{written, &d})
		} else {
			parts = append(parts, part{text: mark + piece + mark})
		}
	}
	return parts
}

// mapClosed changes the text around the open dates.
func mapClosed(text string, change func(string) string) string {
	pieces := strings.Split(text, mark)
	for i := 0; i < len(pieces); i += 2 {
		pieces[i] = change(pieces[i])
	}
	return strings.Join(pieces, mark)
}

func join(parts []part, write func(open part) string) string {
	var out strings.Builder
	for _, part := range parts {
		if part.date != nil {
			part.text = write(part)
		}
		out.WriteString(part.text)
	}
	return out.String()
}

// HasDates reports whether an expanded text holds a date.
func HasDates(text string) bool { return strings.Contains(text, mark) }

// Show gives an expanded text with its dates as a user wrote them.
func Show(text string) string {
	return join(split(text), func(open part) string { return "{{" + open.text + "}}" })
}

var varying = regexp.MustCompile(`\d+|[A-Za-z]+`)

// DateGlob gives a glob that matches an expanded text whatever the run's time.
func DateGlob(text string) string {
	return join(split(text), func(open part) string {
		return directivePattern.ReplaceAllStringFunc(escapeGlob(open.date.format), func(directive string) string {
			if strings.ContainsAny(directive, "eszZ") { // A space or a sign comes and goes.
				return "*"
			}
			return varying.ReplaceAllStringFunc(strftime(directive, time.Time{}), func(run string) string {
				if run[0] <= '9' {
					return "[0-9]*"
				}
				return "[A-Z]*"
			})
		})
	})
}

// BindText fills in the dates of an expanded text, in the zone of at. It gives one text or, for a range,
// each different one in order: a format that shows only the month must not read it once a day.
func BindText(text string, kind Kind, at time.Time) []string {
	parts, whole := split(text), span{}
	showsMinutes := false
	for _, part := range parts {
		if part.date != nil && part.date.isRange {
			whole, showsMinutes = part.date.span, showsMinutes || hasMinutes(part.date.format)
		}
	}
	var texts []string
	seen := map[string]bool{}
	for _, moment := range whole.moments(at, !showsMinutes) {
		closed := join(parts, func(open part) string {
			shown := moment
			if !open.date.isRange {
				shown = open.date.unit.move(at, open.date.first)
			}
			if kind >= Pattern {
				return escapeGlob(strftime(open.date.format, shown))
			}
			return strftime(open.date.format, shown)
		})
		if !seen[closed] {
			texts, seen[closed] = append(texts, closed), true
		}
	}
	return texts
}

// OutputAt gives the location that an unbound output has for the run at some time, in that time's zone.
func OutputAt(location string, at time.Time) string {
	if !HasDates(location) {
		return location
	}
	bound := BindText(location, Path, at)[0]
	if scheme, rest, isURL := strings.Cut(bound, "://"); isURL && !path.IsAbs(bound) {
		return scheme + "://" + path.Clean(rest)
	}
	return path.Clean(bound)
}

// Bind gives the plan of a job's run at some time. It does not change the job.
func Bind(job *plan.Job, at time.Time) (*plan.Job, error) {
	zone, err := time.LoadLocation(job.Timezone)
	if err != nil {
		return nil, fmt.Errorf("the job's timezone: %w", err)
	}
	at = at.In(zone)
	bound := *job
	bound.Output.Location = OutputAt(job.Output.Location, at)
	bound.Environment.Values = bindVariables(job.Environment.Values, at)
	bound.Stages = slices.Clone(job.Stages)
	for i := range bound.Stages {
		stage := &bound.Stages[i]
		stage.Env, stage.Sources, stage.Sides = bindVariables(stage.Env, at), slices.Clone(stage.Sources), slices.Clone(stage.Sides)
		for s, source := range stage.Sources {
			stage.Sources[s].Inputs = bindInputs(source.Inputs, at)
			stage.Sources[s].Listing.Exclude = bindPatterns(source.Listing.Exclude, at)
		}
		for s, side := range stage.Sides {
			stage.Sides[s].Inputs = bindInputs(side.Inputs, at)
		}
	}
	return &bound, nil
}

func bindVariables(values map[string]string, at time.Time) map[string]string {
	bound := maps.Clone(values)
	for name, value := range bound {
		bound[name] = BindText(value, Variable, at)[0]
	}
	return bound
}

func bindPatterns(patterns []string, at time.Time) (bound []string) {
	for _, pattern := range patterns {
		bound = append(bound, BindText(pattern, Input, at)...)
	}
	return bound
}

func bindInputs(inputs []plan.Input, at time.Time) (bound []plan.Input) {
	for _, input := range inputs {
		for _, input.Pattern = range BindText(input.Pattern, Input, at) {
			bound = append(bound, input)
		}
	}
	return bound
}
