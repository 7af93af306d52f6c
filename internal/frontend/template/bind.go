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

// mark delimits a date template that has not been filled in. See the package comment.
const mark = "\x00"

// A part is either plain text, or an unbound date with its text as it was written.
type part struct {
	text string
	date *date
}

// split divides an expanded text into parts. Marks around anything other than a date are kept as plain text.
func split(text string) []part {
	var parts []part
	for i, piece := range strings.Split(text, mark) {
		if i%2 == 0 {
			parts = append(parts, part{text: piece})
			continue
		}
		written, _ := url.PathUnescape(piece) // On error this is empty, which does not parse as a date.
		if d, err := parseDate(written); err == nil {
			parts = append(parts, part{written, &d})
		} else {
			parts = append(parts, part{text: mark + piece + mark})
		}
	}
	return parts
}

// mapPlainText applies change to the text between the unbound dates.
func mapPlainText(text string, change func(string) string) string {
	pieces := strings.Split(text, mark)
	for i := 0; i < len(pieces); i += 2 {
		pieces[i] = change(pieces[i])
	}
	return strings.Join(pieces, mark)
}

func join(parts []part, write func(unbound part) string) string {
	var out strings.Builder
	for _, part := range parts {
		if part.date != nil {
			part.text = write(part)
		}
		out.WriteString(part.text)
	}
	return out.String()
}

// HasDates reports whether an expanded text contains an unbound date.
func HasDates(text string) bool { return strings.Contains(text, mark) }

// Show returns an expanded text with its dates as the user wrote them.
func Show(text string) string {
	return join(split(text), func(unbound part) string { return "{{" + unbound.text + "}}" })
}

var varying = regexp.MustCompile(`\d+|[A-Za-z]+`)

// DateGlob returns a glob that matches an expanded text for any run time.
func DateGlob(text string) string {
	return join(split(text), func(unbound part) string {
		return directivePattern.ReplaceAllStringFunc(escapeGlob(unbound.date.format), func(directive string) string {
			if strings.ContainsAny(directive, "eszZ") { // These may or may not have a space or a sign.
				return "*"
			}
			return varying.ReplaceAllStringFunc(formatDate(directive, time.Time{}), func(run string) string {
				if run[0] <= '9' {
					return "[0-9]*"
				}
				return "[A-Z]*"
			})
		})
	})
}

// OutputGlob is DateGlob for an unbound output, in which glob characters have no special meaning.
func OutputGlob(location string) string { return DateGlob(mapPlainText(location, escapeGlob)) }

// BindText fills in the dates of an expanded text, in the time zone of at. It returns one text or, for a range,
// each distinct text in order: a range of days whose format shows only the month gives each month once.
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
		bound := join(parts, func(unbound part) string {
			shown := moment
			if !unbound.date.isRange {
				shown = unbound.date.unit.move(at, unbound.date.first)
			}
			if kind >= Pattern {
				return escapeGlob(formatDate(unbound.date.format, shown))
			}
			return formatDate(unbound.date.format, shown)
		})
		if !seen[bound] {
			texts, seen[bound] = append(texts, bound), true
		}
	}
	return texts
}

// OutputAt returns the location of an unbound output for the run at the given time, in that time's zone.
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

// Bind returns the plan of a job's run at the given time. It does not modify job.
func Bind(job *plan.Job, at time.Time) (*plan.Job, error) {
	zone, err := time.LoadLocation(job.Timezone)
	if err != nil {
		return nil, fmt.Errorf("the job's timezone: %w", err)
	}
	at = at.In(zone)
	bound := *job
	bound.RunTime, bound.Output.Location = at, OutputAt(job.Output.Location, at)
	if HasDates(job.Output.Location) {
		bound.Output.Template = job.Output.Location
	}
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
		input.ListBase = BindText(input.ListBase, Path, at)[0]
		for _, input.Pattern = range BindText(input.Pattern, Input, at) {
			bound = append(bound, input)
		}
	}
	return bound
}
