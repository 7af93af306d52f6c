package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"

	"sluice/internal/counter"
	"sluice/internal/fault"
	"sluice/internal/plan"
)

// checkExpect returns a failure that names every condition that is not met, or nil. A counter that nobody
// reported is zero, as on a night with no bad lines. But if its name may be misspelt, the condition
// would guard nothing, so that fails too.
func checkExpect(conditions []plan.Condition, counters counter.Set) *fault.Error {
	values := counters.Flat()
	known := slices.Concat(slices.Sorted(maps.Keys(values)), counter.Engine)
	var unmet []string
	var undecided *fault.Error
	for _, c := range conditions {
		value, hint := values[c.Counter], ""
		if !slices.Contains(known, c.Counter) {
			hint = misspellingHint(c, known)
		}
		if !holds(value, c) {
			unmet = append(unmet, fmt.Sprintf("%s is %d, not %s %d%s", c.Counter, value, c.Operator, c.Limit, hint))
		} else if hint != "" {
			undecided = fault.New(fault.Final, "expect cannot check %s%s", c.Counter, hint)
			undecided.Next = fmt.Sprintf("correct the name; or, if it is right, have a command print reporter:counter:%s,0 on stderr", counter.KeyOf(c.Counter))
		}
		undecided = cmp.Or(undecided, checkAmbiguous(c.Counter, counters))
	}
	if unmet == nil {
		return undecided
	}
	failure := fault.New(fault.Final, "expect is not met: %s", strings.Join(unmet, "; "))
	failure.Next = "nothing was published, and any earlier output is as it was; look at the input, or change expect"
	return failure
}

// checkAmbiguous fails a decision on a name that both the engine and a command use, for different numbers.
func checkAmbiguous(name string, counters counter.Set) *fault.Error {
	engines, isEngines := counters[name]
	if reported, isReported := counters[counter.KeyOf(name)]; !isEngines || !isReported || reported == engines {
		return nil
	}
	failure := fault.New(fault.Final, "a command reports the counter %s, which is also one of Sluice's own, with another value", name)
	failure.Next = "give the command's counter another group or name"
	return failure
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

// misspellingHint gives the end of a message about an unreported counter whose name may be wrong.
func misspellingHint(c plan.Condition, known []string) string {
	if c.ExactlyInCode {
		return ""
	}
	for _, name := range known {
		if isTypo(c.Counter, name) {
			return fmt.Sprintf(" (nothing reported it; did you mean %s?)", name)
		}
	}
	if c.NotInCode {
		return " (nothing reported it, and the job's code does not name it)"
	}
	return ""
}

var dropSeparators = strings.NewReplacer("_", "", "-", "", " ", "", ".", "").Replace

// isTypo reports whether two names differ only in case, in the marks between words, and by one
// letter or one swap. A digit is no slip: http.5xx is not a mistake for http.2xx.
func isTypo(a, b string) bool {
	a, b = dropSeparators(strings.ToLower(a)), dropSeparators(strings.ToLower(b))
	distance := levenshtein.ComputeDistance(a, b)
	swapped := distance == 2 && slices.Equal(slices.Sorted(slices.Values([]rune(a))), slices.Sorted(slices.Values([]rune(b))))
	return (distance <= 1 || swapped) && digitsOf(a) == digitsOf(b)
}

func digitsOf(name string) string {
	return strings.Join(strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsDigit(r) }), "")
}
