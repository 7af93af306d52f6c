package scheduler

import (
	"strings"
	"testing"

	"sluice/internal/counter"
	"sluice/internal/plan"
)

func TestExpectOperators(t *testing.T) {
	for operator, want := range map[string][3]bool{
		"<": {true, false, false}, "<=": {true, true, false}, "==": {false, true, false},
		"!=": {true, false, true}, ">=": {false, true, true}, ">": {false, false, true},
	} {
		for i, passes := range want {
			conditions := []plan.Condition{{Counter: "a.b.c", Operator: operator, Limit: 1}}
			if failure := checkExpect(conditions, counter.Set{counter.UserKey("a.b", "c"): int64(i)}); (failure == nil) != passes {
				t.Errorf("%d %s 1: got %v", i, operator, failure)
			}
		}
	}
}

func TestUnreportedCounters(t *testing.T) {
	counters := counter.Set{"parse,bad_lines": 500, "parse,good": 1, "http,2xx": 9}
	for name, want := range map[string]string{
		"parse.bad": "", "http.5xx": "", "spill.files": "",
		"parse.badLines": "did you mean parse.bad_lines?", "prase.bad_lines": "did you mean parse.bad_lines?",
		"output.line": "did you mean output.lines?", "never.named": "does not name it",
	} {
		condition := plan.Condition{Counter: name, Operator: "<", Limit: 100, NotInCode: name == "never.named" || name == "spill.files"}
		failure := checkExpect([]plan.Condition{condition}, counters)
		if (failure == nil) != (want == "") || failure != nil && !strings.Contains(failure.Message, want) {
			t.Errorf("%s < 100: got %v, want %q", name, failure, want)
		}
		condition.Operator = ">"
		if failure := checkExpect([]plan.Condition{condition}, counters); failure == nil || !strings.Contains(failure.Message, want) {
			t.Errorf("%s > 100: got %v, want %q", name, failure, want)
		}
	}
}
