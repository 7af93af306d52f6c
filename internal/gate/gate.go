// Package gate decides from a job's counters whether its output may be published.
package gate

import (
	"cmp"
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
// reported is zero, as on a night with no bad lines. But if its name may be misspelt, the condition
// would guard nothing, so that fails too.
func Check(conditions []plan.Condition, counters counter.Set) *fault.Error {
	values := counters.Flat()
	known := slices.Concat(slices.Sorted(maps.Keys(values)), engine)
	var unmet []string
	var undecided *fault.Error
	for _, c := range conditions {
		value, doubt := values[c.Counter], ""
		if !slices.Contains(known, c.Counter) {
			doubt = doubtAbout(c, known)
		}
		if !holds(value, c) {
			unmet = append(unmet, fmt.Sprintf("%s is %d, not %s %d%s", c.Counter, value, c.Operator, c.Limit, doubt))
		} else if doubt != "" {
			undecided = fault.New(fault.Final, "expect cannot check %s%s", c.Counter, doubt)
			undecided.Next = fmt.Sprintf("correct the name; or, if it is right, have a command print reporter:counter:%s,0 on stderr", counter.KeyOf(c.Counter))
		}
		undecided = cmp.Or(undecided, CheckName(c.Counter, counters))
	}
	if unmet == nil {
		return undecided
	}
	failure := fault.New(fault.Final, "expect is not met: %s", strings.Join(unmet, "; "))
	failure.Next = "nothing was published, and any earlier output is as it was; look at the input, or change expect"
	return failure
}

// CheckName fails a decision on a name that both the engine and a command use, for different numbers.
func CheckName(name string, counters counter.Set) *fault.Error {
	engines, isEngines := counters[name]
	if reported, isReported := counters[counter.KeyOf(name)]; !isEngines || !isReported || reported == engines {
		return nil
	}
	failure := fault.New(fault.Final, "a command reports the counter %s, which is also one of Sluice's own, with another value", name)
	failure.Next = "give the command's counter another group or name"
	return failure
}

const stoppedAtMax = " stopped at its max of "

// Unsettled is the warning of a loop, such as "the loop of step rank", whose counter never came to zero.
func Unsettled(loop string, repeat *plan.Repeat, value int64) string {
	return fmt.Sprintf("%s%s%d rounds with %s still %d", loop, stoppedAtMax, repeat.Max, repeat.UntilZero, value)
}

// IsUnsettled reports whether one of a job's warnings came from Unsettled.
func IsUnsettled(warning string) bool { return strings.Contains(warning, stoppedAtMax) }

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
	if c.ExactlyInCode {
		return ""
	}
	for _, name := range known {
		if isSlip(c.Counter, name) {
			return fmt.Sprintf(" (nothing reported it; did you mean %s?)", name)
		}
	}
	if c.NotInCode {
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
