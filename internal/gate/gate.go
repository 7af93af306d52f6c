// Package gate decides from a job's counters whether its output may be published.
package gate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"sluice/internal/counter"
	"sluice/internal/fault"
	"sluice/internal/plan"
)

// engine lists the engine's counters. One that has nothing to count is not among a job's.
var engine = []string{
	counter.InputFiles, counter.InputLines, counter.InputBytes, counter.MapTasks, counter.MapReused, counter.MapLocal,
	counter.MapRackLocal, counter.MapOutputLines, counter.MapSkippedLines, counter.CombineInputLines,
	counter.CombineOutputLines, counter.SpillFiles, counter.ShuffleBytes, counter.ReduceTasks, counter.ReduceInputLines,
	counter.ReduceInputKeys, counter.OutputLines, counter.OutputBytes,
}

// Check returns a failure that names every condition that is not met, or nil. A counter that nobody
// reported is zero, as on a night with no bad lines; where that looks more like a misspelling, the
// failure or else a warning says so.
func Check(conditions []plan.Condition, counters counter.Set) (warnings []string, failure *fault.Error) {
	values := counters.Flat()
	known := slices.Concat(slices.Sorted(maps.Keys(values)), engine)
	var unmet []string
	for _, c := range conditions {
		value, doubt := values[c.Counter], ""
		if !slices.Contains(known, c.Counter) {
			doubt = doubtAbout(c, known)
		}
		if !holds(value, c) {
			unmet = append(unmet, fmt.Sprintf("%s is %d, not %s %d%s", c.Counter, value, c.Operator, c.Limit, doubt))
		} else if doubt != "" {
			warnings = append(warnings, fmt.Sprintf("expect takes %s as 0%s", c.Counter, doubt))
		}
	}
	if unmet != nil {
		failure = fault.New(fault.Final, "expect is not met: %s", strings.Join(unmet, "; "))
		failure.Next = "nothing was published, and any earlier output is as it was; look at the input, or change expect"
	}
	return slices.Compact(warnings), failure
}

func holds(value int64, c plan.Condition) bool {
	switch {
	case value < c.Limit:
		return slices.Contains([]string{"<", "<=", "!="}, c.Operator)
	case value > c.Limit:
		return slices.Contains([]string{">", ">=", "!="}, c.Operator)
	}
	return slices.Contains([]string{"==", "<=", ">="}, c.Operator)
}

// doubtAbout gives the end of a message about an unreported counter whose name may be wrong.
func doubtAbout(c plan.Condition, known []string) string {
	for _, name := range known {
		if isSlip(c.Counter, name) {
			return fmt.Sprintf(" (nothing reported it; did you mean %s?)", name)
		}
	}
	if c.Unmentioned {
		return " (nothing reported it, and the job's code does not name it)"
	}
	return ""
}

var dropMarks = strings.NewReplacer("_", "", "-", "", " ", "", ".", "").Replace

// isSlip reports whether two names differ only in case, in the marks between words, and by one
// letter or one swap. A digit is no slip: http.5xx is not a mistake for http.2xx.
func isSlip(a, b string) bool {
	a, b = dropMarks(strings.ToLower(a)), dropMarks(strings.ToLower(b))
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	swapped := len(a) == 2 && len(b) == 2 && a[0] == b[1] && a[1] == b[0]
	return (len(a) <= 1 && len(b) <= 1 || swapped) && !strings.ContainsAny(a+b, "0123456789")
}
