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

// checkExpect checks a job's expect conditions, and returns a failure that lists the unmet ones, or nil. An unreported
// counter counts as zero. If its name looks misspelled, the check fails, because the condition would guard nothing.
func checkExpect(conditions []plan.Condition, counters counter.Set) *fault.Error {
	values, sums := counters.Flat(), counters.Sums()
	known := slices.Concat(slices.Sorted(maps.Keys(values)), counter.Engine)
	var unmet []string
	var undecided *fault.Error
	for _, c := range conditions {
		if sum, isSum := sums[c.Counter]; isSum {
			if !holds(sum, c.Operator, float64(c.Limit)) {
				unmet = append(unmet, fmt.Sprintf("%s is %v, not %s %d", c.Counter, sum, c.Operator, c.Limit))
			}
			continue
		}
		value, hint := values[c.Counter], ""
		if !slices.Contains(known, c.Counter) {
			hint = misspellingHint(c, known)
		}
		if !holds(value, c.Operator, c.Limit) {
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
	return fault.New(fault.Final, "expect is not met: %s", strings.Join(unmet, "; ")).
		WithNext("nothing was published, and any earlier output is as it was; look at the input, or change expect")
}

// checkAmbiguous fails if the engine and a command both report a counter of this name, with different values.
func checkAmbiguous(name string, counters counter.Set) *fault.Error {
	engines, isEngines := counters[name]
	if reported, isReported := counters[counter.KeyOf(name)]; !isEngines || !isReported || reported == engines {
		return nil
	}
	return fault.New(fault.Final, "a command reports the counter %s, which is also one of Sluice's own, with another value", name).
		WithNext("give the command's counter another group or name")
}

func holds[T int64 | float64](value T, operator string, limit T) bool {
	accepted := [...][]string{{"<", "<=", "!="}, {"==", "<=", ">="}, {">", ">=", "!="}}
	return slices.Contains(accepted[cmp.Compare(value, limit)+1], operator)
}

// misspellingHint returns the end of a message about an unreported counter, or "" if its name looks right.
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

// isTypo reports whether two names differ by at most one edit or one swap of letters, ignoring case and separators. Names
// with different digits never match: http.5xx is not a typo for http.2xx.
func isTypo(a, b string) bool {
	a, b = dropSeparators(strings.ToLower(a)), dropSeparators(strings.ToLower(b))
	distance := levenshtein.ComputeDistance(a, b)
	swapped := distance == 2 && slices.Equal(slices.Sorted(slices.Values([]rune(a))), slices.Sorted(slices.Values([]rune(b))))
	return (distance <= 1 || swapped) && digitsOf(a) == digitsOf(b)
}

func digitsOf(name string) string {
	return strings.Join(strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsDigit(r) }), "")
}
