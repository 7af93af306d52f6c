package check

import (
	"strings"
	"testing"
)

func TestCompare(t *testing.T) {
	for _, test := range []struct {
		first, second string
		same          bool
	}{
		{"a|b|b", "b|a|b", true},
		{"a|b|b", "a|a|b", false},
		{"a", "a|", false},
		{"k 0.30000000000000004|j 2", "j 2|k 0.3", true},
		{"k 1.23457e+06", "k 1.23456e+06", true},
		{"k 182732", "k 182731", true},
		{"k 10.25", "k 10.26", true},
		{"k 5.5e-17", "k 0", true},
		{"k 10.2", "k 10.3", false},
		{"k 10.25", "k 10.28", false},
		{"k 9999", "k 10000", false},
		{"k 12345678", "k 12345679", false},
		{"007", "7", false},
		{"k 1.5", "j 1.5", false},
		{"at 1798232400.123456", "at 1798232401.523456", false},
	} {
		if d := compare(strings.Split(test.first, "|"), strings.Split(test.second, "|")); d.none() != test.same {
			t.Errorf("%q and %q differ by %q", test.first, test.second, d)
		}
	}
}
