package task

import (
	"maps"
	"testing"
)

func TestCountersWithStrayBytesStayApart(t *testing.T) {
	var counted attemptStats
	must(t, counted.addUserCounter("city", "Orl\xe9ans", 1))
	must(t, counted.addUserCounter("city", "Orl\xe8ans", 10))
	if got, want := counted.counters.Flat(), (map[string]int64{`city.Orl\xe9ans`: 1, `city.Orl\xe8ans`: 10}); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
